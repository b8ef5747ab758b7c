from pathlib import Path

import polars as pl
from playwright.sync_api import expect

from tests.support.dashboard import log_rows, serving
from tests.support.history import bytes_of
from tests.support.pages import press, visiting


def test_the_sources_page_lists_erasures_and_clears_text_that_is_no_longer_wanted(oversight, chromium, tmp_path):
    log_rows(30).with_columns(comment=pl.lit("confidential")).write_csv("log.csv")
    Path("oversight.toml").write_text("sources = [{ location = 'log.csv' }]\n")
    oversight("sync")
    oversight("erase", "--person", "Cai", "--yes", "--reviewer", "Dana", "--note", "Request <b>14</b>")
    Path("oversight.toml").write_text("history_keeps_text = false\nsources = [{ location = 'log.csv' }]\n")
    with serving(tmp_path) as port, visiting(chromium, port, "sources") as page:
        expect(page.get_by_text("by Dana (name not verified). Request <b>14</b>")).to_be_visible()
        page.get_by_label("Your name").last.fill("Dana")
        press(page, "Clear the text", "The text is gone from the history")
        expect(page.get_by_text("from 20 records (all text) by Dana")).to_be_visible()
        expect(page.get_by_role("button", name="Clear the text")).to_have_count(0)
    assert b"confidential" not in bytes_of(str(tmp_path / "oversight-history.sqlite"))
