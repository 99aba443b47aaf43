"""A trained model on disk: a folder of safetensors files and a `model.json`. Nothing is pickled."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import JsonValue, ValidationError

from spine_models.findings import Algorithm, Value

SHIPPED = Path(__file__).parent / "weights"


class ModelError(Exception):
    """A model folder cannot be used."""


class Part(Value):
    """One network of a model; its weights are in `<its name>.safetensors`."""

    settings: dict[str, JsonValue]  # the recipe's stage that made it
    sha256: str


class Manifest(Value):
    format: Literal[1] = 1
    kind: str
    parts: dict[str, Part] = {}
    calibration: dict[str, JsonValue] = {}

    @property
    def digest(self) -> str:
        """Changes with any weight, setting or calibration."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path, kind: str | None = None) -> "ModelFolder":
        try:
            manifest = Manifest.model_validate_json((path / "model.json").read_bytes())
        except (OSError, ValidationError) as error:
            raise ModelError(f"{path} holds no readable model.json.") from error
        if kind and manifest.kind != kind:
            raise ModelError(f"{path} holds a {manifest.kind} model, not a {kind} one.")
        return cls(path, manifest)

    @classmethod
    def create(cls, path: Path, kind: str) -> "ModelFolder":
        """Open the folder, making an empty model there if it has none."""
        if (path / "model.json").exists():
            return cls.open(path, kind)
        path.mkdir(parents=True, exist_ok=True)
        return cls(path, Manifest(kind=kind))._save()

    def algorithm(self, name: str) -> Algorithm:
        digest = self.manifest.digest
        return Algorithm(name=name, version=digest[:8], digest=digest)

    def read_weights(self, part: str) -> bytes:
        file = self._file(part)
        if part not in self.manifest.parts or not file.exists():
            raise ModelError(f"The model in {self.path} has no trained {part} network.")
        weights = file.read_bytes()
        if hashlib.sha256(weights).hexdigest() != self.manifest.parts[part].sha256:
            raise ModelError(f"{file} does not match its digest in model.json.")
        return weights

    def with_part(self, part: str, weights: bytes, settings: dict[str, JsonValue]) -> "ModelFolder":
        self._file(part).write_bytes(weights)
        entry = Part(settings=settings, sha256=hashlib.sha256(weights).hexdigest())
        return self._update(parts={**self._current().parts, part: entry})

    def with_calibration(self, calibration: dict[str, JsonValue]) -> "ModelFolder":
        return self._update(calibration=calibration)

    def _current(self) -> Manifest:
        # Stages may be trained into one folder by separate commands at the same time.
        return self.open(self.path, self.manifest.kind).manifest

    def _update(self, **changes: object) -> "ModelFolder":
        return ModelFolder(self.path, self._current().model_copy(update=changes))._save()

    def _save(self) -> "ModelFolder":
        (self.path / "model.json").write_text(self.manifest.model_dump_json(indent=2) + "\n")
        return self

    def _file(self, part: str) -> Path:
        return self.path / f"{part}.safetensors"
