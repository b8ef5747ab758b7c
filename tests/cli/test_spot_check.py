import csv
import json
import random
from collections import Counter
from pathlib import Path

import pytest
from openpyxl import load_workbook

from oversight_health.evidence.spot_checks.check_entries import load_checks
from tests.support.reports import members_of, pages_of, resealed, sheets_of, write_log, zip_of
from tests.support.second_reviews import MONTH, agrees, doubts_quinn, filled, record_of, sheet_rows, team, workplace

SHEET = Path("sheet.csv")


@pytest.fixture
def records(oversight, tmp_path):
    records = workplace(tmp_path, team())
    assert draw(oversight).exit_code == 0
    return records


def draw(oversight, *options, output=SHEET):
    return oversight("spot-check", "draw", "--output", output, *options)


def hand_in(oversight, rows, reviewer="Dana Weiss"):
    return oversight("spot-check", "import", write_log(Path("done.csv"), rows), "--reviewer", reviewer)


def with_reasons(rows, earlier):
    said = {row["item"]: row["verdict"] for row in earlier}
    return [row if row["verdict"] == said[row["item"]] else row | {"note": "Wrong row."} for row in rows]


def period(oversight, *options):
    return json.loads(oversight("check", "--format", "json", *options).stdout)["periods"][0]


def quinn(checked):
    return next(person for person in checked["approvers"] if person["approver"] == "Quinn Ash")


def test_the_sheet_is_blind_and_holds_the_three_parts(oversight, records):
    rows = sheet_rows(SHEET)
    drawn = [records[record_of(row["parameters"])] for row in rows]
    assert list(rows[0]) == ["item", "gate", "shown", "parameters", "verdict", "note"]
    assert Counter(record["outcome"] for record in drawn) == {"approved": 90, "rejected": 18}
    assert sum(record["approver"] == "Quinn Ash" and record["outcome"] == "approved" for record in drawn) > 30
    assert "Quinn" not in SHEET.read_text()
    assert {record["outcome"] for record in drawn[:54]} == {record["outcome"] for record in drawn[54:]}
    assert period(oversight)["spot_check"] is None


def test_drawing_again_never_exchanges_the_sample(oversight, records):
    def items(*options):
        assert draw(oversight, *options, output="again.csv").exit_code == 0
        return {row["item"] for row in sheet_rows(Path("again.csv"))}

    first = {row["item"] for row in sheet_rows(SHEET)}
    assert items() == items("--size", 5, "--per-person", 0) == first
    assert items("--period", "2026-03-01..2026-03-30") == first
    assert items("--size", 100) > first


@pytest.mark.parametrize(
    ("reviewer", "status", "rule"),
    [(agrees, "clear", "second_review_agrees"), (doubts_quinn, "alert", "second_review_objects")],
)
def test_reviews_settle_a_watch(oversight, records, reviewer, status, rule):
    assert quinn(period(oversight))["status"] == "watch"
    hand_in(oversight, filled(SHEET, records, reviewer))
    for label in (MONTH, "2026-Q1"):
        checked = period(oversight, "--period", label)
        assert (quinn(checked)["status"], quinn(checked)["rule"]) == (status, rule)
        assert any(reason.startswith("A second reviewer") for reason in quinn(checked)["reasons"])
        kinds = {(it["kind"], it["severity"]) for it in checked["findings"]}
        found = kinds & {("rubber_stamping", "alert"), ("rubber_stamping", "watch"), ("bad_approval", "watch")}
        assert found == ({("rubber_stamping", "alert"), ("bad_approval", "watch")} if status == "alert" else set())


def test_a_reviewer_who_passes_everything_changes_nothing_and_another_can_take_over(oversight, records):
    before = period(oversight)
    assert "set aside" in hand_in(oversight, filled(SHEET, records, lambda _: "approve"), "Lee Idle").stdout
    after = period(oversight)
    assert (after["spot_check"]["status"], after["spot_check"]["value"]) == ("unreliable", None)
    assert after | {"spot_check": None} == before
    hand_in(oversight, filled(SHEET, records, doubts_quinn))
    assert period(oversight)["spot_check"]["status"] == "measured"


