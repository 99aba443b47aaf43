"""The findings on one A4 page, as text that can be selected and copied."""

from collections.abc import Iterator
from functools import cache
from io import BytesIO
from typing import Any
from xml.sax.saxutils import escape

from reportlab import platypus, rl_config
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import simpleSplit
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from dicom_node.images.header import Header
from dicom_node.images.sources import Sources
from dicom_node.results import tables
from dicom_node.results.pictures.blocks import FONTS
from dicom_node.results.pictures.sheets import strip_of_figures
from dicom_node.results.tables import Footnotes, Table
from spine_models.findings import Findings, Measurement
from spine_models.sections import sections
from spine_models.summary import (
    capital,
    has_values,
    made_by,
    plain,
    provenance,
    remarks,
    shorten,
    summarise,
)

rl_config.useA85 = 0  # binary streams: ASCII85, written in Python, costs more than the whole page

_MARGIN = 36
_WIDTH, _HEIGHT = A4[0] - 2 * _MARGIN, A4[1] - 2 * _MARGIN
_REGULAR, _BOLD = "spinenode-regular", "spinenode-bold"
_RULE, _FLAGGED = HexColor("#b8bec7"), HexColor("#ffdf8a")
_CELL_SIZE = 8.5


def report_page(findings: Findings, sources: Sources, revision: int) -> bytes:
    _fonts()
    subject = "spine measurements" if has_values(findings) else "no measurements"
    title = f"{findings.title}: {subject}"
    story = [
        _prose(title, 18, _BOLD),
        _prose(_identity(sources.latest.header), 10),
        platypus.HRFlowable("100%", 0.6, color=_RULE, spaceAfter=6),
        _prose(summarise(findings), 11),
    ]
    small_print = remarks(findings)
    if has_values(findings):
        footnotes = Footnotes()
        story.append(_figures(findings, sources))
        story += _laid_out(list(_tables(findings)), footnotes)
        footing = tables.footing(findings.measurements)
        key = [f"{capital(footing)}."] * bool(footing) + tables.key(findings)
        small_print = [" ".join([*key, *footnotes.texts]), " ".join(small_print)]
    story += [_prose(text, 8.5) for text in small_print]
    story.append(_prose(f"{provenance(findings)} {made_by(findings, revision)}", 9, _BOLD))
    file = BytesIO()
    canvas = Canvas(file, A4, lang="en")
    canvas.setTitle(title)
    page = platypus.KeepInFrame(_WIDTH, _HEIGHT, story, mode="shrink")
    _, height = page.wrapOn(canvas, _WIDTH, _HEIGHT)
    page.drawOn(canvas, _MARGIN, _MARGIN + _HEIGHT - height)
    canvas.save()
    return file.getvalue()


@cache
def _fonts() -> TTFont:
    regular = TTFont(_REGULAR, FONTS[False])
    registerFont(regular)
    registerFont(TTFont(_BOLD, FONTS[True]))
    return regular


def _identity(header: Header) -> str:
    """A name is printed in the first of its spellings that the font has; never as empty boxes."""
    glyphs = _fonts().face.charToGlyph
    spellings = [plain(name.replace("^", " ")) for name in header.patient_name.split("=")]
    printable = (name for name in spellings if name and all(ord(c) in glyphs for c in name))
    fields = {
        "Patient": next(printable, "(see the PACS for the name)" if any(spellings) else ""),
        "ID": header.patient_id,
        "Born": header.birth_date,
        "Study": header.study_date,
        "Accession": header.accession,
    }
    shown = (f"{name}: {shorten(plain(str(value)), 80)}" for name, value in fields.items() if value)
    return "  ·  ".join(shown) or "The images name no patient."


def _prose(text: str, size: float, font: str = _REGULAR) -> platypus.Flowable:
    style = ParagraphStyle("", fontName=font, fontSize=size, leading=1.25 * size, spaceAfter=5)
    return platypus.Paragraph(escape(text), style)


def _figures(findings: Findings, sources: Sources) -> platypus.Flowable:
    strip, file = strip_of_figures(findings, sources), BytesIO()
    strip.save(file, "JPEG", quality=88, subsampling=0)
    scale = min(_WIDTH / strip.width, 300 / strip.height)
    image = platypus.Image(file, strip.width * scale, strip.height * scale)
    image.spaceAfter = 6
    return image


def _tables(findings: Findings) -> Iterator[Table]:
    found = sections(findings)
    if all(section.is_cross_section for section in found):
        yield tables.across(found)
    else:
        yield from tables.across_films(found)


def _laid_out(found: list[Table], footnotes: Footnotes) -> list[platypus.Flowable]:
    """Narrow tables share the page's width, so that three films fit at a legible size."""
    story = [_table(table, _WIDTH, footnotes) for table in found if len(table.columns) > 2]
    half = _WIDTH / 2
    if narrow := [_table(t, half - 8, footnotes) for t in found if len(t.columns) <= 2]:
        style = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LEFTPADDING", (0, 0), (-1, -1), 0)]
        story.append(platypus.Table([[narrow[:1], narrow[1:]]], half, style=style, hAlign="LEFT"))
    return story


def _table(table: Table, room: float, footnotes: Footnotes) -> platypus.Flowable:
    first = 70 if any(" " in name for name in table.rows) else 46
    width = min((room - first) / len(table.columns), 130)
    headings = [
        "\n".join([*simpleSplit(column.label, _BOLD, _CELL_SIZE, width - 6), column.unit])
        for column in table.columns
    ]
    cells = [["", *headings]]
    style: list[Any] = [
        ("FONT", (0, 0), (-1, -1), _REGULAR, _CELL_SIZE, 1.15 * _CELL_SIZE),
        ("FONT", (0, 0), (-1, 0), _BOLD),
        ("FONT", (0, 0), (0, -1), _BOLD),
        ("ALIGN", (1, 0), (-1, -1), "CENTER"),
        ("VALIGN", (0, 1), (-1, -1), "MIDDLE"),
        ("LINEBELOW", (0, 0), (-1, -1), 0.4, _RULE),
        ("TOPPADDING", (0, 0), (-1, -1), 1),
        ("BOTTOMPADDING", (0, 0), (-1, -1), 2),
        ("LEFTPADDING", (0, 0), (0, -1), 0),
    ]
    for y, (name, values) in enumerate(table.rows.items(), start=1):
        cells.append([name, *(_cell(m, width, footnotes) for m in values)])
        for x, m in enumerate(values, start=1):
            if m and m.flags:
                style += [("BACKGROUND", (x, y), (x, y), _FLAGGED), ("FONT", (x, y), (x, y), _BOLD)]
    widths = [first] + [width] * len(headings)
    return platypus.Table(cells, widths, style=style, hAlign="LEFT", spaceAfter=7)


def _cell(measurement: Measurement | None, width: float, footnotes: Footnotes) -> str:
    if measurement is None:
        return "–"
    interval, mark = tables.interval_text(measurement), footnotes.mark(measurement)
    parts = [
        tables.number(measurement.value, measurement),
        interval and f"({interval})",
        mark and f"[{mark}]",
    ]
    lines = simpleSplit(" ".join(filter(None, parts)), _BOLD, _CELL_SIZE, width - 2)
    prior = tables.prior_text(measurement) if tables.is_worth_comparing(measurement) else None
    lines += filter(None, [tables.flag_text(measurement), prior])
    return "\n".join(lines)
