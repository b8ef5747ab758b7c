"""A finding from its first month to its fix, on simulated records."""

from dataclasses import replace
from datetime import date
from functools import cache
from io import BytesIO
from random import Random

import polars as pl
import pytest
from openpyxl import load_workbook

from oversight_health.analytics.causes import KINDS
from oversight_health.analytics.findings import Identity
from oversight_health.analytics.fixes.fix_outcomes import fix_outcome
from oversight_health.analytics.fixes.levels import Level
from oversight_health.analytics.periods import Period
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.source_settings import Limits
from oversight_health.evidence.alerts.news import news_since
from oversight_health.evidence.pack.outputs import pack_bytes, workbook_bytes
from oversight_health.evidence.pack.reviewed_findings import sign_off_summary
from oversight_health.evidence.pack.verifying import verify_pack
from oversight_health.evidence.privacy.pseudonyms import KEY_VARIABLE
from oversight_health.evidence.reviews.keeping import add_review, figures_of, review_of, sign_off_of
from oversight_health.evidence.reviews.milestones import note_thresholds, noted_thresholds, threshold_changes
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.reviews.reviewer_names import KnownNames
from oversight_health.watching import situation_at
from oversight_health.workspace import Workspace
from tests.support.follow_up import TOO_FAST, month_of, write_months
from tests.support.records import at

pytestmark = pytest.mark.usefixtures("slow")

OWN_APPROVAL = Identity("self_approval", "refund", "Ana Ruiz").id
APRIL_FIRST, AUGUST = "2026-04-01T08:00", "2026-08-01T08:00"


class Office:
    """A folder with a log, in which entries can be written on any day."""

    def __init__(self, folder, *months, settings="", pseudonymise=False):
        write_months(folder, *months, settings=settings)
        self.workspace = Workspace.open(config=folder / "oversight.toml", pseudonymise=pseudonymise)
        self.snapshot, self.history = self.workspace.read(), self.workspace.settings.history
        # Entries change no figure, so each period is assessed once for each day.
        self._assess = cache(lambda period, on: self.workspace.assess(self.snapshot, period, as_of=at(on)))

    def book(self, period="2026-03", on=AUGUST):
        return self.workspace.casebook(self.snapshot, self._assess(period, on))

    def pen(self, name="Dana Weiss", on=APRIL_FIRST, period="2026-03"):
        return replace(self.workspace.pen(self.snapshot, self.book(period, on), Reviewer(name=name)), at=at(on))

    def write(self, finding, action, note="Agreed.", on=APRIL_FIRST, period="2026-03", **terms):
        pen = self.pen(on=on, period=period)
        it = pen.casebook.find(finding)
        add_review(self.history, pen.entry(it.finding, action, note, period=it.period, **terms))

    def state(self, finding, period="2026-03", on=AUGUST):
        return self.book(period, on).find(finding).review

    def carried(self, period, on=AUGUST):
        return {it.finding.id: it.review.mark.text for it in self.book(period, on).carried}

    def alerts(self, on):
        return situation_at(self.workspace, at(on), lambda _: None)


NAMES = KnownNames(
    {name: name for name in ("Ana Ruiz", "Jörg Müller", "b.okafor@example.com", "Lin An", "Sam Lee", "李 娜", "u1")},
    {"Ana Ruiz": ["AR7", "ana.perez@example.com"], "Sam Lee": [], "Sam": []},
)


@pytest.mark.parametrize(
    ("typed", "person"),
    [
        *((name, "Ana Ruiz") for name in (" ANA  ruiz", "anaruiz", "ar7", "Ána Ruíz", "Ruiz, Ana", "A. Ruiz", "Ana")),
        *((name, "Ana Ruiz") for name in ("ana.ruiz+x@other.org", "aruiz2@example.com", "CORP\\aruiz", "Ana Perez")),
        *((name, "Ana Ruiz") for name in ("Ana M. Ruiz", "Anna Ruiz", "An\u200ba Ruiz", "Lead <ana_ruiz@example.com>")),
        *((name, "Jörg Müller") for name in ("joerg.mueller@example.de", "Jorg Muller", "Dr. Jörg Müller")),
        ("Ben Okafor", "b.okafor@example.com"),
        ("李娜", "李 娜"),
        *((name, None) for name in ("Dana Ruiz", "Ana Lopez", "Li Nan", "Carl Okafor", "u11", "Sam", "A", "@", "Dana")),
    ],
)
def test_a_reviewer_is_recognised_however_they_write_their_name(typed, person):
    found = NAMES.recognise(Reviewer(name=typed))
    assert [*found.known_as, *found.resembles] == ([person] if person else [])


