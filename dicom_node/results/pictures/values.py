"""Values as blocks. A flagged one is inverted, carries a triangle and names its threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from dicom_node.results import tables
from dicom_node.results.marks import Colour
from dicom_node.results.pictures.blocks import (
    AMBER,
    BLACK,
    GREY,
    PANEL,
    WHITE,
    Block,
    column,
    line,
    paragraph,
    row,
)
from dicom_node.results.tables import Column, Footnotes, Table
from spine_models.findings import Measurement
from spine_models.summary import capital

SMALL = 18
_GAP = 3


@dataclass(frozen=True)
class Values:
    """The values of one sheet, which collects their footnotes."""

    in_full: bool  # every interval and earlier value; else only those that matter at a glance
    footnotes: Footnotes = field(default_factory=Footnotes)

    def table(
        self, table: Table, width: int, size: int, pictures: Mapping[str, Block] | None = None
    ) -> Block:
        """`pictures` stand beside the rows' headings."""
        names = {name: paragraph(name, 110, min(size, 28), bold=True) for name in table.rows}
        name_width = max(76, *(name.width + 20 for name in names.values()))
        heads = {
            name: row([block.boxed(name_width, 0), (pictures or {}).get(name, Block(0, 0))], 0, 0.5)
            for name, block in names.items()
        }
        head_width = max(head.width for head in heads.values())
        cell_width = min((width - head_width) // len(table.columns) - _GAP, 220)
        titles = [self._heading(heading, cell_width) for heading in table.columns]
        lines = [row([Block(head_width, 1), *titles], _GAP, align=1)]
        for name, values in table.rows.items():
            cells = [self._cell(m, cell_width, size) for m in values]
            # The numbers of a row stand level, whatever is written under some of them.
            tallest = max(cell.height for cell in cells)
            cells = [replace(cell, height=tallest) for cell in cells]
            height = max(heads[name].height, tallest + 6)
            boxes = [
                cell.boxed(cell_width, height).on(_ground(m))
                for cell, m in zip(cells, values, strict=True)
            ]
            lines.append(row([heads[name].boxed(head_width, height).on(PANEL), *boxes], _GAP))
        return column(lines, _GAP)

    def listed(self, values: Sequence[Measurement], width: int, *, levels: bool = True) -> Block:
        """One line each: the name, then the value with its unit."""
        lines = []
        for m in values:
            ink, faint = _inks(m)
            size = 30 if m.headline else 23
            value = self._marked(m.text.replace("-", "−"), m, size)
            name = capital(m.title if levels else m.label)
            room = width - value.width - 24
            beside = room >= 150
            ink = ink if m.headline else faint
            left = paragraph(name, room - 12 if beside else width - 24, 22, ink, bold=m.headline)
            if beside:
                first = row([left.boxed(room, 0, align=0), value], align=0.5)
            else:
                first = column([left.boxed(width - 24, 0, align=0), value], align=1)
            entry = column([first, row(self._remarks(m, width // 2), gap=18)], align=1)
            lines.append(entry.padded(12, 4).on(_ground(m)))
        return column(lines, _GAP)

    def _heading(self, heading: Column, width: int) -> Block:
        colour = WHITE if heading.headline else GREY
        name = paragraph(heading.label, width - 8, 19, colour, bold=True, align=0.5)
        unit = paragraph(heading.unit, width - 4, SMALL, GREY, align=0.5)
        return column([name, unit], align=0.5).boxed(width, 0)

    def _cell(self, measurement: Measurement | None, width: int, size: int) -> Block:
        if measurement is None:
            return line("–", size, GREY)
        value = self._marked(tables.number(measurement.value, measurement), measurement, size)
        return column([value, *self._remarks(measurement, width - 6)], align=0.5)

    def _marked(self, text: str, measurement: Measurement, size: int) -> Block:
        ink, faint = _inks(measurement)
        value = line(text, size, ink, bold=measurement.headline or bool(measurement.flags))
        return row([value, line(self.footnotes.mark(measurement), SMALL, faint)], gap=3)

    def _remarks(self, measurement: Measurement, width: int) -> list[Block]:
        ink, faint = _inks(measurement)
        changed = bool(measurement.change and measurement.change.significant)
        compared = self.in_full or tables.is_worth_comparing(measurement)
        detailed = self.in_full or measurement.headline
        remarks = [
            (tables.flag_text(measurement), True),
            (tables.interval_text(measurement) if detailed else None, False),
            (tables.prior_text(measurement) if compared else None, changed),
        ]
        return [
            paragraph(text, width, SMALL, ink if strong else faint, bold=strong, align=0.5)
            for text, strong in remarks
            if text
        ]


def _ground(measurement: Measurement | None) -> Colour:
    return AMBER if measurement and measurement.flags else PANEL


def _inks(measurement: Measurement) -> tuple[Colour, Colour]:
    return (BLACK, BLACK) if measurement.flags else (WHITE, GREY)
