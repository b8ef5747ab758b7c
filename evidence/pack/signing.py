"""Ed25519 keys, in the PEM files that openssl writes."""

from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.source_settings import require_variables
from oversight_health.evidence.evidence_settings import ReportSettings

_LARGEST_KEY_FILE = 100_000


def signing_key_in(settings: ReportSettings) -> Ed25519PrivateKey | None:
    return load_signing_key(Path(require_variables(settings.signing_key))) if settings.signing_key else None


def load_signing_key(file: Path) -> Ed25519PrivateKey:
    try:
        key = load_pem_private_key(_read(file, "signing key"), password=None)
    except TypeError:
        raise SettingsError(
            "The signing key is protected by a passphrase. Give a copy without one: "
            "openssl pkey -in KEY.pem -out signing-key.pem"
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise SettingsError(
            "The signing key is not an Ed25519 private key in PEM form. Make one with: "
            "openssl genpkey -algorithm ed25519 -out signing-key.pem"
        )
    return key


def load_public_key(file: Path) -> Ed25519PublicKey:
    try:
        key = load_pem_public_key(_read(file, "public key"))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise SettingsError(
            "The public key is not an Ed25519 public key in PEM form. Ask the signer for the output of: "
            "openssl pkey -in signing-key.pem -pubout"
        )
    return key


def is_signed_by(key: Ed25519PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        key.verify(signature, message)
    except InvalidSignature:
        return False
    return True


def _read(file: Path, what: str) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(_LARGEST_KEY_FILE)
    except OSError as error:
        # The path is not repeated: someone may have given the key itself in its place.
        raise SettingsError(f"Cannot read the {what}: {error.strerror}. Give the path of its PEM file.") from None