@pytest.mark.parametrize("hidden", [False, True])
def test_nobody_reviews_a_finding_about_themselves(tmp_path, monkeypatch, hidden):
    monkeypatch.setenv(KEY_VARIABLE, "a-long-random-secret")
    march = month_of(3, fast=1, people=["Ana Ruiz"] * 9 + ["Ben Okafor"], own=1).with_columns(
        planted=pl.col("request_id") == "3-5"
    )
    office = Office(tmp_path, march, settings='aliases = { "Ana Ruiz" = ["ar7"] }', pseudonymise=hidden)
    shown = office.workspace.pseudonyms.person("Ana Ruiz") if hidden else "Ana Ruiz"

    def refused(name):
        pen, kinds = office.pen(name), set()
        for finding in pen.casebook.verdict.findings:
            try:
                pen.entry(finding, "explain", "Fine.")
            except SettingsError:
                kinds.add(finding.kind)
        return kinds

    hers = refused("AR7")
    assert hers >= {"self_approval", "planted_approved", "concentration", "too_fast", "rubber_stamping"}
    assert "missing_evidence" not in hers
    assert refused("a.ruiz@example.com") == refused(shown) == hers
    assert refused("Dana Weiss") == set()
    with pytest.raises(SettingsError, match="That is a pseudonym"):
        office.pen("person-0123456789")


def test_what_an_earlier_release_let_through_is_cut_short_and_said(tmp_path):
    office = Office(tmp_path, month_of(3, fast=0.55, own=1))
    book, march, now = office.book(), Period.parse("2026-03"), at(APRIL_FIRST)
    ana, dana = Reviewer(name="ana.ruiz@example.com"), Reviewer(name="Dana")
    for finding, who in ((OWN_APPROVAL, ana), (TOO_FAST, dana)):
        add_review(
            office.history, review_of(book.find(finding).finding, march, "accept", who, now, "Ok.", date(2099, 1, 1))
        )
    add_review(office.history, sign_off_of(march, figures_of(book.verdict), ana, now))

    own = office.state(OWN_APPROVAL)
    assert (own.state, own.sentence.endswith("That does not count, as the finding is about them.")) == ("open", True)
    assert "Accepted until 1 April 2027 by Dana" in office.state(TOO_FAST).sentence
    assert [office.state(TOO_FAST, on=f"2027-04-0{day}T09:00").state for day in (1, 2)] == ["accepted", "reopened"]
    report = office.workspace.report(office.snapshot, "2026-03")
    assert "The signer is named in" in office.book().sign_off.sentence
    assert "The signer is named in" in sign_off_summary(report)
    assert "March 2026: The signer is named in" in sign_off_summary(
        Office(tmp_path, month_of(2), month_of(3, fast=0.55, own=1)).workspace.report(
            Workspace.open(config=tmp_path / "oversight.toml").read(), "2026-Q1"
        )
    )


def test_an_acceptance_lasts_no_longer_than_the_settings_say(tmp_path):
    office = Office(tmp_path, month_of(3, fast=0.55), settings="acceptance_days = 30")
    with pytest.raises(SettingsError, match=r"at most 30 days .* Give 1 May 2026 or an earlier day"):
        office.write(TOO_FAST, "accept", until=date(2026, 5, 2))
    office.write(TOO_FAST, "accept", until=date(2026, 5, 1))
    assert office.state(TOO_FAST, on="2026-05-01T20:00").state == "accepted"


@pytest.mark.parametrize(
    ("april", "state", "said"),
    [
        (
            month_of(4, fast=1),
            "failed",
            "Approved too fast to read: 72 of 131 (55%) before, and 132 of 132 (100%) since.",
        ),
        (month_of(4), "held", "The fix held: the figure is now under the threshold of 20%."),
        (
            month_of(4, count=12),
            "fixed",
            "too early to tell: that takes 30 records that could show it, and there are 12",
        ),
        (month_of(4, fast=0.23), "fixed", "could still be on either side of the threshold"),
        (month_of(4, fast=0.18), "held", "it was not found in April 2026"),
        (month_of(4).with_columns(opened_at=None), "fixed", "before, and none to count since"),
    ],
)
def test_a_fix_is_tested_on_the_decisions_after_it(tmp_path, april, state, said):
    office = Office(tmp_path, month_of(3, fast=0.55), april.cast(month_of(3).schema))
    office.write(TOO_FAST, "fix")
    for period in ("2026-03", "2026-04"):
        review = office.state(TOO_FAST, period)
        assert (review.state, said in review.sentence) == (state, True)


