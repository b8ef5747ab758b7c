import pytest

from oversight_health.connectors.names import unify_names
from tests.support.records import records_of, roster_of


def unified(names, roster=(), aliases=None, bots=()):
    records = records_of([{"approver": name} for name in names])
    return unify_names(records, roster_of({"approver": name} for name in roster), aliases or {}, bots)[0]


def test_one_person_gets_the_spelling_used_most():
    names = ["ANA RUIZ", "Ana Ruiz", " Ana  Ruiz", "Ana Ruiz", "Ana Ruiz2", " ", None]
    assert unified(names)["approver"].to_list() == ["Ana Ruiz"] * 4 + ["Ana Ruiz2", None, None]


def test_aliases_then_the_roster_choose_the_spelling():
    records = unified(["aruiz", "ana ruiz", "ben"], roster=["Ben"], aliases={"Ana": ["ARuiz", "Ana Ruiz"]})
    assert records["approver"].to_list() == ["Ana", "Ana", "Ben"]


@pytest.mark.parametrize("name", ["System", "system:fatigue_detector", "renovate[bot]", "auto-approver", "SVC-pay"])
def test_bots_are_automatic(name):
    assert unified([name], bots=["svc-*"])["automatic"].item()


@pytest.mark.parametrize("name", ["tomas.abbot@example.com", "Talbot", "Autumn", "Cronin", "Jan Bot", None])
def test_people_are_not_taken_for_bots(name):
    assert not unified([name])["automatic"].item()
