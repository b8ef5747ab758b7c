"""The finding for approvals that a second reviewer would not have given, and that nothing stopped."""

from collections.abc import Iterator

import polars as pl

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.scope import Scope, gate_in_words
from oversight_health.analytics.spot_checks.second_reviews import SpotCheckMeasures
from oversight_health.analytics.wording import counted

BAD_APPROVAL = "bad_approval"


def bad_approvals(measures: SpotCheckMeasures, scope: Scope) -> Iterator[Finding]:
    """One for each period and gate. It names nobody: a single disagreement says nothing about a person."""
    reviewed = measures.approvals.drop_nulls("objects")
    for period in scope.periods if reviewed.height else ():
        for (gate,), rows in rows_in(reviewed, period).group_by("gate", maintain_order=True):
            bad = rows.filter("objects", pl.col("executed").fill_null(True))
            if bad.is_empty():
                continue
            ran, untold = int(bad["executed"].sum()), bad["executed"].null_count()
            counts = {"ran": ran, "may have run: the records do not say": untold}
            fates = [f"{count:,} {fate}" for fate, count in counts.items() if count]
            yield Finding(
                period=period.label,
                kind=BAD_APPROVAL,
                severity="watch",
                title="Approved, but a second reviewer would not have",
                message=f"A second reviewer would have refused or changed {rows['objects'].sum():,} of the "
                f"{counted(rows.height, 'approval')} they checked at {gate_in_words(gate)}. "
                f"Of those, {' and '.join(fates)}.",
                next_step="Give this an owner, who looks at what each action did and undoes it if it was wrong.",
                record_ids=bad["record_id"],
                gate=gate,
                innocent_explanations=(
                    "Careful people disagree, and the approver may have known more than the request shows.",
                ),
            )
