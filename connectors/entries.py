"""The one form in which the history keeps imports, reviews, sign-offs and sent alerts."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Entry(BaseModel):
    """Kept as JSON under its `kind`, and never changed. A field added later needs a default, so earlier ones load."""

    model_config = ConfigDict(frozen=True)

    kind: ClassVar[str]
