import lzma
from pathlib import Path

import psycopg
import pytest

from tests.support.graphs import saver_at

FIXTURES = Path(__file__).parents[2] / "fixtures" / "checkpoints"


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return str(tmp_path / "agent.sqlite") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def saver(location):
    with saver_at(location) as saver:
        yield saver


@pytest.fixture
def unpacked(request, tmp_path):
    """Gives the location of a fixture database, and the path of its truth."""

    def unpack(name):
        (packed,) = FIXTURES.glob(f"{name}.sql*.xz")
        if name.startswith("pg"):
            location = request.getfixturevalue("postgres_url")
            with psycopg.connect(location, autocommit=True) as database:
                database.execute(lzma.decompress(packed.read_bytes()))
        else:
            location = tmp_path / packed.stem
            location.write_bytes(lzma.decompress(packed.read_bytes()))
        return location, FIXTURES / f"{name}.truth.csv"

    return unpack
