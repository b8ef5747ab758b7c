"""Sending through Apprise. A destination's URL is a secret, so it is known only by its number and scheme."""

import logging
import re
from dataclasses import dataclass, field

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.conversion import text_to_markdown

from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.identity import digest
from oversight_health.connectors.settings import require_variables
from oversight_health.evidence.alerts.messages import Message, link_line
from oversight_health.evidence.alerts.settings import AlertSettings

_STATUS = re.compile(r"error=(\d{3})\b")

# Without an image, nobody's chat program fetches one from Apprise's site.
_ASSET = AppriseAsset(
    app_id="Oversight Health", app_desc="Oversight Health", app_url="", image_url_mask="", image_url_logo=""
)
_PASSWORDS = re.compile(r"(?<=://)([^:/@]*):[^/?]*@|(?<=[?&])pass(?:word)?=[^&]*", re.IGNORECASE)


def _withholding(record: logging.LogRecord) -> bool:
    """Apprise's log lines can repeat any part of a URL, so nothing but an HTTP status is left in them."""
    status = _STATUS.search(record.getMessage())
    record.msg, record.args, record.exc_info = status[0] if status else "withheld", None, None
    return True


logging.getLogger("apprise").addFilter(_withholding)


class DeliveryError(OversightError):
    """A destination cannot be used, or did not take a message."""


@dataclass(frozen=True)
class Destination:
    number: int
    url: str = field(repr=False)

    @property
    def name(self) -> str:
        scheme = re.match(r"([a-z0-9]{2,20})://", self.url)
        return f"destination {self.number}{f' ({scheme[1]})' if scheme else ''}"

    @property
    def key(self) -> str:
        """Its identity in the history. A password could be guessed from a digest, so it is left out."""
        return digest(_PASSWORDS.sub(r"\1", self.url))

    def service(self) -> NotifyBase:
        service = Apprise.instantiate(require_variables(self.url), asset=_ASSET)
        if service is None:
            raise DeliveryError("its URL is not one that Apprise understands. Check it under urls in [alerts].")
        return service


def send(service: NotifyBase, message: Message, settings: AlertSettings) -> None:
    # A service that takes only Markdown would get the link escaped along with the text.
    markdown = service.notify_format == NotifyFormat.MARKDOWN
    format = NotifyFormat.MARKDOWN if markdown else NotifyFormat.TEXT
    body = f"{message.body}\n"
    if markdown:
        body = text_to_markdown(body).replace("\n", "\n\n")  # type: ignore[no-untyped-call]
    with Apprise([service], asset=_ASSET).notify(
        body + link_line(settings, markdown), message.title, _type_of(message), body_format=format
    ) as result:
        if result:
            return
        status = _STATUS.search(" ".join(entry.message for entry in result.logs()))
    problem = (
        f"it answered with HTTP status {status[1]}" if status else "it could not be reached, or refused the message"
    )
    raise DeliveryError(f"{problem}. Check its URL, and that the service is running.")


def _type_of(message: Message) -> NotifyType:
    raised = {notice.raised.concern.severity for notice in message.notices if notice.change in ("new", "worsened")}
    if raised:
        return NotifyType.FAILURE if "alert" in raised else NotifyType.WARNING
    return NotifyType.SUCCESS if all(notice.change == "resolved" for notice in message.notices) else NotifyType.INFO
