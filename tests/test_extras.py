"""What a plain install can do, and what it says when it needs an extra."""

import subprocess
import sys
from importlib.resources import files

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from tests.support.graphs import REFUND, asking, config, in_line, saver_at
from tests.support.postgres import free_port

PLAIN_INSTALL = """
import sys
sys.modules.update(dict.fromkeys(["Crypto", "httpx", "langchain_core", "langgraph", "langgraph_sdk"]))
from oversight_health.cli.app import main
main()
"""


@pytest.fixture
def plain(slow, tmp_path):
    def run(*args):
        command = [sys.executable, "-c", PLAIN_INSTALL, *map(str, args)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_checkpoints_are_read_without_langgraph(plain):
    done = plain("records", files("oversight_health.sample_data") / "it-agent.sqlite")
    assert done.returncode == 0, done.stderr
    assert ",checkpoints," in done.stdout


def test_a_server_and_encrypted_checkpoints_name_their_extra(plain, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 32)
    with saver_at(str(tmp_path / "locked.sqlite"), EncryptedSerializer.from_pycryptodome_aes()) as saver:
        in_line(saver, gate=asking(REFUND)).invoke({"notes": []}, config("t"))
    for source in ("locked.sqlite", f"http://127.0.0.1:{free_port()}"):
        done = plain("records", source)
        assert done.returncode == 2
        assert 'pip install ".[langgraph]"' in done.stderr
