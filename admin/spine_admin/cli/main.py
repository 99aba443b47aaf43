"""The `spinenode` command and its subcommands."""

import atexit
import gc
from typing import Annotated

import typer

from spine_admin.cli import (
    analyze,
    backup,
    changes,
    demo,
    export,
    init,
    models,
    pull,
    serve,
    status,
    studies,
    train,
    users,
    web,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    help="Measure the spine on lumbar MRI and lateral cervical radiographs, beside a PACS.",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"spinenode {version('spinenode')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


app.command(rich_help_panel="Measure")(demo.demo)
app.command(rich_help_panel="Measure")(analyze.analyze)
for process in (serve.serve, serve.receiver, serve.scheduler, serve.worker, web.web):
    app.command(rich_help_panel="Run a node")(process)
for command in (
    init.init,
    status.doctor,
    status.status,
    users.audit,
    backup.backup,
    backup.restore,
):
    app.command(rich_help_panel="Look after a node")(command)
app.add_typer(users.app, name="users", rich_help_panel="Look after a node")
app.add_typer(studies.app, name="studies", rich_help_panel="Studies")
for change in (changes.reprocess, changes.resend, changes.delete, export.export):
    app.command(rich_help_panel="Studies")(change)
app.command(rich_help_panel="Studies")(pull.pull)
app.add_typer(pull.app, name="pulls", rich_help_panel="Studies")
app.command(rich_help_panel="Models")(train.train)
app.command(rich_help_panel="Models")(train.evaluate)
app.add_typer(models.app, name="models", rich_help_panel="Models")


def main() -> None:
    # A command's imports make many objects and no garbage, so collecting among them is wasted.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    app()
