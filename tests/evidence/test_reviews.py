from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from oversight_health.analytics.findings import Finding, Identity
from oversight_health.analytics.periods import Period
from oversight_health.connectors.errors import SettingsError
from oversight_health.evidence.privacy.private_reviews import pseudonymise_reviews
from oversight_health.evidence.privacy.pseudonyms import KEY_VARIABLE, Pseudonyms
from oversight_health.evidence.reviews.keeping import add_review, load_reviews, review_of, sign_off_of
from oversight_health.evidence.reviews.review_entries import Figures, Reviewer
from oversight_health.evidence.reviews.review_states import review_state, sign_off_state
from oversight_health.workspace import Workspace
from tests.support.records import at
from tests.support.reports import AS_OF, approvals, write_log

FEBRUARY, MARCH, APRIL, MAY = (Period.parse(f"2026-0{month}") for month in range(2, 6))
NOW, TODAY, UNTIL = at("2026-04-03T10:00"), date(2026, 4, 10), date(2026, 5, 31)
DANA = Reviewer(name="Dana", verified=True)
FIGURES = Figures(status="watch", decisions=200, approval_rate=0.97, median_wait_seconds=40, findings=1)


def finding(kind="approval_rate", ids="ab", severity="watch", approver=None):
    ids = pl.Series(list(ids), dtype=pl.String)
    return Finding("2026-03", kind, severity, "Seen.", "Look.", ids, "Title", gate="refund", approver=approver)


def entry(action, about=None, until=UNTIL, **options):
    return review_of(about or finding(), MARCH, action, DANA, NOW, "Because.", until, **options)


def state(entries, about=None, period=MARCH, today=TODAY):
    return review_state(about or finding(), period, entries, today)


def test_entries_come_back_whole_and_in_order(history):
    entries = [
        entry("accept", finding("self_approval", approver="李\0")),
        sign_off_of(MARCH, FIGURES, Reviewer(name=" Dana  Weiss "), NOW, "Fine\nby me"),
    ]
    for review in entries:
        add_review(history, review)
    assert load_reviews(history) == entries
    assert [review.sentence for review in entries] == [
        "Accepted until 31 May 2026 by Dana on 3 April 2026.",
        "Signed off by Dana Weiss (name not verified) on 3 April 2026.",
    ]


@pytest.mark.parametrize(
    ("action", "states"),
    [
        ("explain", ["open", "explained", "open", "open"]),
        ("accept", ["open", "accepted", "accepted", "accepted"]),
        ("fix", ["open", "fixed", "fixed", "fixed"]),
        ("close", ["open", "closed", "open", "open"]),
    ],
)
def test_how_far_an_entry_about_march_reaches(action, states):
    assert [state([entry(action)], period=period).state for period in (FEBRUARY, MARCH, APRIL, MAY)] == states


def test_an_entry_is_about_one_finding():
    assert state([entry("accept")], finding("too_fast")).entries == ()


def test_an_acceptance_ends_after_its_last_day_or_when_the_finding_worsens():
    accepted = [entry("accept")]
    assert state(accepted, today=UNTIL).state == "accepted"
    assert state(accepted, today=date(2026, 6, 1)).sentence.endswith("That acceptance has ended.")
    assert state(accepted, finding(severity="alert")).sentence.endswith("It has worsened since.")


def test_a_fix_ends_an_acceptance_and_an_explanation_does_not():
    assert state([entry("accept"), entry("explain")]).state == "accepted"
    assert state([entry("accept"), entry("fix")]).state == "fixed"


def test_accepting_a_control_failure_covers_only_the_records_it_cited():
    first, second = (entry("accept", finding("self_approval", ids)) for ids in ("ab", "c"))
    assert state([first], finding("self_approval", "b")).state == "accepted"
    more = finding("self_approval", "abc")
    assert (state([first], more).state, state([first, second], more).state) == ("reopened", "accepted")
    assert state([first], more).sentence.endswith("That does not cover 1 other record behind this finding.")
    ended = entry("accept", finding("self_approval", "ab"), until=date(2026, 4, 4))
    assert state([ended, second], more).state == "reopened"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: review_of(finding(), MARCH, "explain", DANA, NOW, " "), "write a note"),
        (lambda: review_of(finding(), MARCH, "fix", Reviewer(name=" "), NOW), "reviewer's name"),
        (lambda: review_of(finding(), MARCH, "fix", DANA, NOW, "x" * 10_001), "10,000 characters"),
        (lambda: entry("accept", until=None), "last day"),
        (lambda: entry("accept", until=date(2026, 4, 2)), "today or later"),
        (lambda: sign_off_of(APRIL, FIGURES, DANA, NOW), "has not ended"),
        (lambda: sign_off_of(Period.parse("2026-Q1"), FIGURES, DANA, NOW), "Only a calendar month"),
    ],
)
def test_an_incomplete_entry_is_refused(make, message):
    with pytest.raises(SettingsError, match=message):
        make()


