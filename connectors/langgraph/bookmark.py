"""What one read of a checkpointer hands to the next, so that it can pass over the threads that have not changed.

Nothing in it rests on time or on the order of commits. Each thread is known by a digest of the versions of its rows.
With that go the digests of its facts (see `ledger.Fact`), from which the next account is added up.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from hashlib import pbkdf2_hmac

from msgspec import DecodeError, Struct, field, msgpack
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from oversight_health.connectors.accounting import MOST_PLACES
from oversight_health.connectors.langgraph.ledger import Fact

# Raise it when the same rows would give other records or facts.
_FORMAT = 1
_SEAL_BYTES = 16
_KEY_ROUNDS = 100_000

Tally = tuple[int, ...]
"""The digests of one thread's facts, each as often as it holds."""
Span = tuple[int, int]
"""The first and last number of a run of rows, some of them other threads'."""


class Bookmark(Struct, array_like=True):
    """Threads go by their `Mark.digest`."""

    threads: list[tuple[Tally, list[int]]] = field(default_factory=list)
    """Each tally, with the threads that have it."""
    spans: dict[int, list[Span]] = field(default_factory=dict)
    """The threads whose records hold only while these runs of rows stay whole."""

    @classmethod
    def opened(cls, sealed: bytes | None, context: bytes) -> "Bookmark":
        """An empty one, if it is damaged or was made in another context."""
        body = (sealed or b"")[_SEAL_BYTES:]
        if not sealed or sealed[:_SEAL_BYTES] != xxh3_128_digest(context + body):
            return cls()
        try:
            return msgpack.decode(body, type=cls)
        except DecodeError:
            return cls()

    def sealed(self, context: bytes) -> bytes:
        body = msgpack.encode(self)
        return xxh3_128_digest(context + body) + body


def context_of(key: str | None, *settings: object) -> bytes:
    """All that a thread's records depend on besides its rows. The key's digest is slow, to protect a weak one."""
    text = repr((_FORMAT, *settings)).encode(errors="replace")
    return pbkdf2_hmac("sha256", key.encode(errors="replace"), text, _KEY_ROUNDS) if key else text


def tallies_of(facts: Mapping[str, list[Fact]]) -> dict[str, Tally]:
    tally = cache(lambda facts: tuple(sorted(map(_digest, facts))))
    return {thread_id: tally(tuple(found)) for thread_id, found in facts.items()}


def witnesses_among(unchanged: Mapping[Tally, Collection[str]]) -> dict[str, Tally]:
    """The threads to read again for the words that a bookmark lacks: for each fact, those an account would cite."""
    holders: dict[int, list[tuple[str, Tally]]] = {}
    for tally, thread_ids in unchanged.items():
        first = [(thread_id, tally) for thread_id in sorted(thread_ids)[:MOST_PLACES]]
        for fact in set(tally):
            holders.setdefault(fact, []).extend(first)
    return dict(holder for found in holders.values() for holder in sorted(found)[:MOST_PLACES])


def facts_in(tallies: Counter[Tally], known: Iterable[Fact]) -> Counter[Fact]:
    """The facts of the threads with these tallies. `known` are those of their witnesses."""
    words = {_digest(fact): fact for fact in set(known)}
    facts: Counter[Fact] = Counter()
    for tally, threads in tallies.items():
        for digest in tally:
            facts[words[digest]] += threads
    return facts


def _digest(fact: Fact) -> int:
    return xxh3_64_intdigest(repr(fact).encode())
