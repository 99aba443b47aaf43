"""Output for people and for scripts. Text from DICOM is never markup or a control sequence."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from rich.text import Text

ItemT = TypeVar("ItemT")
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

_COLOURS = {
    **dict.fromkeys(("measured", "sent", "ok"), "green"),
    **dict.fromkeys(("declined", "pending", "warning"), "yellow"),
    **dict.fromkeys(("failed",), "red"),
}
_UNWRAPPED = 10_000  # a width for pipes, where a row should stay one line


def say(text: str = "", *, heading: bool = False) -> None:
    from spine_models.summary import plain

    typer.secho(f"\n{plain(text)}" if heading else plain(text), bold=heading)


def table(headings: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    grid = Table(*headings or (), box=None, pad_edge=False, show_header=bool(headings))
    for row in rows:
        grid.add_row(*map(_cell, row))
    for column in grid.columns:
        column.overflow = "fold"  # an id that is cut short is of no use
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)
    with console.capture() as drawn:
        console.print(grid)
    typer.echo("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    typer.echo(json.dumps(to_jsonable_python(value), indent=2))


def progress(items: Iterable[ItemT], total: int, what: str) -> Iterator[ItemT]:
    """With a bar, where a person is watching."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    yield from track(
        items, what, total=total, console=console, transient=True, disable=not console.is_terminal
    )


def _cell(value: object) -> "Text":
    from rich.text import Text

    from spine_models.summary import plain

    if isinstance(value, datetime):
        value = f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    text = "" if value is None else plain(str(value))
    return Text(text, _COLOURS.get(text, ""))
