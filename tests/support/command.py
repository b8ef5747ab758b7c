"""The `oversight` command, run as a user runs it."""

import os
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
from typer.testing import CliRunner

# A fault in a process that a test starts must show as one, and not pass for bad input.
os.environ["OVERSIGHT_DEBUG"] = "1"

# For tests that need a process of its own: to kill it, to run two at once, or to serve the dashboard.
OVERSIGHT = [str(Path(sys.executable).with_name("oversight"))]


@pytest.fixture
def oversight(slow, tmp_path, monkeypatch):
    """Run a command in an empty working folder. The result has `exit_code`, `stdout` and `stderr`."""
    from oversight_health.cli.app import app

    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(app, [str(arg) for arg in args], catch_exceptions=False)


@pytest.fixture
def edited_package(slow, tmp_path):
    """Give it `{module: (old text, new text)}`, and get the `oversight` command of a package so edited."""

    def edit(changes):
        copy = tmp_path / "edited" / "oversight_health"
        shutil.copytree(Path(str(files("oversight_health"))), copy, ignore=shutil.ignore_patterns("__pycache__"))
        for module, (old, new) in changes.items():
            source = (copy / module).read_text(encoding="utf-8")
            assert source.count(old) == 1
            (copy / module).write_text(source.replace(old, new), encoding="utf-8")
        environment = os.environ | {"PYTHONPATH": str(copy.parent), "OVERSIGHT_PSEUDONYM_KEY": "a-long-random-secret"}

        def run(*args, program=OVERSIGHT):
            done = subprocess.run([*program, *args], cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode in (0, 1), done.stderr
            return done.stdout

        return run

    return edit
