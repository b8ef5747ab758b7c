"""The application around a graph: it starts a thread and sends people's answers, in process or to a server."""

import uuid
from contextlib import suppress

from langgraph.types import Command, Interrupt
from langgraph_sdk import get_sync_client

from tests.support.server_app import graphs

APPROVE, REJECT = {"type": "approve"}, {"type": "reject", "message": "Too much."}


def thread_of(name):
    """A server accepts only UUIDs as thread ids."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))


def refunds(*amounts):
    return {"messages": [{"role": "user", "content": str(list(amounts))}]}


class LocalDesk:
    def __init__(self, name, saver, recorder=None):
        self.config = {"configurable": {"thread_id": thread_of(name)}}
        self.saver, self.recorder = saver, recorder

    def start(self, graph, request=None, durability="sync"):
        self.graph, self.durability = getattr(graphs, graph).copy({"checkpointer": self.saver}), durability
        return self.send(request or {"amount": 90}, None)

    def answer(self, pause, answer, approver, **details):
        if self.recorder:
            return self.send(self.recorder.resume(self.config, pause, answer, approver=approver, **details), approver)
        return self.send(Command(resume={pause.id: answer}), approver)

    def command(self, approver, **command):
        return self.send(Command(**command) if command else None, approver)

    def update(self, values, as_node=None):
        self.graph.update_state(self.config, values, as_node)

    def send(self, message, approver):
        config = self.config | {"metadata": {"approver": approver} if approver and not self.recorder else {}}
        with suppress(RuntimeError, ValueError):
            self.result = self.graph.invoke(message, config, durability=self.durability)
            return _in_order(self.result.get("__interrupt__", []) if isinstance(self.result, dict) else [])


class ServerDesk:
    def __init__(self, name, url, recorder=None):
        self.thread_id, self.url, self.recorder = thread_of(name), url, recorder

    def client(self, user):
        return get_sync_client(url=self.url, api_key=f"key-{user}")

    def start(self, graph, request=None, durability="sync"):
        self.graph, self.durability = graph, durability
        return self.run("rui", input=request or {"amount": 90}, if_not_exists="create")

    def answer(self, pause, answer, approver, **details):
        if self.recorder:
            self.recorder.resume({"configurable": {"thread_id": self.thread_id}}, pause, answer, approver=approver)
        return self.command(approver, resume={pause.id: answer})

    def command(self, approver, **command):
        return self.run(approver, command=command or None)

    def update(self, values, as_node=None):
        with self.client("rui") as client:
            client.threads.update_state(self.thread_id, values, as_node=as_node)

    def run(self, user, **run):
        with self.client(user) as client:
            result = client.runs.wait(self.thread_id, self.graph, durability=self.durability, raise_error=False, **run)
        pauses = result.get("__interrupt__", []) if isinstance(result, dict) else []
        return _in_order(Interrupt(pause["value"], pause["id"]) for pause in pauses)


def _in_order(pauses):
    """Refunds first and small ones before large, whichever task happened to pause first."""
    return sorted(pauses, key=lambda pause: ("notify" in str(pause.value), str(pause.value)))
