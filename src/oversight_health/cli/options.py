"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SOURCE]...",
        help="Files, folders, globs or URLs. With none, the sources of the settings file.",
        show_default=False,
    ),
]
Config = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The settings file. [default: ./oversight.toml]")
]
Sample = Annotated[bool, typer.Option("--sample", help="Use the simulated sample data.")]
Pseudonymise = Annotated[
    bool,
    typer.Option(
        "--pseudonymise", help="Replace people with pseudonyms keyed by OVERSIGHT_PSEUDONYM_KEY, and drop text."
    ),
]
PeriodText = Annotated[
    str | None,
    typer.Option(
        "--period",
        metavar="P",
        help="2026-03, 2026-Q1, 2026-03-01..2026-03-15 or all. [default: the latest complete month with data]",
    ),
]
TextOrJson = Annotated[Literal["text", "json"], typer.Option("--format", help="For people, or for programs.")]
AsOf = Annotated[
    str | None, typer.Option("--as-of", metavar="TIME", help="Stand-in for now, such as 2026-04-01T09:00:00Z.")
]
History = Annotated[
    str | None,
    typer.Option(
        "--history",
        metavar="URL_OR_FILE",
        help="A SQLite file or a PostgreSQL URL. [default: oversight-history.sqlite]",
    ),
]
