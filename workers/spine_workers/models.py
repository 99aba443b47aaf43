"""Which model each kind of study uses, loaded when first needed and followed when it changes."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from spine_models.findings import Algorithm, Assessment
from spine_models.folder import ModelError, ModelFolder
from spine_models.kind import Kind, Model

SHIPPED = "shipped"


@dataclass(frozen=True)
class LazyModel:
    kind: Kind[Any]
    folder: ModelFolder
    device: str

    @property
    def algorithm(self) -> Algorithm:
        return self.folder.algorithm(self.kind.algorithm)

    @cached_property
    def loaded(self) -> Model[Any]:
        return self.kind.load(self.folder, self.device)

    def assess(self, study: object) -> Assessment:
        return self.loaded.assess(study)


class Models:
    """A site's models are in `<root>/<kind>/<version>/`. With no root there are the shipped ones.

    `<root>/<kind>/history` lists the versions that were put to use; the last is the current one.
    """

    def __init__(
        self, root: Path | None = None, device: str = "auto", instead: Iterable[Path] = ()
    ) -> None:
        """Folders in `instead` replace the current models of their kinds."""
        self._instead = {ModelFolder.open(path).manifest.kind: path for path in instead}
        self._root = root
        self._device = device
        self._current: dict[str, LazyModel] = {}

    def current(self, kind: Kind[Any]) -> LazyModel:
        path = self._instead.get(kind.name)
        folder = kind.folder(path) if path else self.folder(kind, self.history(kind)[-1])
        known = self._current.get(kind.name)
        if known is None or known.folder != folder:
            self._current[kind.name] = LazyModel(kind, folder, self._device)
        return self._current[kind.name]

    def history(self, kind: Kind[Any]) -> list[str]:
        if self._root is None or not (file := self._home(kind) / "history").exists():
            return [SHIPPED]
        return [SHIPPED, *file.read_text().split()]

    def folder(self, kind: Kind[Any], name: str) -> ModelFolder:
        """The model called `shipped`, `previous`, by a version used before, or by its path."""
        history = self.history(kind)
        if name == "previous":
            if len(history) < 2:
                raise ModelError(f"No other {kind.name} model has been used here.")
            name = history[-2]
        if name == SHIPPED:
            return kind.folder()
        return kind.folder(self._home(kind) / name if name in history else Path(name))

    def use(self, kind: Kind[Any], folder: ModelFolder) -> None:
        """Make this the current model, keeping a copy so that its folder may go."""
        kind.load(folder, "cpu")  # a model that does not load would fail every study
        home = self._home(kind)
        home.mkdir(parents=True, exist_ok=True)
        shipped = folder.manifest == kind.folder().manifest
        name = SHIPPED if shipped else folder.algorithm(kind.algorithm).version
        if not shipped and not (home / name).exists():
            partial = home / f".{uuid4().hex}"
            shutil.copytree(folder.path, partial, ignore=shutil.ignore_patterns("training"))
            partial.rename(home / name)
        if self.history(kind)[-1] != name:
            with (home / "history").open("a") as history:
                history.write(f"{name}\n")

    def _home(self, kind: Kind[Any]) -> Path:
        if self._root is None:
            raise ModelError("Models can be switched only in a node's data folder.")
        return self._root / kind.name