def test_a_fix_that_held_for_months_fails_when_the_finding_is_back(tmp_path):
    office = Office(tmp_path, month_of(3, fast=0.55), *map(month_of, (4, 5, 6)), month_of(7, fast=0.5))
    office.write(TOO_FAST, "fix", on="2026-04-20T09:00", fixed_on=date(2026, 3, 31))
    assert office.state(TOO_FAST, on="2026-07-01T00:00").outcome.after == Level(0, 396)
    assert "The fix failed: it was found again in July 2026." in office.state(TOO_FAST).sentence
    assert "Fix failed: Approved within seconds" in [it.concern.title for it in office.alerts(AUGUST).raised]


@pytest.mark.parametrize(
    ("april", "state"),
    [(month_of(4), "held"), (month_of(4, own=1), "failed"), (month_of(4).with_columns(requester=None), "fixed")],
)
def test_a_controls_fix_holds_only_on_records_that_could_be_checked(tmp_path, april, state):
    office = Office(tmp_path, month_of(3, own=1), april.cast(month_of(3).schema))
    office.write(OWN_APPROVAL, "fix")
    assert office.state(OWN_APPROVAL).state == state


@pytest.mark.parametrize(("april", "state"), [(0.6, "accepted"), (1, "reopened")])
def test_an_acceptance_reopens_when_its_figure_clearly_worsens(tmp_path, april, state):
    # Refusals keep the finding a watch in both months.
    later = month_of(4, fast=april).with_columns(
        outcome=pl.when(pl.int_range(pl.len()) % 12 == 0).then(pl.lit("rejected")).otherwise("outcome")
    )
    office = Office(tmp_path, month_of(3, fast=0.55), later)
    office.write(TOO_FAST, "accept", until=date(2026, 12, 1))
    office.write(TOO_FAST, "explain", "Ben starts in May.", on="2026-04-02T08:00")
    assert office.state(TOO_FAST).lines[1].endswith("“Ben starts in May.”")
    found = office.book("2026-04").find(TOO_FAST)
    assert (found.finding.severity, found.review.state) == ("watch", state)
    assert ("72 of 131 (55%) when accepted, and now 121 of 132 (91.7%)" in found.review.sentence) == (april == 1)


def test_every_kind_can_be_followed_and_none_holds_on_evidence_that_is_missing(tmp_path):
    assessment = Office(tmp_path, month_of(3), month_of(4)).book("2026-04").assessment
    march = Period.parse("2026-03")
    results = {
        kind: fix_outcome(Identity(kind, "refund"), march, at(APRIL_FIRST), assessment).result
        for kind in (*KINDS, "unheard_of")
    }
    unseen = ("ungated_action", "ran_twice", "gate_gone", "bad_approval", "not_entitled", "rule_gone_bad", "unheard_of")
    assert {results[kind] for kind in unseen} == {"too_early"}
    assert {results[kind] for kind in ("self_approval", "too_fast", "concentration")} == {"held"}


@pytest.mark.parametrize(
    ("kind", "april", "result"),
    [
        ("ask_when", month_of(4, count=52), "held"),
        ("ask_when", month_of(4), "failed"),
        ("batch", month_of(4).with_columns(batch_id=(pl.int_range(pl.len()) % 26).cast(pl.String)), "held"),
        ("batch", month_of(4), "failed"),
    ],
)
def test_an_advised_change_holds_when_people_are_asked_less(tmp_path, kind, april, result):
    assessment = Office(tmp_path, pl.concat([month_of(3), april], how="diagonal")).book("2026-04").assessment
    assert fix_outcome(Identity(kind, "refund"), Period.parse("2026-03"), at(APRIL_FIRST), assessment).result == result


def test_chance_alone_seldom_reopens_an_acceptance():
    random = Random(1)

    def month(rate):
        return Level(sum(random.random() < rate for _ in range(100)), 100)

    assert sum(month(rate).is_clearly_over(month(rate)) for rate in (0.3, 0.55, 0.97) * 60) <= 4
    assert all(month(0.9).is_clearly_over(month(0.55)) for _ in range(30))


