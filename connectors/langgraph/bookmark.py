"""What one read of a checkpointer hands to the next, so that it can pass over the threads that have not changed.

Nothing in it rests on time or on the order of commits. Each thread is known by a digest of the versions of its rows.
With that go the digests of its facts (see `ledger.Fact`), from which the next account is added up.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from hashlib import pbkdf2_hmac
from itertools import chain

from msgspec import DecodeError, Struct, field, msgpack
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from oversight_health.connectors.accounting import MOST_PLACES
from oversight_health.connectors.langgraph.ledger import Fact
from oversight_health.connectors.langgraph.thread_pages import Mark, Span, Tables

# Raise it when the same rows would give other records or facts.
_FORMAT = 1
_SEAL_BYTES = 16
_KEY_ROUNDS = 100_000

Tally = tuple[int, ...]
"""The digests of one thread's facts, each as often as it holds."""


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


class Changes:
    """A checkpointer's threads, sorted by an earlier bookmark into those that have changed and those that have not.

    The account must still count the facts of unchanged threads, and a bookmark has only their digests. So a few threads
    with each fact, its witnesses, are read again for its words.
    """

    def __init__(self, earlier: Bookmark, marks: Sequence[Mark], tables: Tables) -> None:
        changed, broken = {mark.digest: mark for mark in marks}, tables.broken(earlier.spans)
        self._unchanged = {
            tally: {mark.id: mark for digest in digests if digest not in broken and (mark := changed.pop(digest, None))}
            for tally, digests in earlier.threads
        }
        self._witnessed = _witnesses_among(self._unchanged)
        self._earlier_spans = earlier.spans
        self.changed = list(changed.values())
        self.unchanged_ids = list(chain.from_iterable(self._unchanged.values()))
        self.witnesses = [self._unchanged[tally][thread_id] for thread_id, tally in self._witnessed.items()]

    def still_hold(self, tallies: Mapping[str, Tally]) -> bool:
        """Whether the witnesses read as before. A gate's first yes, say, changes what its free text means elsewhere."""
        return all(tallies.get(thread_id, ()) == tally for thread_id, tally in self._witnessed.items())

    def unread_facts(self, read: Mapping[str, list[Fact]]) -> Counter[Fact]:
        """The facts of the threads that were passed over, in the words of those that were `read`."""
        words = {_digest(fact): fact for thread_id in self._witnessed for fact in read.get(thread_id, ())}
        unread = Counter({tally: len(threads) for tally, threads in self._unchanged.items()})
        facts: Counter[Fact] = Counter()
        for tally, threads in (unread - Counter(self._witnessed.values())).items():
            for digest in tally:
                facts[words[digest]] += threads
        return facts

    def bookmark(self, tallies: Mapping[str, Tally], new_spans: Mapping[str, list[Span]]) -> Bookmark:
        """The one for the next read."""
        threads = {tally: [mark.digest for mark in marks.values()] for tally, marks in self._unchanged.items() if marks}
        kept = self._earlier_spans.keys() & chain(*threads.values())
        spans = {digest: self._earlier_spans[digest] for digest in kept}
        for mark in self.changed:
            threads.setdefault(tallies.get(mark.id, ()), []).append(mark.digest)
            if mark.id in new_spans:
                spans[mark.digest] = new_spans[mark.id]
        return Bookmark(list(threads.items()), spans)


def tallies_of(facts: Mapping[str, list[Fact]]) -> dict[str, Tally]:
    tally = cache(lambda facts: tuple(sorted(map(_digest, facts))))
    return {thread_id: tally(tuple(found)) for thread_id, found in facts.items()}


def _witnesses_among(unchanged: Mapping[Tally, Collection[str]]) -> dict[str, Tally]:
    """For each fact, the threads that an account would cite for it."""
    holders: dict[int, list[tuple[str, Tally]]] = {}
    for tally, thread_ids in unchanged.items():
        first = [(thread_id, tally) for thread_id in sorted(thread_ids)[:MOST_PLACES]]
        for fact in set(tally):
            holders.setdefault(fact, []).extend(first)
    return dict(holder for found in holders.values() for holder in sorted(found)[:MOST_PLACES])


def _digest(fact: Fact) -> int:
    return xxh3_64_intdigest(repr(fact).encode())
