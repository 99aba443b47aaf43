"""Findings in the order that a reader takes them: one measured image after another."""

from collections import Counter
from dataclasses import dataclass

from spine_models.findings import Assessment, Findings, Measurement, View


@dataclass(frozen=True)
class Section:
    """A measured slice or film, with the images that support it and the values from them all."""

    name: str  # unique in the study: "L4-L5", "Flexion"
    view: View
    supporting: tuple[View, ...]
    measurements: tuple[Measurement, ...]
    is_cross_section: bool  # it cuts one level, where a film shows many
    is_one_of_several: bool

    def qualifier(self, measurement: Measurement) -> str | None:
        """What tells the value from its namesakes on other images, where its level does not."""
        if self.is_cross_section:
            return None if measurement.level else self.name
        return self.name if self.is_one_of_several and measurement.position else None

    def title_of(self, measurement: Measurement) -> str:
        """A name that is unique in the study: "C2-C7 Cobb angle (Flexion)"."""
        qualifier = self.qualifier(measurement)
        return f"{measurement.title} ({qualifier})" if qualifier else measurement.title


def on_show(findings: Findings) -> Findings:
    """Without the supporting views that gave no value, which only a reader's correction needs."""
    used = {m.key for m in findings.measurements}
    spare = {view.key for view in findings.views if view.role == "supporting"} - used
    views = tuple(view for view in findings.views if view.key not in spare)
    outlines = tuple(outline for outline in findings.outlines if outline.key not in spare)
    return findings.model_copy(update={"views": views, "outlines": outlines})


def sections(assessment: Assessment) -> list[Section]:
    groups: list[list[View]] = []
    for view in assessment.views:
        if view.role == "measured":
            groups.append([view])
        elif view.role == "supporting" and groups:
            groups[-1].append(view)
    outlined = {outline.key for outline in assessment.outlines}
    found: list[Section] = []
    seen: Counter[str] = Counter()
    for view, *supporting in groups:
        keys = {view.key, *(other.key for other in supporting)}
        values = tuple(m for m in assessment.measurements if m.key in keys)
        if values:
            name = view.level or view.title
            seen[name] += 1
            found.append(
                Section(
                    name=name if seen[name] == 1 else f"{name} #{seen[name]}",
                    view=view,
                    supporting=tuple(supporting),
                    measurements=values,
                    is_cross_section=view.key in outlined,
                    is_one_of_several=len(groups) > 1,
                )
            )
    if sum(len(section.measurements) for section in found) != len(assessment.measurements):
        raise ValueError("each measurement needs one measured or supporting view of its image")
    return found
