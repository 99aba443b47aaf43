"""DICOM series with NIfTI masks, as ITK-SNAP saves them.

Each patient has a folder, holding DICOM files at any depth and one or more masks beside them, with
1 for the disc and 2 for the dural sac. Masks and slices are paired by where they lie in the
patient, so neither the files' names nor the order of the mask's axes matters.
"""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spine_models.inputs import Floats, Slice
from spine_models.lumbar.data.cases import DISC, SAC, AxialCase, Mask, as_mask, case_of_slice
from spine_models.training.jobs import ReadDicom, TrainingError

CLASSES = {0: 0, 1: DISC, 2: SAC}
RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
TOLERANCE_MM = 0.5


def read_nifti(root: Path, read_dicom: ReadDicom | None) -> Iterator[AxialCase]:
    for file in sorted(file for suffix in ("nii", "nii.gz") for file in root.rglob(f"*.{suffix}")):
        if file.parent == root:
            raise TrainingError(f"Put {file} and its DICOM files in a folder for that patient.")
        images = read_dicom(file.parent) if read_dicom else ()
        if not images:
            raise TrainingError(f"The mask {file} has no MR images in its folder.")
        volume, to_patient = _load(file)
        labels = as_mask(volume, CLASSES, volume.shape, file)
        # ITK-SNAP keeps a series' slices on the last axis; other tools may not.
        normals = np.abs(images[0].plane.normal @ np.linalg.inv(to_patient[:3, :3]).T)
        axis = 2 if labels.shape[2] == min(labels.shape) else int(normals.argmax())
        order = [*(n for n in range(3) if n != axis), axis]
        labels, to_patient = labels.transpose(order), to_patient[:3, [*order, 3]]
        outlined = np.flatnonzero((labels == DISC).any((0, 1)) & (labels == SAC).any((0, 1)))
        if not outlined.size:
            raise TrainingError(f"No slice of {file} has both a disc (1) and a dural sac (2).")
        # Every plane must match: a series with gaps or angles is saved as if it were regular.
        planes = [_corners_mm(labels, to_patient, index) for index in range(labels.shape[2])]
        slices = [_slice_at(corners, images, file) for corners in planes]
        for index in outlined:
            mask = _as_stored(labels[..., index], planes[index], slices[index], file)
            name = f"{file.relative_to(root).as_posix()} slice {index + 1}"
            yield case_of_slice(slices[index], file.relative_to(root).parts[0], name, mask=mask)


def _load(file: Path) -> tuple[NDArray[Any], Floats]:
    import nibabel
    from nibabel.filebasedimages import ImageFileError

    try:
        image: Any = nibabel.load(file)
        volume = np.atleast_3d(np.asarray(image.dataobj))
    except (ImageFileError, OSError, EOFError, zlib.error) as error:
        raise TrainingError(f"{file} is not a readable NIfTI file.") from error
    if volume.size != np.prod(volume.shape[:3]):
        raise TrainingError(f"The mask {file} holds several volumes; save one.")
    return volume.reshape(volume.shape[:3]), RAS_TO_LPS @ image.affine


def _corners_mm(labels: Mask, to_patient: Floats, index: int) -> Floats:
    """The first voxel of a plane of the mask, and the last along each of its two axes."""
    i, j = labels.shape[0] - 1, labels.shape[1] - 1
    corners: Floats = (
        np.array([(0, 0, index, 1), (i, 0, index, 1), (0, j, index, 1)]) @ to_patient.T
    )
    return corners


def _slice_at(corners: Floats, images: Sequence[Slice], file: Path) -> Slice:
    near = [each for each in images if np.abs(each.plane.distance_mm(corners)).max() < TOLERANCE_MM]
    if not near:
        raise TrainingError(
            f"The mask {file} does not lie on its folder's slices. "
            "A series of several slabs needs one mask for each slab."
        )
    if len(near) > 1:
        raise TrainingError(f"The mask {file} fits several images; keep only its series beside it.")
    return near[0]


def _as_stored(labels: Mask, corners: Floats, image: Slice, file: Path) -> Mask:
    """A plane of the mask in the rows and columns of its slice."""
    start, along_first, along_second = image.plane.to_image(corners) - 0.5
    if abs(along_first[0] - start[0]) > abs(along_first[1] - start[1]):
        labels, along_first, along_second = labels.T, along_second, along_first
    labels = labels[
        :: 1 if along_first[1] > start[1] else -1, :: 1 if along_second[0] > start[0] else -1
    ]
    mask = as_mask(labels, CLASSES, image.shape, file)
    reached = np.array([start, along_first, along_second])
    margins = np.array([reached.min(axis=0), np.array(image.shape[::-1]) - 1 - reached.max(axis=0)])
    if np.abs(margins).max() > 1:
        raise TrainingError(f"The mask {file} covers another field than its images do.")
    return mask
