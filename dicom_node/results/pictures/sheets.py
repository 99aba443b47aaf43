"""The pictures themselves: a study's summary, one overlay for each measured image, and a note."""

from collections.abc import Sequence

from PIL import Image

from dicom_node.images.sources import Sources
from dicom_node.results import tables
from dicom_node.results.pictures.blocks import (
    AMBER,
    BLACK,
    GREY,
    RULE,
    Block,
    column,
    line,
    paragraph,
    row,
)
from dicom_node.results.pictures.figure import Figure, legend
from dicom_node.results.pictures.values import SMALL, Values
from spine_models.findings import Findings, Measurement
from spine_models.sections import Section, sections
from spine_models.summary import (
    has_values,
    is_partial,
    made_by,
    provenance,
    remarks,
    shorten,
    summarise,
)

_MOST_ABREAST = 4
_WIDEST, _WIDE, _NARROW, _GAP = 1560, 1400, 1000, 22


def summary_picture(findings: Findings, sources: Sources, revision: int = 1) -> Image.Image:
    """The whole study at a glance, or the note that says why there is nothing to show."""
    if not has_values(findings):
        return _note(findings, revision)
    found, values = sections(findings), Values(in_full=False)
    arrange = _levels if all(section.is_cross_section for section in found) else _films
    body = arrange(findings, sources, found, values)
    return _sheet(findings, revision, "", findings.measurements, body, values)


def overlay_picture(
    findings: Findings, sources: Sources, section: Section, revision: int = 1
) -> Image.Image:
    """One measured image, with every line and every value that it gave."""
    figure, values = Figure(findings, sources, section.view), Values(in_full=True)
    if section.is_cross_section:
        panel = [values.listed(section.measurements, _NARROW - 560 - _GAP, levels=False)]
        for view in section.supporting:
            inset = Figure(findings, sources, view)
            names = ", ".join(m.label for m in section.measurements if m.key == view.key)
            caption = paragraph(f"The slice of the {names}", 230, SMALL, GREY)
            image = Block.of(inset.image(inset.viewport((170, 170))))
            panel.append(row([image, caption], gap=12, align=0.5))
        body = row([_with_legend([figure], (560, 600)), column(panel, 12)], _GAP)
    else:
        panel = _tabled(section.measurements, _WIDE - 500 - _GAP, values)
        height = min(max(column(panel, 14).height - 60, 700), 1000)
        body = row([_with_legend([figure], (500, height)), column(panel, 14)], _GAP)
    return _sheet(findings, revision, section.name, section.measurements, body, values)


def strip_of_figures(findings: Findings, sources: Sources) -> Image.Image:
    """The summary's figures without its tables, for a page that sets its own."""
    found = sections(findings)
    figures = [Figure(findings, sources, section.view, every_line=False) for section in found]
    names = [line(section.name, 24, bold=True) for section in found]
    if all(section.is_cross_section for section in found):
        shown = [column(pair, align=0.5) for pair in zip(names, _crops(figures, 270), strict=True)]
        body = _grid(shown, 3, 8)
        body = row([*(f.labelled((340, 580)) for f in _overviews(findings, sources)), body], _GAP)
    else:
        shown = [figure.labelled((440, 560 if len(found) == 1 else 440)) for figure in figures]
        body = row((column(pair, align=0.5) for pair in zip(names, shown, strict=True)), _GAP)
    return column([body, _legend(figures, body.width)], 6).padded(14, 10).render()


def _crops(figures: list[Figure], side: int, *, close_up: bool = False) -> list[Block]:
    """Each cross-section's anatomy, all at one scale so that the eye can compare them."""
    size = side, side
    zoom = min(figure.viewport(size, close_up=close_up).zoom for figure in figures)
    zoom *= 0.8 if close_up else 1.15
    return [Block.of(f.image(f.viewport(size, zoom, close_up=close_up))) for f in figures]


def _overviews(findings: Findings, sources: Sources) -> list[Figure]:
    return [Figure(findings, sources, v) for v in findings.views if v.role == "overview"][:1]


