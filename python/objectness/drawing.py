"""Boxes, their captions, and zones on a picture."""

import colorsys
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from objectness._support.checks import one_of
from objectness.results.proposals import Proposals
from objectness.results.zones import Outline

if TYPE_CHECKING:
    from objectness.results.frame import Frame

Colour = tuple[int, ...]
Canvas = NDArray[np.uint8]

PLAIN, ZONE, IGNORED = (60, 255, 90), (255, 225, 70), (150, 150, 150)
# Steps of the golden ratio around the hue circle keep consecutive ids far apart.
HUE_STEP = 0.6180339887
LONGEST_CAPTION = 60
MOST_CAPTIONS = 50


def colour_of(box_id: int | None) -> Colour:
    if box_id is None:
        return PLAIN
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(box_id * HUE_STEP % 1, 0.85, 1))


def ids_of(proposals: Proposals) -> list[int | None]:
    return [None] * len(proposals) if proposals.ids is None else list(proposals.ids.tolist())


def labels_of(found: Proposals) -> list[str | None]:
    return found.labels or [None] * len(found)


def captions_of(found: Proposals) -> list[str]:
    """Such as `#3 cat 0.91`."""
    parts = zip(ids_of(found), labels_of(found), found.scores.tolist(), strict=True)
    return [
        " ".join(filter(None, (None if box_id is None else f"#{box_id}", label, f"{score:.2f}")))
        for box_id, label, score in parts
    ]


def draw_boxes(rgb: Canvas, proposals: Proposals) -> Canvas:
    """A copy of the picture with the boxes outlined, the best on top, coloured by id if they have ids."""
    _outline_boxes(canvas := rgb.copy(), proposals)
    return canvas


def draw_frame(frame: "Frame", proposals: int | None = None, channel_order: str = "rgb") -> Canvas:
    """The frame's picture with its zones, and with its objects or else this many of its best proposals."""
    canvas = frame.to_ndarray(channel_order)
    # Colours are written through a view that is always RGB.
    rgb = canvas[..., :: -1 if one_of("channel_order", channel_order, ("rgb", "bgr")) == "bgr" else 1]
    size = frame.width, frame.height
    if frame.ignored:
        canvas[_hatching(tuple(map(tuple, frame.ignored)), size)] = IGNORED
    for name, outline in frame.zones.items():
        rgb[_stroke(tuple(outline), size)] = ZONE
        count = f": {frame.counts[name]}" if name in frame.counts else ""
        _caption(rgb, name + count, min(outline, key=sum), ZONE)
    shown = frame.objects if proposals is None else frame.proposals[:proposals]
    _outline_boxes(rgb, shown)
    if proposals is None:
        captioned = list(zip(captions_of(shown), shown.xyxy[:, :2].tolist(), ids_of(shown), strict=True))
        for text, corner, box_id in captioned[:MOST_CAPTIONS][::-1]:
            _caption(rgb, text, corner, colour_of(box_id))
    return canvas


def line_width(width: int, height: int) -> int:
    return max(2, round(max(width, height) / 400))


def _outline_boxes(canvas: Canvas, found: Proposals) -> None:
    height, width = canvas.shape[:2]
    line = line_width(width, height)
    corners = np.clip(np.rint(found.xyxy), 0, (width, height, width, height)).astype(int).tolist()
    colours = [colour_of(box_id) for box_id in ids_of(found)]
    for (left, top, right, bottom), colour in zip(corners[::-1], colours[::-1], strict=True):
        box = canvas[top:bottom, left:right]
        box[:line] = box[-line:] = box[:, :line] = box[:, -line:] = colour


def _caption(canvas: Canvas, text: str, corner: Sequence[float], colour: Colour) -> None:
    """Above the corner, or as near to that as the picture allows."""
    height, width = canvas.shape[:2]
    size = max(10, round(max(width, height) / 70))
    ink = np.hstack([_word(word, size) for word in text[:LONGEST_CAPTION].split() or [""]])[:height, :width]
    left = min(max(round(corner[0]), 0), width - ink.shape[1])
    top = min(max(round(corner[1]) - ink.shape[0], 0), height - ink.shape[0])
    canvas[top : top + ink.shape[0], left : left + ink.shape[1]] = _shades(colour)[ink]


@functools.lru_cache(256)
def _shades(colour: Colour) -> Canvas:
    """From a pale form of the colour to black."""
    return np.outer(np.linspace(1, 0, 256), 0.6 * np.array(colour) + 0.4 * 255).astype(np.uint8)


@functools.lru_cache(1024)
def _word(text: str, size: int) -> Canvas:
    """How much ink is on each pixel."""
    from PIL import Image, ImageDraw, ImageFont

    font = ImageFont.load_default(size)
    image = Image.new("L", (round(font.getlength(text)) + size // 3, round(1.25 * size)))
    ImageDraw.Draw(image).text((size // 6, 0), text, 255, font)
    return np.asarray(image)


@functools.lru_cache(256)
def _stroke(outline: Outline, size: tuple[int, int]) -> tuple[NDArray[np.intp], ...]:
    """The rows and columns of a zone's outline."""
    from PIL import Image, ImageDraw

    inside = np.clip(outline, -4 * max(size), 4 * max(size)).tolist()
    ImageDraw.Draw(image := Image.new("1", size)).line([*inside, inside[0]], 1, line_width(*size))
    return np.asarray(image).nonzero()


@functools.lru_cache(16)
def _hatching(regions: tuple[Outline, ...], size: tuple[int, int]) -> tuple[NDArray[np.intp], ...]:
    from PIL import Image, ImageDraw

    pen = ImageDraw.Draw(image := Image.new("1", size))
    for region in regions:
        pen.polygon(region, 1)
    rows, columns = np.asarray(image).nonzero()
    striped = (rows + columns) // line_width(*size) % 4 == 0
    return rows[striped], columns[striped]