def test_a_sheet_comes_back_half_filled_re_sorted_twice_and_corrected(oversight, records):
    rows = filled(SHEET, records, doubts_quinn)
    random.Random(1).shuffle(rows)
    half = [row | {"verdict": ""} if number % 2 else row for number, row in enumerate(rows)]
    assert "of the 90 drawn" in hand_in(oversight, half).stdout
    assert "Kept 54 verdicts; 54 already kept." in hand_in(oversight, rows, "dana  weiss").stdout
    whole = period(oversight)["spot_check"]
    assert "Kept 0 verdicts" in hand_in(oversight, half).stdout
    assert period(oversight)["spot_check"] == whole
    hand_in(oversight, filled(SHEET, records), "Eli Lenient")
    assert period(oversight)["spot_check"] == whole
    corrected = with_reasons(filled(SHEET, records), rows)
    assert f"{whole['objected']} of them in place of earlier ones" in hand_in(oversight, corrected).stdout
    assert period(oversight)["spot_check"]["value"] == 0


@pytest.mark.parametrize("name", ["quinn ash", "quinn.ash@example.com", "Ash, Quinn"])
def test_nobody_reviews_their_own_decisions(oversight, records, name):
    assert "nobody reviews their own" in hand_in(oversight, filled(SHEET, records), name).stdout
    assert quinn(period(oversight))["status"] == "watch"
    draw(oversight, "--reviewer", name, output="theirs.csv")
    theirs = {records[record_of(row["parameters"])]["approver"] for row in sheet_rows(Path("theirs.csv"))}
    assert theirs == {"Ben Okafor", "Cy Lund"}


def test_an_alias_added_later_takes_back_a_review_of_ones_own(oversight, records, tmp_path):
    hand_in(oversight, filled(SHEET, records), "The Auditor")
    assert quinn(period(oversight))["status"] == "clear"
    workplace(tmp_path, team(), 'aliases = { "Quinn Ash" = ["The Auditor"] }')
    assert quinn(period(oversight))["status"] == "watch"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [*rows[1:], rows[0] | {"verdict": "maybe so"}], 'the verdict "maybe so"'),
        (lambda rows: [*rows, rows[0] | {"verdict": "edit"}], "twice, with different verdicts"),
        (lambda rows: [*rows, rows[0] | {"item": "BCD"}], '"BCD" is not an item'),
        (lambda rows: [row | {"verdict": ""} for row in rows], "has no verdict"),
        (lambda rows: [{"name": "x", "answer": "y"}], "no columns headed item and verdict"),
        (
            lambda rows: [row | {"item": other["item"]} for row, other in zip(rows, rows[::-1], strict=True)],
            "beside another item's request",
        ),
    ],
)
def test_a_sheet_in_doubt_is_refused_whole(oversight, records, change, message):
    result = hand_in(oversight, change(filled(SHEET, records)))
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert period(oversight)["spot_check"] is None


def test_a_workbook_keeps_formulas_as_text_and_comes_back(oversight, tmp_path):
    records = workplace(tmp_path, [row | {"shown": f"=1+1 for {row['approver']}, café"} for row in team()])
    draw(oversight, output="sheet.xlsx")
    book = load_workbook("sheet.xlsx")
    for _, _, shown, parameters, verdict, _ in book.active.iter_rows(min_row=2):
        assert (shown.value, shown.data_type) == ("=1+1 for [name], café", "s")
        verdict.value = agrees(records[record_of(parameters.value)]).upper()
    book.save("sheet.xlsx")
    assert "already has verdicts" in draw(oversight, output="sheet.xlsx").stderr
    assert "Kept 108 verdicts." in oversight("spot-check", "import", "sheet.xlsx", "--reviewer", "Dana").stdout
    assert b"caf" not in Path("oversight-history.sqlite").read_bytes()


def test_without_request_text_it_says_that_it_cannot_be_done(oversight, tmp_path):
    workplace(tmp_path, [row | {"parameters": None} for row in team()])
    result = draw(oversight)
    assert (result.exit_code, "no request text was kept" in result.stderr) == (2, True)
    assert not SHEET.exists()
    assert not Path("oversight-history.sqlite").exists()


def test_the_plan_says_how_many_reviews_a_precision_takes(oversight, tmp_path):
    workplace(tmp_path, team())
    assert "within 5 percentage points, draw 138." in oversight("spot-check", "plan", "--within", 5).stdout


