"""Grayscale Softcopy Presentation States: our marks over the source images, at full resolution."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import highdicom as hd
import numpy as np
from pydicom import Dataset

from dicom_node.results.annotations import LAYERS, annotations, in_ascii
from dicom_node.results.filing import Filing, names_of, new_uid
from dicom_node.results.objects import ObjectKind
from spine_models.findings import View


class _Display(NamedTuple):
    """What a presentation state fixes for all of its images, in place of their own headers."""

    series_uid: str
    multi_frame_uid: str | None
    size: tuple[int, int]
    aspect: Fraction  # a pixel's height over its width
    rescale: tuple[float, float] | None  # slope and intercept
    inverse: bool


def presentation_states(filing: Filing) -> Iterator[Dataset]:
    """As few as possible, so that a reader who scrolls through a series keeps the marks."""
    findings = filing.findings
    marked = {mark.key for mark in (*findings.outlines, *findings.landmarks)}
    groups: dict[_Display, list[View]] = defaultdict(list)
    for view in findings.views:
        if view.key in marked:
            groups[_display(filing, view)].append(view)
    series_uid = new_uid()
    for number, (display, views) in enumerate(groups.items(), start=1):
        yield _state(filing, display, views, series_uid, number)


def _display(filing: Filing, view: View) -> _Display:
    source, frame = filing.sources.dataset(view.image_uid), filing.sources.frame(view.key)
    across, down = view.spacing_mm or (1, view.pixel_aspect)
    slope = frame.number_of("RescaleSlope")
    return _Display(
        series_uid=source.SeriesInstanceUID,
        multi_frame_uid=view.image_uid if view.frame else None,
        size=(source.Columns, source.Rows),
        aspect=Fraction(down / across).limit_denominator(10_000),
        rescale=(slope, frame.number_of("RescaleIntercept") or 0.0) if slope else None,
        inverse=source.PhotometricInterpretation == "MONOCHROME1",
    )


def _state(
    filing: Filing, display: _Display, views: list[View], series_uid: str, number: int
) -> Dataset:
    images = {view.image_uid: _stand_in(filing, view) for view in views}
    drawn = [item for view in views for item in annotations(filing, view, images[view.image_uid])]
    used = {item.GraphicLayer for item in drawn}
    modality = display.rescale and hd.ModalityLUTTransformation(
        rescale_slope=display.rescale[0], rescale_intercept=display.rescale[1], rescale_type="US"
    )
    state = hd.pr.GrayscaleSoftcopyPresentationState(
        referenced_images=list(images.values()),
        content_label="SPINE",
        content_description=in_ascii(names_of(views)),
        graphic_layers=[layer for layer in LAYERS.values() if layer.GraphicLayer in used],
        graphic_annotations=drawn,
        modality_lut_transformation=modality,
        voi_lut_transformations=[
            _window(filing, view, display, images[view.image_uid]) for view in views
        ],
        presentation_lut_transformation=hd.PresentationLUTTransformation(
            "INVERSE" if display.inverse else "IDENTITY"
        ),
        **filing.instance(ObjectKind.GSPS, series_uid, number),
    )
    area = state.DisplayedAreaSelectionSequence[0]
    area.PresentationPixelAspectRatio = list(display.aspect.as_integer_ratio())
    del area.PixelOriginInterpretation  # for tiled images only
    if display.multi_frame_uid:
        reference = state.ReferencedSeriesSequence[0].ReferencedImageSequence[0]
        reference.ReferencedFrameNumber = [view.frame for view in views]
    filing.name_body_part(state)
    return state


def _stand_in(filing: Filing, view: View) -> Dataset:
    image = filing.image_stand_in(view.image_uid)
    image.NumberOfFrames = len(filing.sources.instances[view.image_uid].frames)
    image.SharedFunctionalGroupsSequence = [Dataset()]
    return image


def _window(
    filing: Filing, view: View, display: _Display, image: Dataset
) -> hd.pr.SoftcopyVOILUTTransformation:
    """The image's own window or table; without either, one that shows it."""
    source, frame = filing.sources.dataset(view.image_uid), filing.sources.frame(view.key)
    centre, width = frame.number_of("WindowCenter"), frame.number_of("WindowWidth")
    function = frame.text("VOILUTFunction")
    table = next(iter(source.get("VOILUTSequence") or ()), None)
    has_window = centre is not None and width is not None and width >= 1
    if centre is None or width is None or not has_window:
        (centre, width), function = _full_range(filing, view, display), ""
    window = hd.pr.SoftcopyVOILUTTransformation(
        window_center=centre,
        window_width=width,
        voi_lut_function=function if function in ("SIGMOID", "LINEAR_EXACT") else None,
        referenced_images=hd.ReferencedImageSequence([image], referenced_frame_number=view.frame),
    )
    if (
        table
        and not has_window
        and len(table.get("LUTDescriptor") or ()) == 3
        and "LUTData" in table
    ):
        del window.WindowCenter, window.WindowWidth
        window.add_new("VOILUTSequence", "SQ", [_table(table, source.original_encoding[1])])
    return window


def _table(source: Dataset, little_endian: bool | None) -> Dataset:
    """The same curve in 16 bits: a presentation state does not allow an image's 10 to 15."""
    (entries, first, bits), data = source.LUTDescriptor, source.LUTData
    if isinstance(data, bytes):
        data = np.frombuffer(data, "<u2" if little_endian else ">u2")
    scaled = np.minimum(np.asarray(data) / (2**bits - 1), 1) * 0xFFFF
    table = Dataset()
    table.add_new("LUTDescriptor", "SS" if first < 0 else "US", [entries, first, 16])
    table.add_new("LUTData", "OW", scaled.round().astype("<u2").tobytes())
    return table


def _full_range(filing: Filing, view: View, display: _Display) -> tuple[float, float]:
    source = filing.sources.dataset(view.image_uid)
    slope, intercept = display.rescale or (1.0, 0.0)
    if display.inverse or slope < 0 or source.get("PresentationIntentType") == "FOR PROCESSING":
        # The decoded pixels are no longer the stored ones.
        low = -(2 ** (source.BitsStored - 1)) if source.PixelRepresentation else 0
        stored = np.array([low, low + 2**source.BitsStored - 1], float)
    else:
        stored = np.percentile(filing.sources.pixels(view.key)[::4, ::4], (0.1, 99.9))
    ends = stored * slope + intercept
    return round(float(ends.mean()), 2), round(float(np.ptp(ends)) + 1, 2)
