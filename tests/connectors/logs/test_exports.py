"""Whole exports, as people bring them, give the figures of the events they were written from."""

import json
from pathlib import Path

import pytest

EXPORTS = sorted(path.parent for path in (Path(__file__).parents[2] / "fixtures/logs").glob("*/expected.json"))


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda folder: folder.name)
def test_export_gives_its_figures(folder, oversight, monkeypatch):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    monkeypatch.chdir(folder)

    result = oversight("check", *expected["args"], "--period", "all", "--format", "json")

    assert all(word in result.stderr for word in expected.get("stderr_mentions", []))
    assert result.exit_code in ([expected["exit"]] if "exit" in expected else [0, 1])
    if "summary" in expected:
        (period,) = json.loads(result.stdout)["periods"]
        assert {name: period["summary"][name] for name in expected["summary"]} == pytest.approx(
            expected["summary"], abs=0.001
        )
        kinds = {finding["kind"] for finding in period["findings"]}
        assert kinds >= set(expected.get("present_findings", []))
        assert kinds.isdisjoint(expected.get("absent_findings", []))
