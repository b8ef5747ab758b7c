"""Telling each destination its news once. What each has been told is kept in the history."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from sqlalchemy import Connection

from oversight_health.connectors.entries import Entry
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.history.journal import append_entry, entries_of
from oversight_health.connectors.history.store import reading_history, writing_history
from oversight_health.evidence.alerts.composing import Message, messages_for
from oversight_health.evidence.alerts.concerns import Concern
from oversight_health.evidence.alerts.destinations import DeliveryError, Destination, Recipient, RefusedError
from oversight_health.evidence.alerts.news import News, Notice, Situation, news_since
from oversight_health.evidence.evidence_settings import AlertSettings


class _Told(Entry):
    """One entry in the history. A concern's `record_ids` add to those it was sent with before."""

    kind: ClassVar[str] = "alert"

    destination: str
    recipient: str | None = None
    """With none, every recipient of the destination was told."""
    standing: list[Concern] = []
    ended: list[str] = []


@dataclass
class Delivery:
    destination: str
    messages: list[Message] = field(default_factory=list)
    """Those that were sent; in a dry run, that would be."""
    error: str | None = None


def deliver(history: str, situation: Situation, settings: AlertSettings) -> Iterator[Delivery]:
    """Send each recipient its news. A failure affects no other recipient, and what it missed is sent next time.

    A message is noted only once it is sent, so a crash between the two repeats it and never loses it.
    """
    return _for_each_recipient(settings, lambda recipient, delivery: _tell(history, situation, recipient, delivery))


def rehearse(history: str, situation: Situation, settings: AlertSettings) -> Iterator[Delivery]:
    """What `deliver` would send. Nothing is sent or stored."""

    def list_messages(recipient: Recipient, delivery: Delivery) -> None:
        with reading_history(history) as connection:
            told = _told(connection, recipient) if connection else {}
        notices = news_since(told, situation, settings.min_severity).notices
        delivery.messages += messages_for(notices, situation, settings, recipient.fits)

    if settings.urls:
        return _for_each_recipient(settings, list_messages)
    return iter([Delivery("a new destination", _everything(situation, settings))])


def broadcast(situation: Situation, settings: AlertSettings) -> Iterator[Delivery]:
    """Send everything to everyone and remember nothing, for when the history itself is out of reach."""

    def send_all(recipient: Recipient, delivery: Delivery) -> None:
        for message in _everything(situation, settings):
            recipient.send(message)
            delivery.messages.append(message)

    return _for_each_recipient(settings, send_all)


def _everything(situation: Situation, settings: AlertSettings) -> list[Message]:
    notices = news_since({}, situation, settings.min_severity).notices
    return list(messages_for(notices, situation, settings, lambda _: True))


def _for_each_recipient(settings: AlertSettings, act: Callable[[Recipient, Delivery], None]) -> Iterator[Delivery]:
    for number, url in enumerate(settings.urls, 1):
        destination = Destination(number, url.strip())
        try:
            recipients = destination.recipients(settings)
        except (DeliveryError, SettingsError) as error:
            yield Delivery(destination.name, error=str(error))
            continue
        for recipient in recipients:
            delivery = Delivery(recipient.name)
            try:
                act(recipient, delivery)
            except DeliveryError as error:
                delivery.error = str(error)
            yield delivery


def _tell(history: str, situation: Situation, recipient: Recipient, delivery: Delivery) -> None:
    """Send each message while holding the history, so that two runs at once cannot both send it."""
    settings = recipient.settings
    # Each notice is tried once. Two runs that see different data could otherwise undo each other's without end.
    tried: set[str] = set()
    longest = None

    def fits(message: Message) -> bool:
        return (longest is None or len(message.body) <= longest) and recipient.fits(message)

    while True:
        with writing_history(history) as connection:
            told = _told(connection, recipient)
            news = news_since(told, situation, settings.min_severity)
            notices = [notice for notice in news.notices if notice.raised.concern.id not in tried]
            message = next(messages_for(notices, situation, settings, fits), None)
            if message is None:
                _note(connection, recipient, told, news, ())
                return
            try:
                recipient.send(message)
            except RefusedError as refusal:
                # Try shorter messages: the service's limit may be below Apprise's, or one item may be at fault.
                is_one_item = message == next(messages_for(notices, situation, settings, lambda _: False))
                if refusal.may_be_too_long and not is_one_item:
                    longest = len(message.body) // 2
                    continue
                delivery.error = str(refusal)
            else:
                _note(connection, recipient, told, news, message.notices)
                delivery.messages.append(message)
            tried.update(notice.raised.concern.id for notice in message.notices)


def _note(
    connection: Connection, recipient: Recipient, told: dict[str, Concern], news: News, sent: Sequence[Notice]
) -> None:
    standing, ended = list(news.eased), list(news.accepted)
    for notice in sent:
        if notice.change in ("new", "worsened"):
            standing.append(notice.raised.concern)
        else:
            ended.append(notice.raised.concern.id)
    if standing or ended:
        standing = list(_without_known(standing, told))
        entry = _Told(destination=recipient.destination, recipient=recipient.key, standing=standing, ended=ended)
        append_entry(connection, entry)


def _without_known(concerns: Iterable[Concern], told: dict[str, Concern]) -> Iterator[Concern]:
    for concern in concerns:
        known = told[concern.id].record_ids if concern.id in told else frozenset()
        yield concern.model_copy(update={"record_ids": concern.record_ids - known})


def _told(connection: Connection, recipient: Recipient) -> dict[str, Concern]:
    """The concerns that the recipient was sent, and has not been told the end of."""
    told: dict[str, Concern] = {}
    records: dict[str, set[str]] = {}
    for entry in entries_of(connection, _Told):
        if entry.destination != recipient.destination or entry.recipient not in (None, recipient.key):
            continue
        for concern in entry.standing:
            told[concern.id] = concern
            records.setdefault(concern.id, set()).update(concern.record_ids)
        for ended in entry.ended:
            del told[ended], records[ended]
    return {key: concern.model_copy(update={"record_ids": frozenset(records[key])}) for key, concern in told.items()}
