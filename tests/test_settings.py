import pytest

from oversight_health.connectors.errors import SettingsError
from oversight_health.settings import editing_settings, load_settings


@pytest.fixture
def file(tmp_path):
    return tmp_path / "oversight.toml"


def loaded(file, text):
    file.write_text(text, encoding="utf-8")
    return load_settings(file)


def test_paths_are_relative_to_the_file_and_variables_are_read(file, monkeypatch):
    monkeypatch.setenv("DATABASE", "postgresql://ana:secret@db/agents")
    locations = ["logs/a.csv", "${DATABASE}", "sqlite:///app.db", "${NOT_SET}"]
    settings = loaded(file, "\ufeff" + "".join(f'[[sources]]\nlocation = "{place}"\n' for place in locations))
    assert [source.location for source in settings.sources] == [
        str(file.parent / "logs/a.csv"),
        "postgresql://ana:secret@db/agents",
        f"sqlite:///{file.parent / 'app.db'}",
        "${NOT_SET}",
    ]
    assert settings.history == str(file.parent / "oversight-history.sqlite")
    assert "secret" not in repr(settings)


def test_a_gates_threshold_wins_over_the_overall_one(file):
    policy = loaded(file, "[thresholds]\napproval_rate = 0.9\nfast_share = 0.3\n[gates.wire]\nfast_share = 0.1").policy
    wire, other = policy.thresholds_for("wire"), policy.thresholds_for("email")
    assert (wire.approval_rate, wire.fast_share, other.fast_share) == (0.9, 0.1, 0.3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('timezon = "UTC"', "timezon is not a setting. Did you mean timezone?"),
        ("[thresholds]\naproval_rate = 0.9", "Did you mean approval_rate?"),
        ("[gates.wire]\nsignature = 2", "gates.wire.signature is not a setting. Did you mean signatures?"),
        ('[[sources]]\nlocation = "a"\nstatic_gate = []', "Did you mean static_gates?"),
        ('[[sources]]\nlocation = "a"\noutcomes = { aproved = ["x"] }', "approved"),
        ("[thresholds]\napproval_rate = 95", "0.95 for 95%"),
        ('timezone = "Berlin"', "is not a time zone"),
        ('timezone = "${NOT_SET}"', "NOT_SET is not set"),
        ('roster = "C:\\people\\roster.csv"', "single quotes"),
        ('[sources]\nlocation = "a"', "[[sources]]"),
    ],
)
def test_a_mistake_is_named_with_its_fix(file, text, message):
    with pytest.raises(SettingsError) as raised:
        loaded(file, text)
    assert message in str(raised.value)


def test_an_error_does_not_repeat_a_secret(file):
    with pytest.raises(SettingsError, match="Did you mean location") as raised:
        loaded(file, '[[sources]]\nlocaton = "postgresql://ana:secret@db/agents"')
    assert "secret" not in str(raised.value)


def test_saving_keeps_comments_and_variables_and_refuses_what_is_not_valid(file):
    text = '# Ours\nhistory = "${HISTORY}"\n[thresholds]\napproval_rate = 0.95  # agreed in May\n'
    file.write_text(text)
    with editing_settings(file) as document:
        document["thresholds"]["approval_rate"] = 0.9
    with pytest.raises(SettingsError), editing_settings(file) as document:
        document["thresholds"]["approval_rate"] = 90
    assert file.read_text() == text.replace("0.95", "0.9")
    assert list(file.parent.iterdir()) == [file]
