"""Advice for a terminal."""

from collections.abc import Iterator

from oversight_health.analytics.advice.adviser import Advice
from oversight_health.analytics.advice.applying import setting_for
from oversight_health.analytics.advice.gate_advice import GateAdvice
from oversight_health.analytics.presentation import advice_tables
from oversight_health.analytics.presentation.cells import text_of
from oversight_health.cli.console import plain
from oversight_health.cli.verdict_text import Part, indented, print_parts

_MOST_MISSED = 10


def print_advice(advice: Advice, in_full: bool) -> None:
    print_parts(_parts(advice, in_full))


def print_trial(advice: Advice) -> None:
    """The test of the user's own rule. If it fails, no headline is printed, since another rule may still pass."""
    [gate] = advice.gates
    if gate.refusal:
        print_parts([plain(f"Not advised. {gate.refusal.reason}", "bold"), *_backtest(gate, advice)])
    else:
        print_advice(advice, in_full=True)


def _parts(advice: Advice, in_full: bool) -> Iterator[Part]:
    summary = advice.summary
    yield plain(advice_tables.headline(summary), "bold")
    for number, change in enumerate(summary.changes, 1):
        yield plain(f"\n{number}. {change.what}", "bold")
        yield indented(plain(f"{advice_tables.saving(change)} {change.evidence}"), 3)
        yield indented(plain(f"Once it is done, run this again with --take {change.id} --reviewer NAME.", "dim"), 3)
    if summary.changes:
        yield plain(f"\n{advice_tables.HOURS_NOTE}", "dim")
    for gate in advice.gates:
        if gate.refusal:
            yield plain(f"\n{gate.gate}: {advice_tables.WHY[gate.refusal.why].lower()}", "bold")
            yield indented(plain(gate.refusal.reason), 3)
        if in_full:
            yield from _backtest(gate, advice)
    yield from (table for table in (advice_tables.loads(summary), advice_tables.staffing(summary)) if table.rows)
    if not in_full and (ruled := [gate.gate for gate in advice.gates if gate.proposal]):
        yield plain(f"\nFor a rule's backtest, and how to apply it, add --gate {ruled[0]}.", "dim")


def _backtest(gate: GateAdvice, advice: Advice) -> Iterator[Part]:
    if not (rule := gate.tested):
        return
    yield plain(f"\nBacktest of {rule.ask_when}, with savings in {advice.summary.month.title}", "bold")
    for name, figure in advice_tables.rule_figures(rule).items():
        yield indented(plain(f"{name}: {text_of(figure)}"), 3)
    yield indented(plain(advice_tables.how_tested(rule), "dim"), 3)
    if rule.missed.height:
        yield advice_tables.missed(rule, _MOST_MISSED)
    if gate.proposal:
        yield plain("\nTo apply it, add --export FILE.py for the agent, and put this in the settings:", "cyan")
        yield plain(setting_for(gate.gate, rule.ask_when))
