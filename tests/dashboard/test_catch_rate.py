from tests.support.dashboard import Tab, log_rows

PAGE = "spot-checks"


def test_the_catch_rate_is_said_and_charted_for_the_gate_chosen(slow):
    tab = Tab.on(sample=True).open(PAGE, period="2026-06", gate="issue_refund")
    assert "Approvers caught 4 of the 5 planted bad requests" in tab.text
    assert "Catch rate by month" in tab.text
    assert "Catch rate by month" not in tab.open(PAGE, period="2026-06", gate="change_price").text


def test_without_plants_it_says_so_and_how_to_start(slow, tmp_path):
    log_rows().write_csv(tmp_path / "log.csv")
    text = Tab.on(tmp_path / "log.csv").open(PAGE).text
    assert "No known-bad request was planted in this period." in text
    assert "takes 15 answered plants a month" in text
    assert "cannot run whatever is answered" in text
