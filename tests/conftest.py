import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("repeatable")

pytest_plugins = [f"tests.support.{name}" for name in ("postgres", "browser", "command", "server", "history")]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip every test that uses the fixture `slow`.")


@pytest.fixture(scope="session")
def slow(request):
    """Fixtures that start a server, a browser or a whole command ask for this, as do the page and report tests."""
    if request.config.getoption("quick"):
        pytest.skip("Left out of a quick run")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A skip is a failure when NO_SKIPS is set, as it is in CI."""
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome = "failed"
    return report


def pytest_make_parametrize_id(val, argname):
    """Parallel workers must agree on every test's id, and bytes such as a gzip's hold the time they were made."""
    return argname if isinstance(val, bytes) else None
