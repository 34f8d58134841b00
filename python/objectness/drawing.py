"""Box outlines on a picture."""

import colorsys

import numpy as np
from numpy.typing import NDArray

from objectness.results.proposals import Proposals

PLAIN = (60, 255, 90)
# Steps of the golden ratio around the hue circle keep consecutive ids far apart.
HUE_STEP = 0.6180339887


def colour_of(box_id: int | None) -> tuple[int, ...]:
    if box_id is None:
        return PLAIN
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(box_id * HUE_STEP % 1, 0.85, 1))


def ids_of(proposals: Proposals) -> list[int | None]:
    return [None] * len(proposals) if proposals.ids is None else list(proposals.ids.tolist())


def draw_boxes(rgb: NDArray[np.uint8], proposals: Proposals) -> NDArray[np.uint8]:
    """A copy of the picture with the boxes outlined, the best on top, coloured by id if they have ids."""
    canvas = rgb.copy()
    height, width = canvas.shape[:2]
    line = max(2, round(max(width, height) / 400))
    corners = np.clip(np.rint(proposals.xyxy), 0, (width, height, width, height)).astype(int).tolist()
    colours = [colour_of(box_id) for box_id in ids_of(proposals)]
    for (left, top, right, bottom), colour in zip(corners[::-1], colours[::-1], strict=True):
        box = canvas[top:bottom, left:right]
        box[:line] = box[-line:] = box[:, :line] = box[:, -line:] = colour
    return canvas