@pytest.mark.parametrize("options", [(), ("--pseudonymise",)])
def test_the_pack_gives_the_answer_and_recomputes_it(oversight, tmp_path, monkeypatch, options):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "a-long-random-secret")
    records = workplace(tmp_path, [*team("2026-02"), *team()])
    for month, name in (("2026-02", "Earl Earlier"), (MONTH, "Dana Weiss")):
        draw(oversight, "--period", month)
        hand_in(oversight, [row | {"note": f"Said in {month}"} for row in filled(SHEET, records, doubts_quinn)], name)
    oversight("report", "--output", "pack.zip", *options)
    members = members_of(Path("pack.zip").read_bytes())
    check = json.loads(members["assessment.json"])["periods"][0]["spot_check"]
    assert check == period(oversight)["spot_check"]
    assert f"would not have given {check['value']:.0%} of the approvals" in pages_of(members["report.pdf"])[0]
    sample = sheets_of(members["workbook.xlsx"])["Sample for re-review"]
    assert sum(row["Would you approve it?"] == "reject" for row in sample) == check["objected"]
    inputs = members["inputs.json"].decode()
    shown = [words in inputs for words in ("Dana", "Said in 2026-03", "Earl E", "Said in 2026-02")]
    assert shown == [not options, not options, False, False]
    assert oversight("verify", "pack.zip").exit_code == 0
    forged = members | {"inputs.json": inputs.replace('"reject"', '"approve"').encode()}
    Path("forged.zip").write_bytes(zip_of(resealed(forged)))
    assert oversight("verify", "forged.zip").exit_code == 1


def test_an_earlier_moment_does_not_know_of_later_reviews(oversight, records):
    hand_in(oversight, filled(SHEET, records))
    assert period(oversight, "--as-of", "2026-04-02")["spot_check"] is None


