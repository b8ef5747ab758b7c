"""A read with a bookmark, added to what was read before, always equals a full read."""

import random
from contextlib import suppress

import polars as pl
import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.types import Command, interrupt

from oversight_health.connectors.readers import read_source
from oversight_health.connectors.record import no_records
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.graphs import ASK, REFUND, agent, asking, config, in_line, saver_at, side_by_side, working

CALLS = [("issue_refund", {"order": "A-1", "amount": 5}), ("send_email", {"to": "ben"})]
ANSWERS = [True, True, False, "perhaps", "the blue one", {"approved": True, "by": "ana"}]


class Follower:
    """Keeps each read's records and bookmark, as a history does."""

    def __init__(self, location, **source):
        self.source = Source(location=str(location), **source)
        self.records, self.bookmark = no_records(), None

    def catch_up(self):
        """The threads that were passed over."""
        new = read_source(self.source, ReadSettings(), bookmark=self.bookmark)
        whole = read_source(self.source, ReadSettings())
        passed_over = set(new.unchanged_threads)
        assert passed_over.isdisjoint(new.records["thread_id"])
        kept = self.records.filter(pl.col("thread_id").is_in(list(passed_over)))
        self.records, self.bookmark = pl.concat([kept, new.records]), new.bookmark
        assert self.records.sort("record_id").rows() == whole.records.sort("record_id").rows()
        assert repr(new.account) == repr(whole.account)
        return passed_over


def failing(state):
    interrupt(REFUND)
    raise ConnectionError


def graphs_on(saver):
    return {
        "plain": in_line(saver, gate=asking(REFUND), pay=working),
        "unnamed": in_line(saver, ask=asking("Which one?")),
        "questions": in_line(saver, gate=asking(REFUND, "Sure?", "Quite sure?", REFUND)),
        "parallel": side_by_side(saver, left=asking(REFUND), right=asking({"action": "notify", "owner": "rui"})),
        "nested": in_line(saver, outer=in_line(first=asking(REFUND), second=asking("And this?"))),
        "failing": in_line(saver, gate=failing),
        "static": in_line(saver, draft=working, commit=working, interrupt_before=["commit"]),
        "quiet": in_line(saver, draft=working),
        "percall": agent(saver, CALLS, interrupt_mode="per_call"),
    }


def act(chance, saver, graphs):
    """Do one of the things that happen to a thread, and give its id."""
    kind = chance.choice(list(graphs))
    graph, thread = graphs[kind], f"{kind}-{chance.randrange(2)}"
    call = config(thread, **{chance.choice(["approver", "user"]): chance.choice(["ana", "ben"])})
    state, roll = graph.get_state(call), chance.random()
    durability = "exit" if chance.random() < 0.1 else "sync"
    with suppress(ConnectionError):
        if not state.next or roll < 0.05:
            graph.invoke(ASK if kind == "percall" else {"notes": []}, call, durability=durability)
        elif roll < 0.12:
            saver.delete_thread(thread)
        elif roll < 0.2 and isinstance(saver, PostgresSaver):
            saver.prune([thread])
        elif roll < 0.27 and kind == "plain":
            graph.update_state(call, {"notes": ["by hand"]}, as_node="gate")
        elif state.interrupts:
            answer = {"type": chance.choice(["approve", "reject"])} if kind == "percall" else chance.choice(ANSWERS)
            asked = chance.sample(state.interrupts, chance.randint(1, len(state.interrupts)))
            by_id = len(state.interrupts) > 1 or kind in ("parallel", "percall") or chance.random() < 0.5
            resume = {one.id: answer for one in asked} if by_id else answer
            graph.invoke(Command(resume=resume), call, durability=durability)
        else:
            graph.invoke(None, call)
    return thread


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_the_reads_add_up_to_a_full_one(location, saver, seed):
    chance, graphs = random.Random(seed), graphs_on(saver)
    settings = {"static_gates": ["commit"], "columns": {"approver": "user", "requester": "owner"}} if seed % 2 else {}
    follower, passed_over = Follower(location, **settings), 0
    for _ in range(25):
        for _ in range(chance.randint(1, 6)):
            act(chance, saver, graphs)
        passed_over += len(follower.catch_up())
    assert passed_over > 100
    assert {"approved", "rejected", "pending"} <= set(follower.records["outcome"])


def test_only_the_threads_that_changed_are_read(location, saver):
    graph, follower = in_line(saver, gate=asking(REFUND)), Follower(location)
    for thread in ("old", "waiting", "gone"):
        graph.invoke({"notes": []}, config(thread))
    assert follower.catch_up() == set()
    assert follower.catch_up() == {"old", "waiting", "gone"}
    graph.invoke({"notes": []}, config("new"))
    graph.invoke(Command(resume=False), config("old"))
    saver.delete_thread("gone")
    assert follower.catch_up() == {"waiting"}


def test_rows_that_are_only_replaced_are_a_change(location, saver):
    graph, follower = in_line(saver, gate=asking(REFUND, REFUND, REFUND, REFUND)), Follower(location)
    graph.invoke({"notes": []}, config())
    for records in (2, 3, 4):
        graph.invoke(Command(resume=True), config())
        assert (follower.catch_up(), follower.records.height) == (set(), records)


