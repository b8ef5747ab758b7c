import pytest

from oversight_health.dashboard.state.dataset import Dataset, Launch, Served

_SAMPLES = {}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(slow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _with_the_sample_assessed_once(monkeypatch):
    """A dashboard with no source starts on the sample, which takes longer to assess than most tests' own data."""

    def dataset(workspace, as_of, *earlier):
        if not workspace.is_sample or workspace.settings.pseudonymise:
            return Dataset(workspace, as_of, *earlier)
        key = workspace.settings.model_dump_json(), as_of
        return _SAMPLES.get(key) or _SAMPLES.setdefault(key, Dataset(workspace, as_of))

    monkeypatch.setattr("oversight_health.dashboard.state.dataset.Dataset", dataset)


@pytest.fixture(scope="session")
def sample():
    return Served(Launch(sample=True, as_of="2026-07-15"))
