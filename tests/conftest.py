import os

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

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
    parser.addoption("--quick", action="store_true", help="Run one case of each test, and none that uses `slow`.")


def pytest_collection_modifyitems(config, items):
    """A quick run tries each behaviour once. The other cases of a test, and the property tests, vary its input."""
    if not config.getoption("quick"):
        return
    first_cases = {}
    for item in items:
        if "slow" not in item.fixturenames and not is_hypothesis_test(item.obj):
            first_cases.setdefault((item.parent, item.originalname), item)
    chosen = set(first_cases.values())
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = first_cases.values()


@pytest.fixture(scope="session")
def slow(request):
    """Asked for by whatever starts a server, a browser or a whole command, draws a page, writes a report, or
    plays through several months."""
    # Reached by a test that only asks for its server while it runs.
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