def test_a_transaction_that_commits_after_a_later_one_is_not_missed(postgres_url):
    follower = Follower(postgres_url)
    with saver_at(postgres_url) as saver, psycopg.connect(postgres_url, row_factory=psycopg.rows.dict_row) as slow:
        graph = in_line(saver, gate=asking(REFUND))
        graph.invoke({"notes": []}, config("slow"))
        in_line(PostgresSaver(slow), gate=asking(REFUND)).invoke(Command(resume=False), config("slow"))
        graph.invoke({"notes": []}, config("quick"))
        follower.catch_up()
        assert follower.records["outcome"].to_list() == ["pending", "pending"]
        slow.commit()
    assert follower.catch_up() == {"quick"}
    assert follower.records["outcome"].to_list() == ["pending", "rejected"]


def test_another_threads_answer_can_change_what_free_text_means(location, saver):
    graph, follower = in_line(saver, ask=asking("Which one?")), Follower(location)
    for thread, answer in (("colour", "the blue one"), ("yes", True)):
        graph.invoke({"notes": []}, config(thread))
        graph.invoke(Command(resume=answer), config(thread))
        follower.catch_up()
    assert follower.records.filter(thread_id="colour")["outcome"].to_list() == ["unknown"]
    saver.delete_thread("yes")
    follower.catch_up()
    assert follower.records["outcome", "channel"].rows() == [("responded", "help")]


def test_a_thread_is_read_again_when_the_rows_between_its_own_are_deleted(tmp_path):
    location = tmp_path / "agent.sqlite"
    follower = Follower(location)
    with saver_at(location) as saver:
        graph = agent(saver, CALLS, interrupt_mode="per_call")
        for thread in "abcde":
            asked = graph.invoke(ASK, config(thread), durability="sync")["__interrupt__"]
            graph.invoke(Command(resume={one.id: {"type": "approve"} for one in asked}), config(thread, approver="ana"))
        # As if the row ahead of the last thread's interrupts had been written by an agent running beside it.
        saver.conn.execute(
            "UPDATE writes SET thread_id = 'beside' WHERE rowid = "
            "(SELECT min(rowid) - 1 FROM writes WHERE thread_id = 'e' AND channel = '__interrupt__')"
        )
        saver.conn.commit()
        follower.catch_up()
        assert follower.catch_up() == {*"abcde", "beside"}
        saver.delete_thread("beside")
    assert follower.catch_up() == set("abcd")


def test_skips_and_unknown_answers_of_threads_passed_over_are_in_the_account(tmp_path):
    location = tmp_path / "agent.sqlite"
    follower = Follower(location)
    with saver_at(location) as saver:
        graph = in_line(saver, gate=asking(REFUND))
        for number in reversed(range(12)):
            graph.invoke({"notes": []}, config(f"t{number:02}"))
            graph.invoke(Command(resume="perhaps"), config(f"t{number:02}"))
        saver.conn.execute("UPDATE writes SET value = x'92' WHERE thread_id < 't06' AND channel = '__interrupt__'")
        saver.conn.commit()
        follower.catch_up()
        saver.delete_thread("t01")
    assert len(follower.catch_up()) == 11
    account = read_source(follower.source, ReadSettings(), bookmark=follower.bookmark).account
    assert (account.skipped, account.unknown_answers) == ({"the request is damaged": 5}, {"perhaps": 6})
    assert [row.place[:10] for row in account.first_skipped] == ["thread t00", "thread t02", "thread t03"]


def test_another_key_or_setting_or_a_damaged_bookmark_means_a_full_read(location, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 32)
    with saver_at(location, EncryptedSerializer.from_pycryptodome_aes()) as saver:
        graph = in_line(saver, gate=asking(REFUND))
        graph.invoke({"notes": []}, config())
        graph.invoke(Command(resume="perhaps"), config())
    follower = Follower(location)
    follower.catch_up()
    sound = follower.bookmark
    assert follower.catch_up() == {"t"}
    for damaged in (b"", b"\0" * 40, sound[:-1], sound[:-3] + bytes([sound[-3] ^ 1]) + sound[-2:]):
        follower.bookmark = damaged
        assert follower.catch_up() == set()
    follower.source = Source(location=location, outcomes={"rejected": ["perhaps"]})
    assert follower.catch_up() == set()
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "x" * 32)
    assert follower.catch_up() == set()


def test_a_bookmark_holds_no_id_name_or_text(location, saver):
    graph = in_line(saver, gate=asking(REFUND))
    graph.invoke({"notes": []}, config("ticket-4711"))
    graph.invoke(Command(resume="perhaps"), config("ticket-4711", approver="ana@example.com"))
    bookmark = read_source(Source(location=location), ReadSettings()).bookmark
    assert not [word for word in (b"ticket", b"ana@", b"refund", b"perhaps") if word in bookmark]
    assert len(bookmark) < 100