def test_a_month_says_what_moved_since_its_latest_sign_off():
    signed = [sign_off_of(MARCH, FIGURES, DANA, NOW)]
    assert sign_off_state(FEBRUARY, FIGURES, signed).state == "unsigned"
    assert sign_off_state(MARCH, FIGURES.model_copy(update={"approval_rate": 0.97 + 1e-12}), signed).state == "signed"
    moved = FIGURES.model_copy(update={"status": "alert", "decisions": 1200, "median_wait_seconds": 40.2})
    assert sign_off_state(MARCH, moved, signed).moved == (
        'The status was "Watch" and is now "Alert".',
        "The number of decisions was 200 and is now 1,200.",
        "The median wait has moved slightly, and still rounds to 40 s.",
    )
    assert sign_off_state(MARCH, moved, [*signed, sign_off_of(MARCH, moved, DANA, NOW)]).state == "signed"


def test_a_pseudonymised_view_finds_its_reviews_and_no_name():
    key = Pseudonyms(b"key")
    named = finding("self_approval", ["ana-1"], approver="Ana")
    hidden = replace(named, approver=key.person("Ana"), record_ids=pl.Series([key.identifier("ana-1")]))
    [rekeyed] = pseudonymise_reviews([entry("accept", named)], key.person, key.identifier)
    assert state([rekeyed], hidden).state == "accepted"
    assert not any(word in rekeyed.model_dump_json() for word in ("Ana", "ana-1", "Dana", "Because"))
    [relabelled] = pseudonymise_reviews([entry("accept", named)], key.person, key.identifier, str.upper)
    assert state([relabelled], replace(hidden, gate="REFUND")).state == "accepted"

    made_there = entry("accept", hidden, pseudonymised=True)
    [shown] = pseudonymise_reviews([made_there], key.person, key.identifier)
    assert (state([shown], hidden).state, shown.note) == ("accepted", "Because.")
    assert state([made_there], named).state == "open"


@pytest.fixture
def march_with(tmp_path, monkeypatch):
    """Write a log in which these people stamp at one gate, and give March's findings with their review states."""
    monkeypatch.setenv(KEY_VARIABLE, "a-long-random-secret")
    settings = tmp_path / "oversight.toml"
    settings.write_text('[[sources]]\nlocation = "bill-runs.csv"\n[gates.send_bill]\nsignatures = 2', encoding="utf-8")

    def read(people, hidden, accept=lambda _: False, gate="pay_bill"):
        rows = approvals(people, [gate], each=40, hasty=people)
        write_log(tmp_path / "bill-runs.csv", rows)
        workspace = Workspace.open(config=settings, pseudonymise=hidden)
        snapshot = workspace.read()
        findings = workspace.assess(snapshot, "2026-03", as_of=AS_OF).periods[0].findings
        for found in filter(accept, findings):
            add_review(workspace.settings.history, entry("accept", found, pseudonymised=hidden))
        reviews = workspace.reviews(snapshot)
        return [(found, state(reviews, found)) for found in findings]

    return read


@pytest.mark.parametrize("written_hidden", [True, False])
@pytest.mark.parametrize(("before", "after"), [("Cy Young", "Bill Jones"), ("Bill Jones", "Cy Young")])
def test_reviews_hold_when_bill_jones_hides_or_reveals_a_name(march_with, written_hidden, before, after):
    march_with(["Ana Ruiz", before], written_hidden, accept=lambda found: not found.approver, gate="ask_bill")
    later = [(found, it) for found, it in march_with(["Ana Ruiz", after], True, gate="ask_bill") if not found.approver]
    assert {it.state for _, it in later} == {"accepted"}
    about = " ".join(f"{found.gate} {found.subject} {it.entries}" for found, it in later)
    assert ("ask_bill" in about, "bill-runs" in about) == (after != "Bill Jones", False)


def test_hiring_bill_jones_changes_no_id_at_pay_bill(march_with):
    before, after = (
        {found.id for found, _ in march_with(["Ana Ruiz", name], True) if found.gate == "pay_bill"}
        for name in ("Cy Young", "Bill Jones")
    )
    assert before == after != set()


@pytest.mark.parametrize("hidden", [False, True])
def test_lin_an_keeps_her_review_and_li_nan_does_not_get_it(march_with, hidden):
    def of_people(*names, **options):
        return [(it.id, review.state) for it, review in march_with(names, **options) if it.kind == "rubber_stamping"]

    [(alone, _)] = of_people("Lin An", hidden=False, accept=lambda found: found.approver)
    assert alone == Identity("rubber_stamping", person="Lin An").id
    both = dict(of_people("Lin An", "Li Nan", hidden=hidden))
    assert sorted(both.values()) == ["accepted", "open"]
    assert of_people("Li Nan", hidden=False) == [(alone, "open")]


def test_a_review_follows_a_respelled_name_unless_that_is_now_someone_else():
    earlier = [entry("accept", finding("overload", approver="anaruiz"))]
    respelled = finding("overload", approver="Ana Ruiz")
    assert state(earlier, respelled).state == "accepted"
    assert state(earlier, replace(respelled, namesakes=("anaruiz",))).state == "open"
