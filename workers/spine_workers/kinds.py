"""The kinds of study that the node measures. A new kind is one more line in `ROUTES`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from dicom_node.images.choice import Choice
from dicom_node.images.mr import select_mr
from dicom_node.images.radiographs import select_radiographs
from dicom_node.images.sources import Sources
from spine_models.cervical.kind import CERVICAL
from spine_models.kind import Kind
from spine_models.lumbar.kind import LUMBAR

StudyT = TypeVar("StudyT")


@dataclass(frozen=True)
class Route(Generic[StudyT]):
    kind: Kind[StudyT]
    modalities: tuple[str, ...]
    select: Callable[[Sources], Choice[StudyT]]


ROUTES: tuple[Route[Any], ...] = (
    Route(LUMBAR, ("MR",), select_mr),
    Route(CERVICAL, ("CR", "DX"), select_radiographs),
)
KINDS: dict[str, Kind[Any]] = {route.kind.name: route.kind for route in ROUTES}


def kind_for(modality: str | None) -> Kind[Any] | None:
    return next((route.kind for route in ROUTES if modality in route.modalities), None)


def check_names(names: Iterable[str]) -> None:
    """Raises `ValueError` unless each is some kind's measurement."""
    known = {name for kind in KINDS.values() for name in kind.names}
    if unknown := sorted(set(names) - known):
        raise ValueError(f"{unknown[0]} is none of the measurements: {', '.join(sorted(known))}")


def route_of(kind: Kind[Any]) -> Route[Any]:
    return next(route for route in ROUTES if route.kind.name == kind.name)