def test_open_findings_carry_forward_until_someone_ends_them(tmp_path):
    office = Office(tmp_path, month_of(3, fast=0.35, own=1), month_of(4), month_of(5))
    assert office.carried("2026-05") == {OWN_APPROVAL: "Not reviewed"}
    office.write(OWN_APPROVAL, "explain", period="2026-05")
    office.write(TOO_FAST, "assign", owner="Omar", due=date(2026, 6, 15))
    office.write(TOO_FAST, "explain", "Under way.")
    assert office.carried("2026-05", on="2026-06-15T20:00") == {TOO_FAST: "Assigned"}
    assert office.carried("2026-05") == {TOO_FAST: "Overdue"}
    assert office.carried("2026-02") == {}

    [overdue] = [it for it in office.alerts(AUGUST).raised if it.concern.kind == "overdue"]
    assert (overdue.reason, overdue.next_step) == ("It was due on 15 June 2026, and is still open.", "Ask Omar.")
    told = {overdue.concern.id: overdue.concern}

    def news():
        notices = news_since(told, office.alerts(AUGUST), "alert").notices
        return [it.change for it in notices if it.raised.concern.kind == "overdue"]

    assert news() == []
    office.write(TOO_FAST, "close", on=AUGUST, period="2026-05")
    assert (office.carried("2026-05"), office.state(TOO_FAST).state, news()) == ({}, "closed", ["dropped"])


def test_a_failed_fix_is_its_owners_again(tmp_path):
    office = Office(tmp_path, month_of(3, fast=0.55), month_of(5, fast=0.55))
    office.write(TOO_FAST, "assign", owner="Omar", due=date(2026, 4, 10))
    office.write(TOO_FAST, "fix", on="2026-04-09T08:00")
    states = [office.state(TOO_FAST, on=on) for on in ("2026-04-30T08:00", AUGUST)]
    assert [(it.state, it.is_overdue) for it in states] == [("fixed", False), ("failed", True)]


def test_anything_with_an_identity_can_be_followed(tmp_path):
    office, identity = Office(tmp_path, month_of(3), month_of(4)), Identity("new_rota", "refund")
    add_review(office.history, office.pen().follow(identity, "Start the rota", owner="Omar", due=date(2026, 4, 10)))
    assert office.carried("2026-03") == office.carried("2026-04") == {identity.id: "Overdue"}


def test_a_pack_shows_what_is_carried_and_verifies_without_other_months_names(tmp_path):
    others = ("Ben Okafor", "Cai Wen")
    office = Office(tmp_path, month_of(3, own=1), month_of(4, 0.55, people=others), month_of(5, 1, people=others))
    office.write(OWN_APPROVAL, "assign", "Ana Ruiz was alone.", owner="Omar", due=date(2026, 4, 10))
    office.write(TOO_FAST, "fix", on="2026-05-01T08:00", period="2026-04")
    for name in ("Dana Weiss", "Cai Wen"):
        add_review(office.history, office.pen(name, "2026-05-01T09:00", "2026-04").sign_off())
    report = office.workspace.report(office.snapshot, "2026-04", at(AUGUST))
    sheets = load_workbook(BytesIO(workbook_bytes(report)))
    text = " ".join(str(cell) for sheet in sheets for row in sheet.values for cell in row)
    for expected in ("Overdue", "Assigned to Omar", "132 of 132 (100%) since", "Superseded: Signed off by Dana"):
        assert expected in text
    assert "Ana" not in text + report.inputs.model_dump_json()
    (tmp_path / "pack.zip").write_bytes(pack_bytes(report))
    checks = verify_pack(tmp_path / "pack.zip", None, Limits(), office.workspace.settings.report)
    assert [check.subject for check in checks if check.result != "passed"] == ["Signature"]


def test_a_change_of_threshold_is_noted_once_and_for_the_gates_it_reaches(tmp_path):
    def policy(settings):
        return Office(tmp_path, month_of(3, count=3), settings=settings).workspace.settings.policy

    history, own = str(tmp_path / "history.sqlite"), "gates.refund.fast_share = 0.4\n"
    for settings in ("", "", own, own):
        note_thresholds(history, policy(settings))
    noted, now = noted_thresholds(history), policy(f"{own}thresholds.fast_share = 0.3")
    assert len(noted) == 2
    assert [[it.sentence for it in threshold_changes(noted, now, gate)] for gate in ("refund", None)] == [
        ["The threshold “Too fast to read” went from 20% to 40%."],
        ["The threshold “Too fast to read” went from 20% to 30%."],
    ]
