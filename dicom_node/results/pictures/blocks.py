"""Layout by stacking rectangles, so that nothing can lie on top of anything else."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files

from PIL import Image, ImageDraw, ImageFont

from dicom_node.results.marks import Colour

BLACK, PANEL, RULE = (0, 0, 0), (22, 25, 30), (58, 63, 72)
WHITE, GREY, AMBER = (244, 245, 247), (172, 180, 191), (255, 196, 46)

FONTS = {
    bold: str(files("font_source_sans_pro") / "files" / f"SourceSansPro-{weight}.ttf")
    for bold, weight in ((False, "Regular"), (True, "Semibold"))
}


@dataclass(frozen=True, slots=True)
class Paint:
    """A picture, or a colour that fills a box or shows through a mask."""

    x: int
    y: int
    size: tuple[int, int]
    source: Image.Image | Colour
    mask: Image.Image | None = None


@dataclass(frozen=True, slots=True)
class Block:
    width: int
    height: int
    paints: tuple[Paint, ...] = ()

    @classmethod
    def of(cls, image: Image.Image) -> "Block":
        return cls(*image.size, (Paint(0, 0, image.size, image),))

    def at(self, x: int, y: int) -> list[Paint]:
        return [Paint(p.x + x, p.y + y, p.size, p.source, p.mask) for p in self.paints]

    def boxed(self, width: int, height: int, align: float = 0.5) -> "Block":
        """In a box at least as large: centred in height, and from 0 (left) to 1 in width."""
        width, height = max(width, self.width), max(height, self.height)
        x, y = round((width - self.width) * align), (height - self.height) // 2
        return Block(width, height, tuple(self.at(x, y)))

    def padded(self, x: int, y: int) -> "Block":
        return self.boxed(self.width + 2 * x, self.height + 2 * y)

    def on(self, colour: Colour) -> "Block":
        return replace(self, paints=(Paint(0, 0, (self.width, self.height), colour), *self.paints))

    def render(self) -> Image.Image:
        image = Image.new("RGB", (self.width, self.height), BLACK)
        for p in self.paints:
            image.paste(p.source, (p.x, p.y, p.x + p.size[0], p.y + p.size[1]), p.mask)
        return image


def row(blocks: Iterable[Block], gap: int = 0, align: float = 0) -> Block:
    """Side by side, aligned from 0 (top) to 1 (bottom)."""
    blocks = [block for block in blocks if block.width]
    height, x, paints = max((block.height for block in blocks), default=0), 0, []
    for block in blocks:
        paints += block.at(x, round((height - block.height) * align))
        x += block.width + gap
    return Block(max(x - gap, 0), height, tuple(paints))


def column(blocks: Iterable[Block], gap: int = 0, align: float = 0) -> Block:
    """One under another, aligned from 0 (left) to 1 (right)."""
    blocks = [block for block in blocks if block.height]
    width, y, paints = max((block.width for block in blocks), default=0), 0, []
    for block in blocks:
        paints += block.at(round((width - block.width) * align), y)
        y += block.height + gap
    return Block(width, max(y - gap, 0), tuple(paints))


def line(text: str | None, size: int, colour: Colour = WHITE, *, bold: bool = False) -> Block:
    if not text:
        return Block(0, 0)
    return _set(text.split(" "), size, colour, bold)


def paragraph(
    text: str,
    width: int,
    size: int,
    colour: Colour = WHITE,
    *,
    bold: bool = False,
    align: float = 0,
) -> Block:
    """Text wrapped at spaces; a word that is wider than `width` is broken."""
    lines: list[list[str]] = [[]]
    used, space = 0, _advance(" ", size, bold)
    for word in (
        part for whole in text.split(" ") if whole for part in _broken(whole, width, size, bold)
    ):
        length = _advance(word, size, bold)
        if used + length > width and lines[-1]:
            lines.append([])
            used = 0
        lines[-1].append(word)
        used += length + space
    return column((_set(words, size, colour, bold) for words in lines if words), align=align)


def _broken(word: str, width: int, size: int, bold: bool) -> list[str]:
    if _advance(word, size, bold) <= width or len(word) == 1:
        return [word]
    half = len(word) // 2
    return _broken(word[:half], width, size, bold) + _broken(word[half:], width, size, bold)


def _set(words: Sequence[str], size: int, colour: Colour, bold: bool) -> Block:
    """Word by word, because rasterising is slow and nearly every word comes again."""
    x, space, paints = 0, _advance(" ", size, bold), []
    for word in filter(None, words):
        mask = _mask(word, size, bold)
        paints.append(Paint(x, 0, mask.size, colour, mask))
        x += mask.width + space
    return Block(max(x - space, 0), _leading(size), tuple(paints))


def _leading(size: int) -> int:
    return round(size * 1.25)


@lru_cache(maxsize=8192)
def _advance(word: str, size: int, bold: bool) -> int:
    return max(round(_font(size, bold).getlength(word)), 1)


@lru_cache(maxsize=4096)
def _mask(word: str, size: int, bold: bool) -> Image.Image:
    mask = Image.new("L", (_advance(word, size, bold), _leading(size)))
    ImageDraw.Draw(mask).text((0, round(size * 0.95)), word, 255, _font(size, bold), anchor="ls")
    return mask


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONTS[bold], size, layout_engine=ImageFont.Layout.BASIC)
