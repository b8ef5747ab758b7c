"""HTTP and SMTP servers on loopback that keep what they are sent."""

import json
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from aiosmtpd.controller import Controller

from tests.support.postgres import free_port

TOKEN = "t0ps3cretToken"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else self.server.status_for(payload)
        if status == 200:
            self.server.payloads.append(payload)
        self.server.before_answering()
        # The sender may have stopped waiting.
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"ok" if status == 200 else self.path.encode())

    def log_message(self, *_):
        pass


class Webhook(HTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"json://{self.address}/{TOKEN}"
        self.payloads = []
        # The answers to the next requests. After them, `status_for` answers.
        self.statuses = []
        self.status_for = lambda payload: 200
        self.before_answering = lambda: None

    def take(self):
        """The text of the messages since it was last asked."""
        text = "\n".join(payload["message"] for payload in self.payloads)
        self.payloads.clear()
        return text


@contextmanager
def webhook(port=0):
    with Webhook(port) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.mails = []
        self.unknown = set()

    def url(self, to):
        return f"mailto://127.0.0.1:{self.port}?from=oversight@example.com&to={to}"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address in self.unknown:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def mailbox():
    box = Mailbox()
    controller = Controller(box, hostname="127.0.0.1", port=box.port, server_hostname="localhost", ready_timeout=30)
    controller.start()
    try:
        yield box
    finally:
        controller.stop()
