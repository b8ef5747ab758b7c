"""A period's findings as an audience may read them. No severity changes, so no verdict is better for being shared."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from oversight_health.analytics.actions.action_findings import ACTION_KINDS
from oversight_health.analytics.audiences.groups import Groups
from oversight_health.analytics.audiences.omitting import only
from oversight_health.analytics.controls.coverage import CONTROL_KINDS, EVENT_KINDS
from oversight_health.analytics.findings import PERSON_KINDS, Finding
from oversight_health.analytics.gates.gate_rules import SIGNALS
from oversight_health.analytics.presentation.gate_tables import threshold_sentence
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted

_UNNAMED = "unnamed approver"
# Each is a list of cases that someone must look up.
CASE_KINDS = (*EVENT_KINDS, *ACTION_KINDS)
# Their messages are known to name nobody and to quote no record.
_PLAIN_KINDS = (*SIGNALS, *CASE_KINDS, *PERSON_KINDS, "missing_evidence")
# Their sentences count requests, and say nothing of how anyone answered.
_ABOUT_REQUESTS = (
    *(*CONTROL_KINDS, *ACTION_KINDS, "missing_evidence"),
    *("gate_silent", "unanswered", "thin_request", "rule_unwatched", "overload"),
)

_FOR_REVIEWERS = "Its details are for reviewers."
_ASK = "Ask a reviewer what is being done about it."
_SHARE_THE_WORK = "Ask the team who else could take some of these requests."


def name_finder(names: Iterable[str]) -> Callable[[str], bool]:
    """Tells whether a text holds one of these names, as whole words."""
    either = "|".join(map(re.escape, names))
    pattern = re.compile(rf"(?<![^\W_])(?:{either or '(?!)'})(?![^\W_])")
    return lambda text: pattern.search(text) is not None


def has_figures(sentence: str) -> bool:
    return any(map(str.isdigit, sentence))


@dataclass(frozen=True)
class FindingsShown:
    sees: Callable[[str, str], bool]
    """From a period's label and a person's name."""
    names_another: Callable[[str, str], bool]
    """Whether a sentence names someone who is not seen in a period."""
    cites: Callable[[Finding], dict[str, object]]
    """The ids that it may give, by the name of their field."""
    groups: Groups | None

    def of(self, verdict: PeriodVerdict) -> Iterator[Finding]:
        unnamed = Counter[tuple[str, str | None]]()
        for finding in verdict.findings:
            if self.groups and _judges_one_person(finding):
                continue
            shown = self._worded(finding, verdict)
            if finding.approver and not self.sees(verdict.label, finding.approver):
                if finding.kind not in CONTROL_KINDS:
                    shown = replace(_bare(shown, "This is about one person."), gate=None)
                unnamed[shown.kind, shown.gate] += 1
                subject = f"{_UNNAMED} {unnamed[shown.kind, shown.gate]}"
                shown = replace(shown, approver=None, namesakes=(), subject=subject, subject_words=None)
            yield shown

    def _worded(self, finding: Finding, verdict: PeriodVerdict) -> Finding:
        def allowed(sentence: str) -> bool:
            return not (self.names_another(verdict.label, sentence) or (self.groups and "%" in sentence))

        # A control's next step is fixed text, in which a word can be an account's name by chance.
        names_someone = finding.kind not in CONTROL_KINDS and self.names_another(verdict.label, finding.next_step)
        shown = only(
            finding,
            "period kind severity title gate approver subject subject_words rule namesakes message",
            **self.cites(finding),
            next_step=_SHARE_THE_WORK if names_someone else finding.next_step,
            reasons=tuple(filter(allowed, finding.reasons)),
            innocent_explanations=tuple(filter(allowed, finding.innocent_explanations)),
        )
        if finding.kind not in _PLAIN_KINDS:
            return _bare(shown, "This was found in the period.")
        if self.groups and finding.kind not in _ABOUT_REQUESTS:
            reasons = tuple(reason for reason in shown.reasons if not has_figures(reason))
            return replace(shown, message=_from_its_tell(finding, verdict, self.groups), reasons=reasons)
        return shown


def _judges_one_person(finding: Finding) -> bool:
    """Where records name nobody, a flooded conversation stands in for a person."""
    is_theirs = finding.approver is not None or (finding.kind in PERSON_KINDS and finding.gate is None)
    return is_theirs and finding.kind not in CONTROL_KINDS


def _bare(finding: Finding, happened: str) -> Finding:
    kept = "period kind severity title gate approver namesakes subject"
    return only(finding, kept, message=f"{happened} {_FOR_REVIEWERS}", next_step=_ASK)


def _from_its_tell(finding: Finding, verdict: PeriodVerdict, groups: Groups) -> str:
    """A signal's own sentences can count earlier days, and those less the months on show would be a few days' work."""
    gate, name = verdict.gate(finding.gate), SIGNALS[finding.kind].tell if finding.kind in SIGNALS else None
    found = f"This was found {'at this gate' if finding.gate else 'across all gates'}."
    if not groups.shows(verdict.period, finding.gate):
        return f"{found} {groups.why_not(verdict.period)}"
    if not (gate and name) or (tell := gate.tells[name]).value is None:
        return f"{found} Its own figures are withheld, since they can be those of a few people."
    # Only this threshold comes from earlier months.
    against = "It is compared with the gate's first months" if name == "review_time" else threshold_sentence(tell)
    figure = f"{tell.kind.format(tell.value)} over {counted(tell.decisions, 'decision')}"
    return f"{tell.kind.title}: {figure} in {verdict.period.title}. {against}."
