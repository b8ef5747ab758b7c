from importlib.resources import files

import polars as pl
import pytest

from oversight_health.analytics.findings import Identity
from oversight_health.evidence.reviews.keeping import load_reviews
from tests.support.dashboard import Tab, log_rows

ONE_PERSON = Identity("concentration", "refund", None).id


@pytest.fixture
def log(tmp_path):
    log_rows(approvers=["Ana"], gates=["refund"]).write_csv(tmp_path / "log.csv")
    return "log.csv"


def test_a_finding_is_accepted_only_with_a_name_and_a_reason(log, tmp_path):
    tab = Tab.on(log, user="forged@example.com").open(review=ONE_PERSON)
    tab.set("radio", "What do you want to do?", "accept").run()
    assert "needs the reviewer's name" in tab.press("Save review").text
    next(box for box in tab.app.text_input if box.key.startswith("review") and box.label == "Your name").set_value(
        "Dana"
    )
    assert "write a note that gives the reason" in tab.press("Save review").text
    assert not (tmp_path / "oversight-history.sqlite").exists()

    tab.set("text_area", "Note", "Ben starts in May.").press("Save review")
    assert "by Dana (name not verified)" in Tab.on(log).text
    assert "“Ben starts in May.”" in Tab.on(log).text


def test_a_shared_sign_off_is_in_the_proxys_name_and_shows_when_the_figures_move(log, tmp_path):
    tab = Tab.on(log, user="zoë@example.com".encode().decode("latin-1"), user_header="X-Forwarded-User")
    assert "Signed off by zoë@example.com on" in tab.press("Sign off March 2026").text
    (entry,) = load_reviews(str(tmp_path / "oversight-history.sqlite"))
    assert (entry.reviewer.verified, entry.figures.decisions) == (True, 240)

    pl.read_csv(log).head(200).write_csv(log)
    assert "The number of decisions was 240 and is now 200." in tab.press("Refresh").text


def test_a_sign_off_of_the_sample_is_only_practice(sample, tmp_path):
    before = sorted(file.name for file in files("oversight_health.sample_data").iterdir())
    tab = Tab(sample).set("text_input", "Your name", "Dana").press("Sign off June 2026")
    assert "Nothing was signed" in tab.text
    tab.app.checkbox[0].check()
    assert "Signed off by Dana" in tab.press("Sign off June 2026").text
    assert "has not been signed off" in Tab(sample).text
    assert sorted(file.name for file in files("oversight_health.sample_data").iterdir()) == before
    assert not list(tmp_path.iterdir())
