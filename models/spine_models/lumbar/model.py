"""The lumbar model: find the discs, choose their slices, outline them, and read them again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from spine_models.findings import Assessment, Declined
from spine_models.folder import ModelError, ModelFolder
from spine_models.geometry import centroid
from spine_models.inputs import MRStudy, Slice
from spine_models.lumbar import checks
from spine_models.lumbar.assessment import Measured, Refused, assemble, explain
from spine_models.lumbar.axial import Drawing, draw, locate
from spine_models.lumbar.calibration import Calibration
from spine_models.lumbar.levels import Column, Cut
from spine_models.lumbar.parts import load_unet
from spine_models.lumbar.plan import plan_study
from spine_models.lumbar.sagittal import find_column
from spine_models.lumbar.second_reader import SecondReader
from spine_models.networks.runtime import choose_device
from spine_models.networks.unet import UNet

MOST_SAGITTAL_STACKS = 3
SAME_DISC_MM = 45  # between a disc's centre on the axial slice and on the sagittal one
ELSEWHERE = "does not show the disc where the sagittal series does"


@dataclass(frozen=True)
class Networks:
    locator: UNet
    outlines: UNet
    discs: UNet
    second_reader: SecondReader

    @classmethod
    def load(cls, folder: ModelFolder, device_name: str) -> "Networks":
        device = choose_device(device_name)
        return cls(
            locator=load_unet(folder, "locator", device),
            outlines=load_unet(folder, "outlines", device),
            discs=load_unet(folder, "discs", device),
            second_reader=SecondReader.load(folder, device),
        )

    def column_of(self, study: MRStudy) -> Column | None:
        """The discs of the first sagittal stack that can be numbered, or else that shows any."""
        frames = {stack.frame_of_reference for stack in study.axial} - {None}
        stacks = [stack for stack in study.sagittal if stack.frame_of_reference in frames]
        unnumbered = None
        for stack in stacks[:MOST_SAGITTAL_STACKS]:
            try:
                column = find_column(self.discs, stack)
            except Declined:  # a damaged image makes the stack unusable, not the study
                continue
            if column and column.numbered:
                return column
            unnumbered = unnumbered or column
        return unnumbered

    def read(self, cuts: Sequence[Cut]) -> list[Measured | Refused]:
        """Measure the slices together, or say what is wrong with each."""
        answers: dict[Cut, Measured | Refused] = {
            cut: Refused(cut, damage=damage) for cut in cuts if (damage := _damage(cut.image))
        }
        whole = [cut for cut in cuts if cut not in answers]
        spots = dict(zip(whole, locate(self.locator, [cut.image for cut in whole]), strict=True))
        for cut, spot in spots.items():
            if objection := checks.spot_objection(spot, numbered=bool(cut.level)):
                answers[cut] = Refused(cut, objection)
        spots = {cut: spot for cut, spot in spots.items() if cut not in answers}
        middles = draw(self.outlines, list(spots.values()))
        seconds = self.second_reader.read(list(spots.values()))
        for (cut, spot), middle, second in zip(spots.items(), middles, seconds, strict=True):
            objection = _objection(cut, middle) if middle else checks.NOT_LUMBAR
            if objection or not middle:
                answers[cut] = Refused(cut, objection)
                continue
            beside = [spot.on(image) for image in cut.neighbours if not _damage(image)]
            others = draw(self.outlines, beside, glances=2)
            clear = tuple(other for other in others if other and checks.sac_is_clear(other))
            answers[cut] = Measured(cut, middle, clear, len(cut.neighbours) - len(clear), second)
        return [answers[cut] for cut in cuts]


def _damage(image: Slice) -> str | None:
    try:
        finite = np.isfinite(image.pixels).all()
    except Declined as declined:
        return declined.reason
    return None if finite else "The image holds values that are not numbers."


def _objection(cut: Cut, drawing: Drawing) -> str | None:
    if cut.disc:
        plane = cut.image.plane
        offset = centroid(drawing.section.disc) - plane.to_image(cut.disc.centre_mm)
        if np.linalg.norm(offset * plane.spacing_mm) > SAME_DISC_MM:
            return ELSEWHERE
    return checks.drawing_objection(drawing, numbered=bool(cut.level))


@dataclass(frozen=True)
class LumbarModel:
    networks: Networks
    calibration: Calibration

    @classmethod
    def load(cls, folder: ModelFolder, device: str) -> "LumbarModel":
        try:
            calibration = Calibration.model_validate(folder.manifest.calibration)
        except ValidationError as error:
            raise ModelError(f"The model in {folder.path} has not been calibrated.") from error
        return cls(Networks.load(folder, device), calibration)

    def assess(self, study: MRStudy) -> Assessment:
        return self._assess(study, self.networks.column_of(study))

    def _assess(self, study: MRStudy, column: Column | None) -> Assessment:
        plan = plan_study(study, column)
        answers = self.networks.read([cuts[0] for cuts in plan.discs])
        for turn in range(1, max(map(len, plan.discs), default=0)):
            again = {
                n: cuts[turn]
                for n, cuts in enumerate(plan.discs)
                if isinstance(answers[n], Refused) and turn < len(cuts)
            }
            for n, answer in zip(again, self.networks.read(list(again.values())), strict=True):
                answers[n] = answer if isinstance(answer, Measured) else answers[n]
        measured = [answer for answer in answers if isinstance(answer, Measured)]
        refused = [answer for answer in answers if isinstance(answer, Refused)]
        if not measured and any(each.objection == ELSEWHERE for each in refused):
            return self._assess(study, None)  # the two series do not share their geometry after all
        if not measured:
            raise explain(plan, refused, of_spine=self._shows_spine(study, column, refused))
        return assemble(answers, plan, column, self.calibration)

    def _shows_spine(self, study: MRStudy, column: Column | None, refused: list[Refused]) -> bool:
        """Whether a study that gave no values is of the lumbar spine all the same."""
        if column and column.numbered:
            return True
        if refused:
            return any(each.objection not in (None, checks.NOT_LUMBAR) for each in refused)
        slices = study.axial[0].slices if study.axial else ()
        sample = [
            image
            for image in slices[len(slices) // 6 :: 1 + len(slices) // 3]
            if not _damage(image)
        ]
        spots = locate(self.networks.locator, sample)
        return any(not checks.spot_objection(spot, numbered=False) for spot in spots)
