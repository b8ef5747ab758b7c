"""Telling each destination its news once. What each has been told is kept in the history."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import Connection

from oversight_health.connectors.errors import OversightError, SettingsError
from oversight_health.connectors.history.store import append_entry, entries_of, reading_history, writing_history
from oversight_health.connectors.history.tables import ALERTS
from oversight_health.evidence.alerts.concerns import Concern
from oversight_health.evidence.alerts.destinations import DeliveryError, Destination, send
from oversight_health.evidence.alerts.messages import Message, messages_for
from oversight_health.evidence.alerts.news import Situation, news_since
from oversight_health.evidence.alerts.settings import AlertSettings

_NO_LIMIT = 1_000_000


class _Told(BaseModel):
    """One entry in the history. A concern's `record_ids` add to those it was sent with before."""

    destination: str
    standing: list[Concern] = []
    ended: list[str] = []


@dataclass(frozen=True)
class Delivery:
    destination: str
    messages: Sequence[Message]
    """Those that were sent; in a dry run, that would be."""
    error: str | None = None


def deliver(history: str, situation: Situation, settings: AlertSettings) -> Iterator[Delivery]:
    """Send each destination its news. A failure affects no other destination, and what it missed is sent next time.

    A message is noted only once it is sent, so a crash between the two repeats it and never loses it.
    """
    for destination in _destinations(settings):
        sent: list[Message] = []
        try:
            while message := _send_next(history, destination, situation, settings, sent):
                sent.append(message)
        except (DeliveryError, SettingsError) as error:
            yield Delivery(destination.name, sent, str(error))
        else:
            yield Delivery(destination.name, sent)


def rehearse(history: str, situation: Situation, settings: AlertSettings) -> Iterator[Delivery]:
    """What `deliver` would send. Nothing is sent or stored."""
    destinations: Sequence[Destination | None] = _destinations(settings)
    for destination in destinations or [None]:
        with reading_history(history) as connection:
            told = _told(connection, destination) if connection and destination else {}
        notices = news_since(told, situation, settings.min_severity).notices
        name = destination.name if destination else "a new destination"
        try:
            longest = destination.service().body_maxlen if destination else _NO_LIMIT
        except OversightError as error:
            yield Delivery(name, [], str(error))
        else:
            yield Delivery(name, messages_for(notices, situation, settings, longest))


def broadcast(situation: Situation, settings: AlertSettings) -> Iterator[Delivery]:
    """Send everything to everyone and remember nothing, for when the history itself is out of reach."""
    notices = news_since({}, situation, settings.min_severity).notices
    for destination in _destinations(settings):
        messages = messages_for(notices, situation, settings, _NO_LIMIT)
        try:
            for message in messages:
                send(destination.service(), message, settings)
        except OversightError as error:
            yield Delivery(destination.name, [], str(error))
        else:
            yield Delivery(destination.name, messages)


def _destinations(settings: AlertSettings) -> list[Destination]:
    return [Destination(number, url.strip()) for number, url in enumerate(settings.urls, 1)]


def _send_next(
    history: str, destination: Destination, situation: Situation, settings: AlertSettings, sent: Sequence[Message]
) -> Message | None:
    """Send one message while holding the history, so that two runs at once cannot both send it."""
    service = destination.service()
    with writing_history(history) as connection:
        told = _told(connection, destination)
        news = news_since(told, situation, settings.min_severity)
        # Another run that saw different data could undo each of this one's messages, and neither would ever finish.
        done = {notice.raised.concern.id for message in sent for notice in message.notices}
        notices = [notice for notice in news.notices if notice.raised.concern.id not in done]
        message = next(iter(messages_for(notices, situation, settings, service.body_maxlen)), None)
        standing, ended = list(news.eased), list(news.accepted)
        if message:
            send(service, message, settings)
            for notice in message.notices:
                if notice.change in ("new", "worsened"):
                    standing.append(notice.raised.concern)
                else:
                    ended.append(notice.raised.concern.id)
        if standing or ended:
            entry = _Told(destination=destination.key, standing=list(_without_known(standing, told)), ended=ended)
            append_entry(connection, ALERTS, entry.model_dump_json())
    return message


def _without_known(concerns: Iterable[Concern], told: dict[str, Concern]) -> Iterator[Concern]:
    for concern in concerns:
        known = told[concern.id].record_ids if concern.id in told else frozenset()
        yield concern.model_copy(update={"record_ids": concern.record_ids - known})


def _told(connection: Connection, destination: Destination) -> dict[str, Concern]:
    """The concerns that the destination was sent, and has not been told the end of."""
    told: dict[str, Concern] = {}
    records: dict[str, set[str]] = {}
    for entry in map(_Told.model_validate_json, entries_of(connection, ALERTS)):
        if entry.destination != destination.key:
            continue
        for concern in entry.standing:
            told[concern.id] = concern
            records.setdefault(concern.id, set()).update(concern.record_ids)
        for ended in entry.ended:
            del told[ended], records[ended]
    return {key: concern.model_copy(update={"record_ids": frozenset(records[key])}) for key, concern in told.items()}
