"""The layouts of a pack. Every later release must go on reading them."""

import json
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

MANIFEST = "manifest.json"
SIGNATURE = "manifest.sig"
README = "README.txt"
PDF = "report.pdf"
WORKBOOK = "workbook.xlsx"
ASSESSMENT = "assessment.json"
INPUTS = "inputs.json"
RECORDS = "records.jsonl"
ACTIONS = "actions.jsonl"
SOFTWARE = "software.json"

CONTENTS = (README, PDF, WORKBOOK, ASSESSMENT, INPUTS, RECORDS, SOFTWARE)
# The files of each format. A pack with no action stays in the first, which every release can check.
FORMATS = {1: frozenset(CONTENTS), 2: frozenset((*CONTENTS, ACTIONS))}

_Hex = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Manifest(BaseModel):
    """The list of a pack's files. All of it can be checked against them, so no byte of it can change unnoticed."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    format: int
    sha256: dict[str, _Hex]
    signed_by: _Hex | None
    """The signer's public key. It can show that the signature is damaged, and never who made it."""

    def to_bytes(self) -> bytes:
        return json_bytes(self.model_dump())


class Software(BaseModel):
    """What drew the PDF and the workbook. With the same, they come out the same to the byte."""

    product_version: str
    libraries: dict[str, str]
    fonts: dict[str, str]


def json_bytes(value: object) -> bytes:
    return f"{json.dumps(value, indent=2, sort_keys=True, allow_nan=False)}\n".encode()
