"""A column of JSON arguments, read once and then asked for by name and kind."""

from typing import Any, Literal

import orjson
import polars as pl

ArgumentPath = tuple[str, ...]
Kind = Literal["number", "text", "truth", "given"]
"""`given` is whether the argument is there at all, and is not null."""

# Exact types, since Python counts True as a number. Polars' own JSON readers would take "150" for 150.
_KINDS: dict[Kind, tuple[set[type], type[pl.DataType]]] = {
    "number": ({int, float}, pl.Float64),
    "text": ({str}, pl.String),
    "truth": ({bool}, pl.Boolean),
}


class Arguments:
    def __init__(self, parameters: pl.Series) -> None:
        self.objects = [_object(text) for text in parameters.to_list()]
        """None where a row is not a JSON object."""
        self._columns: dict[tuple[ArgumentPath, Kind], pl.Series] = {}

    def __len__(self) -> int:
        return len(self.objects)

    @property
    def readable(self) -> pl.Series:
        return pl.Series([found is not None for found in self.objects], dtype=pl.Boolean)

    def column(self, path: ArgumentPath, kind: Kind) -> pl.Series:
        """Null where the argument is missing, null or of another kind."""
        if (path, kind) not in self._columns:
            values: list[Any] = self.objects
            for name in path:
                values = [value.get(name) if type(value) is dict else None for value in values]
            if kind == "given":
                column = pl.Series([value is not None for value in values], dtype=pl.Boolean)
            else:
                types, dtype = _KINDS[kind]
                if not set(map(type, values)) <= types:
                    values = [value if type(value) in types else None for value in values]
                column = pl.Series(values, dtype=dtype, strict=False)
            self._columns[path, kind] = column
        return self._columns[path, kind]


def _object(text: str | None) -> dict[str, Any] | None:
    try:
        found = orjson.loads(text) if text else None
    except orjson.JSONDecodeError:
        return None
    return found if type(found) is dict else None
