import subprocess

import pytest

from oversight_health.evidence.report.files import pack_bytes
from tests.support.reports import approvals, members_of, report_of


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """A folder with two key pairs, made by the documented openssl commands."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("sender", "stranger"):
        subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", f"{name}.key"], cwd=folder, check=True)
        subprocess.run(
            ["openssl", "pkey", "-in", f"{name}.key", "-pubout", "-out", f"{name}.pem"], cwd=folder, check=True
        )
    return folder


@pytest.fixture(scope="session")
def unsigned(tmp_path_factory):
    return members_of(pack_bytes(report_of(tmp_path_factory.mktemp("unsigned"), approvals())))


@pytest.fixture(scope="session")
def signed(tmp_path_factory, keys):
    settings = f"[report]\nsigning_key = '{keys / 'sender.key'}'"
    return members_of(pack_bytes(report_of(tmp_path_factory.mktemp("signed"), approvals(), settings=settings)))