@pytest.mark.parametrize(("separator", "line_end", "encoding"), [(";", "\r\n", "cp1252"), ("\t", "\r", "utf-16")])
def test_a_sheet_comes_back_as_excel_saves_it(oversight, records, separator, line_end, encoding):
    rows = [row | {"note": "Zoë,\nplease look"} for row in filled(SHEET, records)]
    with Path("saved.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=csv.QUOTE_ALL)
        writer.writerows([["Review of March"], [], map(str.title, rows[0]), *(row.values() for row in rows)])
    assert "Kept 108 verdicts." in oversight("spot-check", "import", "saved.csv", "--reviewer", "Dana").stdout
    assert {it.note for it in load_checks("oversight-history.sqlite").opinions[0].items} == {"Zoë,\nplease look"}


def test_where_only_teams_are_shown_nobody_is_singled_out(oversight, tmp_path):
    records = workplace(tmp_path, team(), 'people = "teams"\nminimum_group = 2')
    assert draw(oversight, "--per-person", 5).exit_code == draw(oversight, "--period", "2026-W11").exit_code == 2
    draw(oversight)
    hand_in(oversight, filled(SHEET, records, doubts_quinn))
    checked = period(oversight)
    assert (checked["spot_check"]["reviewed"], "Quinn" in json.dumps(checked)) == (60, False)
    oversight("report", "--output", "pack.zip")
    members = members_of(Path("pack.zip").read_bytes())
    assert "A second reviewer would not have given" in pages_of(members["report.pdf"])[0]
    assert "Quinn" not in str(sheets_of(members["workbook.xlsx"]))
    assert oversight("verify", "pack.zip").exit_code == 0


def test_a_sheet_that_went_in_under_the_wrong_name_can_be_taken_back(oversight, records):
    rows = filled(SHEET, records)
    hand_in(oversight, rows)
    assert quinn(period(oversight))["status"] == "clear"
    hand_in(oversight, [row | {"verdict": "unsure", "note": "Not mine."} for row in rows])
    hand_in(oversight, rows, "Quinn Ash")
    assert quinn(period(oversight))["status"] == "watch"


def test_no_planted_request_is_drawn(oversight, tmp_path):
    records = workplace(tmp_path, [row | {"planted": place % 2 == 0} for place, row in enumerate(team())])
    draw(oversight, "--size", 1000)
    assert {records[record_of(row["parameters"])]["planted"] for row in sheet_rows(SHEET)} == {False}


def correct(oversight, rows, reviewer, wrong):
    return oversight(
        "spot-check", "import", write_log(Path("done.csv"), rows), "--reviewer", reviewer, "--instead-of", wrong
    )


def test_a_sheet_under_the_wrong_name_is_put_right(oversight, records):
    rows = filled(SHEET, records, doubts_quinn)
    assert "left out" in hand_in(oversight, rows, "Ben Okafor").stdout
    hand_in(oversight, filled(SHEET, records), "Eli Lenient")

    said = correct(oversight, rows, "Dana Weiss", "ben okafor").stdout

    assert "Kept 108 verdicts. The import under Ben Okafor no longer counts." in said
    standing = load_checks("oversight-history.sqlite").standing
    assert [by.reviewer.name for by in standing] == ["Dana Weiss", "Eli Lenient"]
    assert quinn(period(oversight))["status"] == "alert"
    assert "was not imported under" in correct(oversight, rows, "Dana Weiss", "Ben Okafor").stderr


def test_a_correction_cannot_buy_a_better_result(oversight, records):
    rows = filled(SHEET, records, doubts_quinn)
    hand_in(oversight, rows)
    before = load_checks("oversight-history.sqlite")
    assert "was not imported under" in correct(oversight, filled(SHEET, records), "Eli Lenient", "Dana Weiss").stderr
    assert "would no longer count" in correct(oversight, rows, "Quinn Ash", "Dana Weiss").stderr
    assert load_checks("oversight-history.sqlite") == before


@pytest.mark.parametrize("name", ["quinn ash", "quinn.ash@example.com"])
def test_an_erased_person_still_does_not_review_their_own(oversight, records, name):
    oversight("erase", "--person", "Quinn Ash", "--yes", "--note", "Asked")
    own = next(it for it in period(oversight)["findings"] if it["kind"] == "rubber_stamping")
    assert "about you" in oversight("review", "explain", own["id"], "--reviewer", name, "--note", "Fine").stderr
    assert "nobody reviews their own" in hand_in(oversight, filled(SHEET, records), name).stdout


@pytest.mark.parametrize("instead", ["approve", "unsure"])
def test_a_verdict_changed_after_the_result_needs_a_reason_shows_and_clears_nobody(oversight, records, instead):
    blind = filled(SHEET, records, doubts_quinn)
    hand_in(oversight, blind)
    before = period(oversight)["spot_check"]
    kinder = filled(SHEET, records, lambda it: agrees(it) if doubts_quinn(it) == agrees(it) else instead)
    assert "no longer blind" in hand_in(oversight, kinder).stderr

    said = hand_in(oversight, with_reasons(kinder, blind)).stdout

    count = before["objected"]
    sentence = f"{count} verdicts were changed after the result was shown, withdrawing {count} objections."
    assert sentence in said
    assert "Kept 0 verdicts" in hand_in(oversight, kinder).stdout
    after = period(oversight)
    assert [after["spot_check"][key] for key in ("objected", "corrected", "withdrawn")] == [0, count, count]
    assert quinn(after)["status"] == "watch"
    if instead == "approve":
        oversight("report", "--output", "pack.zip")
        members = members_of(Path("pack.zip").read_bytes())
        assert sentence in " ".join(pages_of(members["report.pdf"])[0].split())
        sample = sheets_of(members["workbook.xlsx"])["Sample for re-review"]
        assert [row["Reason"] for row in sample if row["blind_verdict"] == "reject"] == ["Wrong row."] * count
        assert oversight("verify", "pack.zip").exit_code == 0


def test_a_reviewer_who_was_set_aside_cannot_correct_their_way_back(oversight, records):
    idle = filled(SHEET, records, lambda _: "approve")
    hand_in(oversight, idle)
    assert "set aside" in hand_in(oversight, with_reasons(filled(SHEET, records), idle)).stdout


def test_a_stray_nul_leaves_the_accents_of_notes_alone(oversight, records):
    rows = [row | {"note": "Zoë\0 Núñez"} for row in filled(SHEET, records)]
    assert "Kept 108 verdicts." in hand_in(oversight, rows).stdout
    assert {it.note for it in load_checks("oversight-history.sqlite").opinions[0].items} == {"Zoë Núñez"}


def test_withdrawing_objections_to_colleagues_accuses_nobody(oversight, records):
    def doubts_all(record):
        return "reject" if int(record["record_id"].rpartition("-")[2]) % 3 == 0 else agrees(record)

    blind = filled(SHEET, records, doubts_all)
    hand_in(oversight, blind)
    assert quinn(period(oversight))["status"] == "watch"
    assert "were changed" in hand_in(oversight, with_reasons(filled(SHEET, records, doubts_quinn), blind)).stdout
    assert quinn(period(oversight))["status"] == "watch"
