"""In a browser, nothing typed into a review or a sign-off is lost or changed in silence."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from oversight_health.evidence.reviews.keeping import load_reviews
from tests.support.dashboard import serving
from tests.support.follow_up import month_of, write_months
from tests.support.pages import go, settled, visiting


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reviews")
    write_months(folder, month_of(3, fast=0.35, own=1), month_of(4, fast=0.35), month_of(5, fast=0.35), month_of(6))
    return folder


@pytest.fixture(scope="module")
def port(folder):
    with serving(folder) as port:
        yield port


def stored(folder, month):
    return [it for it in load_reviews(str(folder / "oversight-history.sqlite")) if it.period.label == month]


def start_review(page, title, action=None):
    item = page.locator("article, details.folded").filter(has_text=title).first
    item.evaluate("item => item.open = true")
    item.get_by_role("link", name="Review", exact=True).click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("button", name="Save review")).to_be_visible()
    settled(page)
    if action:
        dialog.get_by_text(action).click()
    return dialog


def save(dialog, **fields):
    for name, text in fields.items():
        dialog.get_by_role("textbox", name=name.replace("_", " ")).fill(text)
    dialog.get_by_role("button", name="Save review").click()


def test_an_acceptance_is_saved_with_the_date_typed_or_not_at_all(chromium, port, folder):
    with visiting(chromium, port, "?period=2026-05") as page:
        dialog = start_review(page, "within seconds", "Accept it for a time")
        refusals = {"2099-01-01": "at most 365 days", "1 May 1999": "today or later", "31 Feb 2027": "not a date"}
        for typed, refusal in refusals.items():
            save(dialog, Note="Until we hire.", Your_name="Dana Weiss", Accepted_until=typed)
            expect(dialog).to_contain_text(refusal)
        assert stored(folder, "2026-05") == []
        until = datetime.now(UTC).date() + timedelta(days=200)
        save(dialog, Accepted_until=str(until))
        settled(page, "“Until we hire.”")
        expect(dialog).to_have_count(0)
        assert {it.until for it in stored(folder, "2026-05")} == {until}

        save(start_review(page, "within seconds"), Note="Ben starts in May.")
        settled(page, "“Ben starts in May.”")
        expect(page.locator("details.folded").filter(has_text="Ben starts in May")).to_contain_text("Accepted until")


def test_back_keeps_a_half_written_note_and_never_reopens_the_dialog(chromium, port, folder):
    with visiting(chromium, port, "controls?period=2026-03") as page:
        go(page, "Overview")
        dialog = start_review(page, "its own requester")
        dialog.get_by_role("textbox", name="Note").press_sequentially("Half a thought")
        page.go_back()
        settled(page, "The checks below say")
        expect(dialog.get_by_role("textbox", name="Note")).to_have_value("Half a thought")

        save(dialog, Your_name="A. Ruiz")
        expect(dialog).to_contain_text("Nobody reviews a finding about themselves")
        save(dialog, Your_name="Dana Weiss")
        settled(page, "“Half a thought”")
        expect(dialog).to_have_count(0)
        for move, text in ((page.go_forward, "Each gate, month by month"), (page.go_back, "The checks below say")):
            move()
            settled(page, text)
            expect(dialog).to_have_count(0)


def test_two_people_sign_at_once_and_both_are_kept(chromium, port, folder):
    with visiting(chromium, port, "?period=2026-04") as first, visiting(chromium, port, "?period=2026-04") as second:
        for page, name in ((first, "Dana Weiss"), (second, "Omar Said")):
            page.get_by_role("textbox", name="Your name").fill(name)
            page.get_by_role("textbox", name="Remark").fill(f"Seen by {name}.")
            page.get_by_role("button", name="Sign off April 2026").click()
            settled(page, "Nothing was signed")
            page.get_by_text("Sign off with").click()
            settled(page)
        for page, name in ((first, "Dana Weiss"), (second, "Omar Said")):
            page.get_by_role("button", name="Sign off April 2026").click()
            settled(page, f"Signed off by {name}")
        expect(second.locator(".notice.watch").filter(has_text="Omar Said")).to_contain_text("unreviewed item")
        settled(second, "Superseded: Signed off by Dana Weiss")
        assert [it.note for it in stored(folder, "2026-04")] == ["Seen by Dana Weiss.", "Seen by Omar Said."]


def test_a_carried_finding_gets_an_owner_then_a_fix_that_trends_mark(chromium, port):
    with visiting(chromium, port, "?period=2026-05") as page:
        dialog = start_review(page, "within seconds", "Give it an owner")
        save(dialog, Owner="Omar Said", Your_name="Dana Weiss")
        settled(page, "Assigned to Omar Said")
    with visiting(chromium, port, "?period=2026-06") as page:
        line = page.locator(".carried > details").filter(has_text="refund · May 2026").first
        expect(line).to_contain_text("Omar Said, due")
        line.locator("summary").first.click()
        line.get_by_role("link", name="Review").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_text("Mark it fixed").click()
        save(dialog, Fixed_on="31 May 2026", Your_name="Dana Weiss")
        settled(page, "(35%) before, and 0 of 132 (0%) since")
        go(page, "Trends")
        settled(
            page, "31 May 2026: Marked fixed: Approved within seconds (refund) and Approved within seconds (all gates)"
        )
        expect(page.locator(".js-plotly-plot .annotation-text")).to_have_text(["1"] * 5)
