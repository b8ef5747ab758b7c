import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from oversight_health.evidence.pack.outputs import pack_bytes
from tests.support.reports import approvals, members_of, report_of


@pytest.fixture(scope="session", autouse=True)
def _builds_reports(slow):
    """Nearly every test here typesets a PDF or writes a workbook."""


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """A folder with two key pairs, in the form that openssl writes."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("sender", "stranger"):
        key = Ed25519PrivateKey.generate()
        (folder / f"{name}.key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        (folder / f"{name}.pem").write_bytes(public)
    return folder


@pytest.fixture(scope="session")
def unsigned(tmp_path_factory):
    return members_of(pack_bytes(report_of(tmp_path_factory.mktemp("unsigned"), approvals())))


@pytest.fixture(scope="session")
def signed(tmp_path_factory, keys):
    settings = f"[report]\nsigning_key = '{keys / 'sender.key'}'"
    return members_of(pack_bytes(report_of(tmp_path_factory.mktemp("signed"), approvals(), settings=settings)))
