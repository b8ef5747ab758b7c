"""The `oversight` command, run as a user runs it."""

import os
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

# A fault in a process that a test starts must show as one, and not pass for bad input.
os.environ["OVERSIGHT_DEBUG"] = "1"

# For tests that need a process of its own: to kill it, to run two at once, or to serve the dashboard.
OVERSIGHT = [str(Path(sys.executable).with_name("oversight"))]


@pytest.fixture
def oversight(tmp_path, monkeypatch):
    """Run a command in an empty working folder. The result has `exit_code`, `stdout` and `stderr`."""
    from oversight_health.cli.app import app

    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(app, [str(arg) for arg in args], catch_exceptions=False)
