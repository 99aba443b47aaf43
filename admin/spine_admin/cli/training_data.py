"""The arguments that `train`, `evaluate` and `models` share, and their errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spine_admin.cli.errors import fail, plainly
from spine_admin.cli.options import open_node

if TYPE_CHECKING:
    from spine_models.kind import Kind

KindName = Annotated[str, typer.Argument(metavar="KIND", help="lumbar or cervical.")]
Labelled = Annotated[
    Path | None, typer.Argument(metavar="DATA", exists=True, help="The labelled images.")
]
Reviewed = Annotated[
    bool, typer.Option("--reviewed", help="Use the node's reviewed studies in place of DATA.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]


def named_kind(name: str) -> "Kind[Any]":
    from spine_workers.kinds import KINDS

    if name not in KINDS:
        fail(f"KIND must be one of {', '.join(KINDS)}.", 2)
    return KINDS[name]


@contextmanager
def labelled_folder(
    kind: "Kind[Any]", labelled: Path | None, reviewed: bool, config: Path | None, data: Path | None
) -> Iterator[Path]:
    """The folder given, or the node's reviewed studies in one that lasts as long as the block."""
    if (labelled is None) != reviewed:
        fail("Give either a DATA folder or --reviewed.", 2)
    if labelled:
        yield labelled
        return
    from spine_workers.training_set import reviewed_studies

    node = open_node(config, data=data)
    # Inside the data folder, so that patients' images get no other home.
    with TemporaryDirectory(prefix="training-", dir=node.settings.data) as scratch:
        folder = Path(scratch) / "reviewed"
        folder.mkdir()
        kind.save_reviewed(reviewed_studies(node, kind), folder)
        yield folder


@contextmanager
def training_errors() -> Iterator[None]:
    from spine_models.folder import ModelError
    from spine_models.training.jobs import TrainingError

    try:
        with plainly(TrainingError, ModelError, OSError):
            yield
    except ModuleNotFoundError as error:
        fail(f"This needs {error.name}: install spinenode with its `train` extra.")
