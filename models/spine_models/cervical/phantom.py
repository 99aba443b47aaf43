"""A drawn lateral neck as a study, with the measurements that its exact corners give."""

from spine_models.cervical.drawing import draw_neck
from spine_models.cervical.measure import landmarks_of, measure
from spine_models.findings import Assessment, Markup, Position, Scale, View
from spine_models.inputs import Radiograph, RadiographStudy
from spine_models.kind import Phantom

SPACING_MM = 0.3


def phantom(seed: int) -> Phantom[RadiographStudy]:
    drawing = draw_neck(seed, SPACING_MM)
    rows, columns = drawing.pixels.shape
    film = Radiograph(
        uid=f"2.25.{seed + 1}.2",
        shape=(rows, columns),
        decode=lambda: drawing.pixels,
        spacing_mm=(SPACING_MM, SPACING_MM),
        pixel_aspect=1,
        scale=Scale.CALIBRATED,
    )
    view = View(
        image_uid=film.uid,
        title="Lateral",
        spacing_mm=film.spacing_mm,
        position=Position.UNKNOWN,
        scale=film.scale,
    )
    markup = Markup(views=(view,), landmarks=landmarks_of(view, drawing.corners))
    truth = Assessment(views=markup.views, landmarks=markup.landmarks, measurements=measure(markup))
    return Phantom(RadiographStudy(films=(film,)), truth)
