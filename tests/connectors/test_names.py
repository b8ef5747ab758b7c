import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oversight_health.connectors.identity.names import name_key, name_keys, unify_names
from oversight_health.evidence.privacy.pseudonyms import Pseudonyms
from tests.support.history import workspace_in
from tests.support.logs import write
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


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (["Lin An", "Li Nan", "LIN  AN"], 2),
        (["Lin An", "Linan"], 2),
        (["Lin An", "Li Nan", "LinAn"], 2),
        (["Jo Anne Day", "Joanne Day"], 2),
        (["Ana Ruiz", "AnaRuiz", "ana\u00a0ruiz"], 1),
        (["Ann McDonald", "ANN MCDONALD", "Ann Mc Donald"], 1),
        (["山田 太郎", "山田太郎", "山田\u3000太郎"], 1),
        (["ana@example.com", "Ana @example.com"], 1),
    ],
)
def test_spacing_joins_names_only_where_that_is_safe(names, people):
    assert unified(names)["approver"].n_unique() == people


def test_an_alias_takes_in_no_namesake():
    records = unified(["Lin An", "Li Nan"], aliases={"nan@example.com": ["li nan"]})
    assert records["approver"].to_list() == ["Lin An", "nan@example.com"]


@given(st.lists(st.text("aAbB ", max_size=5), max_size=8), st.randoms())
def test_keys_depend_on_no_order_and_join_only_what_name_key_joins(names, random):
    keys = name_keys(names)

    assert name_keys(random.sample(names, len(names))) == keys
    for name in names:
        assert name_key(keys[name]) == name_key(name) == name_keys([name])[name]
        assert all(keys[other] == keys[name] for other in names if other.lower().split() == name.lower().split())


def test_namesakes_get_pseudonyms_of_their_own_and_nobody_elses_changes():
    pseudonyms = Pseudonyms(b"key")
    records = unified(["Lin An", "Li Nan", "Ana Ruiz", "anaruiz", "Ben Okafor"])

    hidden = set(pseudonyms.disguise_for(records, roster_of([]), {}).records(records)["approver"])

    assert len(hidden) == 5
    assert {pseudonyms.person("Ana Ruiz"), pseudonyms.person("Ben Okafor")} <= hidden


def test_names_that_are_kept_apart_get_an_alias_suggested_until_the_settings_decide(tmp_path):
    log = write(tmp_path / "log.csv", ["outcome,approver,requester,time", "approved,Ana Ruiz,anaruiz,1772442001"])

    def warnings(**settings):
        workspace = workspace_in(tmp_path, log, **settings)
        return workspace.snapshot(workspace.gather()).accounts[0].warnings

    (warning,) = warnings()
    suggested = tomllib.loads(warning.partition(" add ")[2].partition(" to oversight.toml")[0])["aliases"]

    assert suggested == {"Ana Ruiz": ["anaruiz"]}
    for aliases in (suggested, {"Ana Ruiz": [], "anaruiz": []}):
        assert warnings(aliases=aliases) == ()