def _levels(findings: Findings, sources: Sources, found: list[Section], values: Values) -> Block:
    figures = [Figure(findings, sources, section.view) for section in found]
    overviews = _overviews(findings, sources)
    side = min(max(800 // len(found), 150), 160 if overviews else 260)
    pairs = zip(found, _crops(figures, side), _crops(figures, side, close_up=True), strict=True)
    crops = {section.name: row(pair, 3) for section, *pair in pairs}
    width = _WIDEST - (380 + _GAP) * len(overviews)
    table = values.table(tables.across(found), width, 32, crops)
    panel = column([table, _legend(figures, width)], gap=6)
    size = 380, min(max(table.height, 640), 900)
    return row([*(figure.labelled(size) for figure in overviews), panel], _GAP)


def _films(findings: Findings, sources: Sources, found: list[Section], values: Values) -> Block:
    figures = [Figure(findings, sources, section.view, every_line=False) for section in found]
    if len(found) == 1:
        panel = column(_tabled(found[0].measurements, _WIDE - 520 - _GAP, values), 14)
        return row([_with_legend(figures, (520, max(panel.height - 56, 700))), panel], _GAP)
    # Each film with what matters on it, and below them what only two films together can give.
    width = (_WIDE + _GAP) // min(len(found), _MOST_ABREAST) - _GAP
    films, between = [], []
    for section, figure in zip(found, figures, strict=True):
        own = _foremost([m for m in section.measurements if m.position])
        between += [m for m in section.measurements if not m.position]
        title = line(section.name, 26, bold=True).boxed(width, 0)
        films.append(column([title, figure.labelled((width, 430)), values.listed(own, width)], 4))
    own_tables = tables.by_level([m for m in found[0].measurements if m.position])[1]
    left = [_titled(found[0].name, values.table(t, 880, 22)) for t in own_tables[:1]]
    singles, by_level = tables.by_level(between)
    width = _WIDE - sum(block.width + _GAP for block in left)
    motion = [values.listed(singles, width), *(values.table(t, width, 22) for t in by_level)]
    right = [_titled("Between the films", column(motion, 6))] if between else []
    return column(
        [_grid(films, _MOST_ABREAST, _GAP), _legend(figures, _WIDE), row(left + right, _GAP)], 10
    )


def _titled(title: str, block: Block) -> Block:
    return column([line(title, 24, bold=True), Block(block.width, 1).on(RULE), block], 4)


def _foremost(values: list[Measurement]) -> list[Measurement]:
    """A film's headline and flagged values, and the first few that changed."""
    shown = [m for m in values if m.headline or m.flags] or values[:2]
    changed = [m for m in values if m.change and m.change.significant and m not in shown]
    return shown + changed[:2]


def _grid(blocks: list[Block], abreast: int, gap: int) -> Block:
    return column((row(blocks[i : i + abreast], gap) for i in range(0, len(blocks), abreast)), gap)


def _tabled(measurements: Sequence[Measurement], width: int, values: Values) -> list[Block]:
    singles, by_level = tables.by_level(measurements)
    if len(by_level) < 2 or len(by_level[1].columns) > 2:
        return [values.listed(singles, width), *(values.table(t, width, 24) for t in by_level)]
    # The narrow table fits beside the lesser single values.
    lead = values.listed([m for m in singles if m.headline], width)
    wide, narrow = values.table(by_level[0], width, 24), values.table(by_level[1], 380, 24)
    rest = values.listed([m for m in singles if not m.headline], width - narrow.width - _GAP)
    return [lead, wide, row([narrow, rest], _GAP, align=1)]


def _with_legend(figures: list[Figure], size: tuple[int, int]) -> Block:
    return column([figures[0].labelled(size), _legend(figures, size[0])], gap=4, align=0.5)


def _legend(figures: list[Figure], width: int) -> Block:
    entries = legend(figures)
    side_by_side = row(entries, _GAP)
    return side_by_side if side_by_side.width <= width else column(entries)


def _sheet(
    findings: Findings,
    revision: int,
    subject: str,
    shown: Sequence[Measurement],
    body: Block,
    values: Values,
) -> Image.Image:
    width = body.width if subject else max(body.width, _WIDE)
    title = line(" · ".join(filter(None, [findings.title, shorten(subject, 24)])), 34, bold=True)
    flagged = sum(bool(m.flags) for m in shown)
    if flagged:
        count = f"{flagged} value{'s' * (flagged > 1)} flagged"
        verdict = line(count, 24, BLACK, bold=True).padded(14, 4).on(AMBER)
    elif is_partial(findings.measurements):
        verdict = line("Measured in part only", 24, AMBER, bold=True)
    else:
        verdict = line("No value flagged", 24, GREY)
    room = width - title.width - verdict.width - 2 * _GAP
    footing = paragraph(tables.footing(shown), room, 22, GREY).boxed(room, 0, align=0)
    notes = [*values.footnotes.texts, *tables.key(findings)]
    prose = [paragraph(" ".join(texts), width, SMALL, GREY) for texts in (notes, remarks(findings))]
    header = row([title, footing, verdict], _GAP, align=0.5)
    return _framed([header, body, column(prose, 2)], findings, revision, width)


def _note(findings: Findings, revision: int) -> Image.Image:
    title = line("Spine: no measurements", 44, BLACK, bold=True).padded(18, 8).on(AMBER)
    text = paragraph(summarise(findings), _NARROW - 100, 34).padded(0, 30)
    comment = paragraph(" ".join(remarks(findings)), _NARROW - 100, 26)
    return _framed([title, text, comment], findings, revision, _NARROW - 100)


def _framed(blocks: list[Block], findings: Findings, revision: int, width: int) -> Image.Image:
    rule = Block(width, 1).on(RULE)
    footer = paragraph(f"{provenance(findings)} {made_by(findings, revision)}", width, SMALL)
    return column([*blocks, column([rule, footer], 6)], 12).padded(20, 14).render()
