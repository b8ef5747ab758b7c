"""The one form in which the history keeps imports, erasures, reviews, spot checks and sent alerts."""

from typing import ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict


class Entry(BaseModel):
    """Kept as JSON under its `kind`. A field added later, at any depth, needs a default, so that earlier ones load."""

    model_config = ConfigDict(frozen=True)

    kind: ClassVar[str]


Kind = TypeVar("Kind", bound=Entry)
