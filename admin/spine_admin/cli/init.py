"""`spinenode init`: a settings file to start from."""

from pathlib import Path
from typing import Annotated

import typer

from spine_admin.cli.errors import fail
from spine_admin.cli.options import Data
from spine_admin.cli.serve import AETitle, Port, Senders, SendTo
from spine_admin.cli.terminal import say


def init(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to write it.")] = Path(
        "spinenode.toml"
    ),
    data: Data = None,
    port: Port = None,
    ae_title: AETitle = None,
    sender: Senders = None,
    send_to: SendTo = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a settings file in which every setting is explained.

    Example:
      spinenode init --sender PACS@10.0.0.5 --send-to PACS@10.0.0.5:104
    """
    from pydantic import ValidationError

    from spine_admin.settings_file import render
    from spine_admin.wording import problems
    from spine_workers.settings import Settings

    given = {
        "data": data and data.absolute(),
        "port": port,
        "ae_title": ae_title,
        "senders": sender or None,
        "send_to": send_to or None,
    }
    chosen = {key: value for key, value in given.items() if value is not None}
    try:
        Settings.model_validate(chosen)
    except ValidationError as error:
        fail(problems(error.errors()), 2)
    try:
        file.touch(0o640, exist_ok=force)  # passwords may be added to it
        file.write_text(render({"data": Settings.model_fields["data"].default} | chosen), "utf-8")
    except FileExistsError:
        fail(f"{file} exists. Use --force to replace it.")
    except OSError as error:
        fail(f"Cannot write {file}: {error.strerror}.")
    option = "" if file == Path("spinenode.toml") else f" --config {file}"
    say(f"Wrote {file}. Edit it, then run `spinenode doctor{option}`.")
