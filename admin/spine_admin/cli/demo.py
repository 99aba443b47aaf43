"""`spinenode demo`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from spine_admin.cli.errors import plainly


def demo(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, metavar="PATH...", help="Your files, in place of phantoms."),
    ] = None,
    out: Annotated[
        Path, typer.Option(file_okay=False, metavar="DIR", help="Gets what the PACS received.")
    ] = Path("spinenode-demo"),
    keep: Annotated[bool, typer.Option("--keep", help="Leave the dashboard up.")] = False,
) -> None:
    """Start a node and a stand-in PACS, send sample studies, and show what came back.

    It uses free ports on loopback and a temporary folder, and reads no settings.

    Example: spinenode demo --keep
    """
    from spine_admin.demo.node import DemoError
    from spine_admin.demo.tour import run_demo
    from spine_workers import logs

    logs.configure("demo", "error")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))  # so that the node is stopped too
    with plainly(DemoError, OSError):
        run_demo(paths or [], out, keep=keep)
