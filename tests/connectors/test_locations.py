import pytest

from oversight_health.connectors.locations import holds_secret, safe_name


@pytest.mark.parametrize(
    ("location", "name", "secret"),
    [
        ("exports/March.csv", "March.csv", False),
        ("sqlite:///data/app.db", "app.db", False),
        ("postgresql://ana@db:5432/agents", "postgresql://db:5432/agents", False),
        ("postgresql://ana:p@s/s?#@db/agents", "postgresql://db/agents", True),
        ("postgresql://db/agents?password=p@ss", "postgresql://db/agents", True),
    ],
)
def test_a_name_gives_no_secret_away(location, name, secret):
    assert (safe_name(location), holds_secret(location)) == (name, secret)
