"""`oversight verify`."""

from pathlib import Path
from typing import Annotated

import typer

from oversight_health.cli.console import say, showing_progress
from oversight_health.cli.options import Config

FAILED = 1
NOT_VERIFIED = 3


def verify(
    pack: Annotated[Path, typer.Argument(metavar="PACK", help="The .zip file that `oversight report` wrote.")],
    public_key: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The sender's Ed25519 public key, in PEM form. The pack must be signed with it."
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Check a pack's digests and signature, and recompute its figures.

    Exits with 1 when a check fails, and with 3 when neither its verdicts nor its signature could be checked.

    Example: oversight verify march.zip --public-key sender.pem
    """
    from oversight_health.analytics.wording import listed
    from oversight_health.evidence.pack.signing import load_public_key
    from oversight_health.evidence.pack.verifying import verify_pack
    from oversight_health.workspace import Workspace

    settings = Workspace.open(config=config).settings
    key = load_public_key(public_key) if public_key else None
    with showing_progress() as progress:
        progress(f"Checking {pack.name}")
        checks = verify_pack(pack, key, settings.limits, settings.report)
    for check in checks:
        # A name inside the pack must not be able to start a line that looks like a result.
        say(f"{check.subject:<10} {check.result:<12} {' '.join(check.detail.split())}")
    if any(check.result == "failed" for check in checks):
        say(f"\nFAILED: do not rely on {pack.name}. Ask the sender for the pack as it was written.")
        raise typer.Exit(FAILED)
    unchecked = [check.subject for check in checks if check.result == "not checked"]
    if any(check.result == "as stated" for check in checks):
        vouched = "No signature vouches for them, so ask for a signed pack." if unchecked else "The sender signed them."
        say(f"\nPartly checked. All its verdicts, and its documents, are the sender's word. {vouched}")
        return
    if not unchecked:
        say("\nEvery check passed.")
        return
    if "Signature" in unchecked and "Verdicts" in unchecked:
        say(
            f"\nNOT VERIFIED: the verdicts in {pack.name} were not recomputed, and no signature vouches for them. "
            "A changed pack can give this result. Verify a signed pack with the sender's --public-key, or use the "
            "release named above."
        )
        raise typer.Exit(NOT_VERIFIED)
    if "Signature" not in unchecked:
        meaning = "The pack is as its sender signed it, but those parts were not shown to follow from its records."
    elif unchecked == ["Signature"]:
        meaning = "The files agree with each other. That does not show who made them."
    else:
        meaning = (
            "A changed pack can give this result, so do not rely on those parts. "
            "Verify a signed pack with the sender's --public-key, or use the software named above."
        )
    say(f"\nPartly checked. Not checked: {listed(unchecked)}. {meaning}")
