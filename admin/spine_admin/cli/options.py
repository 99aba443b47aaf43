"""The options by which every command finds its node."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spine_admin.cli.errors import fail, plainly

if TYPE_CHECKING:
    from spine_workers.node import Node
    from spine_workers.settings import Settings

Config = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", help="The settings file.", show_default="spinenode.toml"
    ),
]
Data = Annotated[
    Path | None,
    typer.Option("--data", metavar="DIR", help="The data folder.", show_default="spinenode-data"),
]


def read_settings(config: Path | None, **flags: object) -> "Settings":
    """Exits with status 2 if a setting is wrong."""
    from spine_workers.settings import SettingsError, load_settings

    with plainly(SettingsError, code=2):
        return load_settings(config, **flags)


def open_node(config: Path | None, *, create: bool = False, **flags: object) -> "Node":
    """Without `create`, a mistyped folder is an error and not a new, empty node."""
    from spine_db.database import DatabaseUnusable
    from spine_workers.node import Node
    from spine_workers.settings import SettingsError

    settings = read_settings(config, **flags)
    with plainly(OSError):
        is_there = create or settings.database_url or settings.database_file.exists()
    if not is_there:
        fail(f"There is no node in {settings.data}. Name its folder with --data.", 2)
    with plainly(SettingsError, DatabaseUnusable):
        return Node.open(settings)
