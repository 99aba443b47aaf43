"""Expected errors as one sentence and an exit code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer


def fail(message: str, code: int = 1) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(code)


@contextmanager
def plainly(*errors: type[Exception], code: int = 1) -> Iterator[None]:
    """Print these errors' messages without a traceback, and exit."""
    try:
        yield
    except errors as error:
        fail(str(error), code)
