import pytest

from oversight_health.dashboard.state.dataset import Launch, Served


@pytest.fixture(autouse=True)
def _in_an_empty_folder(slow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def sample():
    return Served(Launch(sample=True, as_of="2026-07-15"))
