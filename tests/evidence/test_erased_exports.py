"""Overlapping exports in random dress go into two histories, and someone is erased from one of them along the way."""

import csv
import os
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.workspace_edits.forgetting import apply_retention, erase, plan_erasure
from tests.evidence.test_monthly_exports import PEOPLE, START, ZONE, export, true_decisions
from tests.support.history import bytes_of, workspace_in

# With seed 0, the erased person answers a request that was kept while it waited. With 3, the history keeps no text.
SEEDS = sorted({*range(int(os.environ.get("SEEDS", 2))), 3})
CASES = pytest.mark.parametrize(
    ("history", "seed"), [("postgresql", 0), *(("sqlite", seed) for seed in SEEDS)], indirect=["history"]
)


def exports(folder, chance):
    """Each request shows a secret of its own, also while it waits, and some name a colleague."""
    decisions, days = true_decisions(chance), [0, *sorted(chance.sample(range(8, 38), 2)), 200]
    for number in range(3):
        since, until = days[number] - chance.choice([0, 3, 50]), days[number + 1]
        file = export(folder / f"{number}.csv", decisions, START + timedelta(since), START + timedelta(until), chance)
        lines = file.read_text(encoding="utf-8").splitlines()
        heading, *rows = csv.reader(lines, delimiter=";" if ";" in lines[0] else ",")
        place = next(place for place, name in enumerate(heading) if name.lower().startswith("requested"))
        with file.open("w", newline="", encoding="utf-8") as opened:
            csv.writer(opened).writerows([[*heading, "shown", "requester"], *(row + said(row[place]) for row in rows)])
        yield file


def said(asked):
    day, time = asked.split()
    key = f"{day[-2:] if '-' in day else day[:2]}x{time[:2]}x{time[3:5]}"
    chance = random.Random(key)
    return [f"secret{key} for {chance.choice([*PEOPLE, 'nobody'])}", chance.choice([*PEOPLE, *["agent"] * 9])]


def counted(snapshot, rename=str):
    rows = snapshot.records.select("approver", "requester", "outcome", "requested_at", "decided_at", "shown_words")
    return Counter((rename(str(row[0]).upper()), rename(str(row[1]).upper()), *row[2:]) for row in rows.rows())


def twins(tmp_path, history, chance, act, **settings):
    """Yield the untouched and the touched workspace after every step from the one at which `act` is applied."""
    files = list(exports(tmp_path, chance))
    steps, one_name = [*chance.sample(files, 3), chance.choice(files)], chance.random() < 0.5
    first = chance.randrange(3)
    for number, file in enumerate(steps):
        if one_name:
            (tmp_path / "log.csv").write_bytes(file.read_bytes())
        source, usual = tmp_path / "log.csv" if one_name else file, {"timezone": ZONE, "date_order": "day-first"}
        plain = workspace_in(tmp_path, source, **usual)
        touched = workspace_in(tmp_path, source, history=history, **usual, **settings)
        if number > first:
            yield plain, touched, False
        plain.sync(plain.settings.history)
        touched.sync(history)
        if number >= first:
            act(touched, number == first)
            yield plain, touched, True


@CASES
def test_an_erasure_changes_nothing_but_the_name_and_the_text(slow, tmp_path, history, seed):
    chance = random.Random(seed)
    person, stand_ins = chance.choice(PEOPLE), []

    def act(workspace, is_first):
        if is_first:
            plan = plan_erasure(workspace, [person.lower()])
            erase(workspace, plan, Reviewer(name="Dana"), "Asked for.")
            stand_ins.append(plan.erasure.hidden[0].stand_in.upper())

    theirs = None
    for plain, touched, is_synced in twins(tmp_path, history, chance, act, history_keeps_text=seed % 4 != 3):
        before, after = plain.read(), touched.read()
        assert counted(after) == counted(before, lambda name: stand_ins[0] if name == person.upper() else name)
        assert after.records["record_id"].to_list() == before.records["record_id"].to_list()
        assert (after.earlier.height, after.accounts[0].in_doubt) == (
            before.earlier.height,
            before.accounts[0].in_doubt,
        )
        is_theirs = [
            person.upper() in (str(a).upper(), b.upper()) for a, b in before.records["approver", "requester"].rows()
        ]
        assert after.records.filter(is_theirs)["shown"].count() == 0
        if seed % 4 != 3:
            assert after.records["shown"].is_null().to_list() == is_theirs
        stored = bytes_of(history)
        held = stored + after.records.write_csv().encode().lower()
        assert not [it for it in (person, person.upper()) if it.split()[1].encode().lower() in held]
        # Twins and second signatures share a secret with a record that need not be theirs.
        secrets = [text.split()[0] for text in before.records["shown"]]
        theirs = {
            it for it in secrets if all(own for own, other in zip(is_theirs, secrets, strict=True) if other == it)
        }
        assert not [it for it in theirs if is_synced and it.encode() in stored]
    assert theirs


@CASES
def test_retention_changes_nothing_but_old_names_and_text(slow, tmp_path, history, seed):
    now, may = datetime.now(ZoneInfo(ZONE)), datetime(2026, 4, 30, 22, tzinfo=UTC)
    months = (now.year - 2026) * 12 + now.month - 5

    def act(workspace, _):
        apply_retention(workspace, history)

    for plain, touched, is_synced in twins(tmp_path, history, random.Random(seed), act, keep_names_months=months):
        before, after = plain.read(), touched.read()
        assert after.records["outcome"].equals(before.records["outcome"])
        assert after.records["record_id"].to_list() == before.records["record_id"].to_list()
        assert after.earlier.height == before.earlier.height
        pairs = zip(before.records.iter_rows(named=True), after.records.iter_rows(named=True), strict=True)
        stand_ins = set()
        for was, record in pairs if is_synced else ():
            if (was["decided_at"] or was["requested_at"]) >= may:
                assert {key: str(it).upper() for key, it in record.items()} == {
                    key: str(it).upper() for key, it in was.items()
                }
            else:
                assert (record["shown"], record["requester"][:13]) == (None, "Erased person")
                stand_ins |= {(str(was[it]).upper(), record[it]) for it in ("approver", "requester")}
        assert len(stand_ins) == len(dict(stand_ins)) == len({stand_in for _, stand_in in stand_ins})
