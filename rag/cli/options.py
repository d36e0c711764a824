"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

Index = Annotated[
    Path | None,
    typer.Option("--index", metavar="DIR", help="The index's folder. Also RAG_INDEX."),
]
Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="A TOML config. Also RAG_CONFIG."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class StatusChoice(StrEnum):
    accepted = "accepted"
    likely = "likely"
    any = "any"


Status = Annotated[
    StatusChoice | None,
    typer.Option("--status", help="The least status to return.  [default: likely]"),
]
