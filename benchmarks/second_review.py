"""How often the verdicts on people are wrong with and without a spot check, and whether its range holds the truth.

python benchmarks/second_review.py [SEED]

It checks June of the companies in detection.py. How the second reviewer behaves is assumed.
"""

import random
import sys
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl
from detection import COMPANIES, HEALTHY, SEED, STAMPING, company, print_table
from simulated_approvers import simulated_records

import oversight_health
from oversight_health.analytics.assessment import Assessment, judge
from oversight_health.analytics.spot_checks.second_reviews import measure_spot_checks
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.spot_checks.check_entries import KeptChecks, Opinion, Opinions
from oversight_health.evidence.spot_checks.drawing_lots import next_draw

# The chance that the second reviewer objects to a flawed request, and to a sound one.
STOPS, QUIBBLES = 0.85, 0.01
# Approvals drawn at random, and more for each person in doubt.
DRAWS = ((60, 30), (400, 30), (400, 100))
REVIEWS_OF_A_DRAW = 5
NO_CHECK = "No check"


def main() -> None:
    dice = random.Random(int(sys.argv[1]) if len(sys.argv) > 1 else SEED)
    statuses: dict[str, dict[bool, list[str]]] = defaultdict(lambda: defaultdict(list))
    held: dict[str, list[bool]] = defaultdict(list)
    for _ in range(COMPANIES):
        kinds, staff = company(dice)
        records = simulated_records(staff, dice).with_columns(
            parameters="record_id", objects=QUIBBLES + (STOPS - QUIBBLES) * pl.col("flawed")
        )
        assessment = oversight_health.assess(records, period="2025-06")
        truth = records.filter(pl.col("decided_at").dt.month() == 6, outcome="approved")["objects"].mean()
        verdicts = [(NO_CHECK, assessment.periods[0])]
        chances = dict(records.select("record_id", "objects").iter_rows())
        for size, per_person in DRAWS:
            title = f"{size} at random, {per_person} a person"
            verdicts += [
                (title, _checked(assessment, size, per_person, chances, dice)) for _ in range(REVIEWS_OF_A_DRAW)
            ]
        for title, verdict in verdicts:
            for person in verdict.approvers:
                statuses[title][kinds[person.approver][0] in STAMPING].append(person.status)
            if verdict.spot_check:
                held[title].append(verdict.spot_check.overall.low <= truth <= verdict.spot_check.overall.high)
    people = sum(count for _, count in (HEALTHY | STAMPING).values())
    rows = (
        [
            title,
            *(
                f"{100 * of[True].count(it) / len(of[True]):.1f} / {100 * of[False].count(it) / len(of[False]):.2f}"
                for it in ("alert", "watch", "clear")
            ),
            f"{sum(held[title])} of {len(held[title])}" if held[title] else "",
        ]
        for title, of in statuses.items()
    )
    print(f"June in {COMPANIES} companies of {people}\n")
    print_table(["Stamping / careful people", "Alert %", "Watch %", "No signs found %", "Range held the truth"], rows)


def _checked(
    assessment: Assessment, size: int, per_person: int, chances: dict[str, float], dice: random.Random
) -> PeriodVerdict:
    now = datetime.now(UTC)
    draw = next_draw(assessment, assessment.periods[0].period, KeptChecks(), size, per_person, now)
    items = tuple(
        Opinion(record_id=it.record_id, verdict="reject" if dice.random() < chances[it.record_id] else "approve")
        for it in draw.items
    )
    kept = KeptChecks().adding(draw, Opinions(reviewer=Reviewer(name="Second reviewer"), at=now, items=items))
    measures = replace(assessment.measures, spot_checks=measure_spot_checks(assessment.records, kept.frames()))
    return judge(measures, assessment.policy).periods[0]


if __name__ == "__main__":
    main()
