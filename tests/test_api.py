import json

import polars as pl
import pytest

import oversight_health
from oversight_health import OversightError, assess, read
from tests.support.records import at, records_of
from tests.support.teams import month_of


def test_only_four_names_are_public():
    assert dir(oversight_health) == ["OversightError", "Recorder", "assess", "read"]
    assert all(callable(getattr(oversight_health, name)) for name in dir(oversight_health))


def test_the_functions_give_what_the_command_gives(oversight, tmp_path):
    records_of(month_of("2026-04", review=2, pushback=0)).write_csv(tmp_path / "log.csv")
    printed = json.loads(oversight("check", "log.csv", "--as-of", "2026-06-01", "--format", "json").stdout)
    assert assess(read(tmp_path / "log.csv"), as_of="2026-06-01").to_dict()["periods"] == printed["periods"]


def test_read_warns_of_what_it_did_not_understand(tmp_path):
    (tmp_path / "log.csv").write_text(
        "outcome,decided_at\napproved,2026-03-02T09:00:01Z\nparked,2026-03-02T09:10:01Z\n"
    )
    with pytest.warns(UserWarning, match="parked"):
        assert read(tmp_path / "log.csv")["outcome"].to_list() == ["approved", "unknown"]


def test_assess_takes_a_frame_with_only_an_outcome_and_a_time():
    frame = pl.DataFrame({"outcome": ["approved", "rejected"], "decided_at": [at("2026-03-02"), at("2026-03-03")]})
    assert assess(frame, period="2026-03").to_dict()["periods"][0]["summary"]["approval_rate"] == 0.5


@pytest.mark.parametrize(
    "columns", [{"outcome": ["fine"], "decided_at": [at("2026-03-02")]}, {"outcome": ["approved"]}]
)
def test_a_frame_that_is_not_records_raises_the_base_error(columns):
    with pytest.raises(OversightError, match="frame"):
        assess(pl.DataFrame(columns))
