"""Sending through Apprise. A destination's URL is a secret, so it is known only by its number and scheme."""

import logging
import re
import sys
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType, OverflowMode
from apprise.conversion import convert_between, text_to_markdown

from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.source_settings import require_variables
from oversight_health.evidence.alerts.composing import Message, link_line
from oversight_health.evidence.evidence_settings import AlertSettings

_CLUE = re.compile(r"error=(?P<status>\d{3})\b|(?P<slow>Read timed out|closed: timed out)|(?P<mail>Sending email to)")
# Apprise's own four seconds are too few: a slow service would get the message, seem to fail, and get it again.
_PATIENCE_SECONDS = 30
# Characters left free for what Apprise adds to a title: a line break, markup, or a count of parts.
_TITLE_MARGIN = 20

# Without an image, nobody's chat program fetches one from Apprise's site.
_ASSET = AppriseAsset(
    app_id="Oversight Health",
    app_desc="Oversight Health",
    app_url="",
    image_url_mask="",
    image_url_logo="",
    service_timeout=0,
)
_PASSWORDS = re.compile(r"(?<=://)([^:/@]*):[^/?]*@|(?<=[?&])pass(?:word)?=[^&]*", re.IGNORECASE)


def _withholding(record: logging.LogRecord) -> bool:
    """Apprise's log lines can repeat any part of a URL, so nothing but the kind of failure is left in them."""
    # A timeout shows only in the exception that is being handled while the line is logged.
    clue = _CLUE.search(f"{record.getMessage()} {sys.exception()}")
    record.msg, record.args, record.exc_info = clue[0] if clue else "withheld", None, None
    return True


logging.getLogger("apprise").addFilter(_withholding)


class DeliveryError(OversightError):
    """A destination cannot be used, or did not take a message."""


class RefusedError(DeliveryError):
    """The service answered, and would not take this message. It may take another."""

    def __init__(self, problem: str, may_be_too_long: bool = False) -> None:
        super().__init__(problem)
        self.may_be_too_long = may_be_too_long


@dataclass(frozen=True)
class Recipient:
    """One mailbox, channel or number. Each is sent to and remembered apart, so one that fails repeats nothing."""

    name: str
    destination: str
    key: str | None
    """Its identity within its destination, if that has several."""
    service: NotifyBase = field(repr=False)
    settings: AlertSettings

    def fits(self, message: Message) -> bool:
        """Whether the message is within the service's size, in the form in which it will arrive."""
        service, (body, format) = self.service, self._written(message)
        arriving = service.resolve_format(format)
        if service.overflow_amalgamate_title or service.title_maxlen <= 0:
            body += message.title + "." * _TITLE_MARGIN
        converted = convert_between(format, arriving, body)  # type: ignore[no-untyped-call]
        return bool(len(service.dialect_convert(converted, arriving)) <= service.body_maxlen)

    def send(self, message: Message) -> None:
        body, format = self._written(message)
        with Apprise([self.service], asset=_ASSET).notify(
            body, message.title, _type_of(message), body_format=format
        ) as result:
            if not result:
                raise _failure(_CLUE.search(" ".join(entry.message for entry in result.logs())))

    def _written(self, message: Message) -> tuple[str, NotifyFormat]:
        if self.service.notify_format != NotifyFormat.MARKDOWN:
            return f"{message.body}\n{link_line(self.settings)}", NotifyFormat.TEXT
        # A service that takes only Markdown would get the link escaped along with the text.
        body = text_to_markdown(f"{message.body}\n").replace("\n", "\n\n")  # type: ignore[no-untyped-call]
        return body + link_line(self.settings, markdown=True), NotifyFormat.MARKDOWN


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

    def recipients(self, settings: AlertSettings) -> list[Recipient]:
        service = Apprise.instantiate(require_variables(self.url), asset=_ASSET)
        if service is None:
            raise DeliveryError("its URL is not one that Apprise understands. Check it under urls in [alerts].")
        for timeout in ("socket_connect_timeout", "socket_read_timeout"):
            if getattr(service, timeout) == getattr(NotifyBase, timeout):
                setattr(service, timeout, _PATIENCE_SECONDS)
        # One finding can be longer than a whole message may be.
        service.overflow_mode = OverflowMode.SPLIT
        apart = _one_for_each_target(service)
        return [
            Recipient(f"{self.name}, recipient {number} of {len(apart)}", self.key, key, single, settings)
            for number, (key, single) in enumerate(apart.items(), 1)
        ] or [Recipient(self.name, self.key, None, service, settings)]


def _one_for_each_target(service: Any) -> dict[str, NotifyBase]:
    """Apprise reports one result for all of a URL's targets. It holds them in a list, and counts them as its length."""
    if hasattr(service, "smtp_host"):
        copied = sorted((service.cc | service.bcc) - {address for _, address in service.targets})
        service.targets += [(service.names.get(address, False), address) for address in copied]
        service.cc, service.bcc = set(), set()
    apart = {}
    for attribute in ("targets", "channels"):
        targets = getattr(service, attribute, None)
        if isinstance(targets, list) and len(targets) == len(service) > 1:
            for target in targets:
                apart[digest(repr(target))] = single = copy(service)
                setattr(single, attribute, [target])
    return apart


def _failure(clue: re.Match[str] | None) -> DeliveryError:
    advice = "Check its URL, and that the service is running."
    if clue is None:
        return DeliveryError(f"it could not be reached, or refused the message. {advice}")
    if clue["slow"]:
        return DeliveryError(
            "it did not answer in time, so the message may or may not have arrived. "
            "If the service is only slow, give it longer by adding ?rto=120&cto=120 to its URL."
        )
    if clue["mail"]:
        return RefusedError("the mail server did not take the address or the message. Check the addresses in its URL.")
    problem = f"it answered with HTTP status {clue['status']}. {advice}"
    is_asking_for_a_pause = clue["status"] == "429"
    return DeliveryError(problem) if is_asking_for_a_pause else RefusedError(problem, clue["status"] in ("400", "413"))


def _type_of(message: Message) -> NotifyType:
    raised = {notice.raised.concern.severity for notice in message.notices if notice.change in ("new", "worsened")}
    if raised:
        return NotifyType.FAILURE if "alert" in raised else NotifyType.WARNING
    return NotifyType.SUCCESS if all(notice.change == "resolved" for notice in message.notices) else NotifyType.INFO
