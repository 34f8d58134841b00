"""A generated clip for the demo: a few shaded shapes drifting over a soft landscape."""

import math
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT, FRAMES, RATE = 854, 480, 240, 30
ZONES = {"lawn": [(30, 370), (420, 370), (420, 465), (30, 465)], "gate": [(460, 300), (830, 300)]}
# Width, height, roundness (2 is an ellipse, more is squarer) and colour.
SHAPES = [
    (150, 150, 2, (225, 60, 50)),
    (210, 110, 6, (245, 195, 40)),
    (90, 190, 4, (40, 70, 170)),
    (110, 110, 8, (240, 240, 235)),
    (140, 90, 2, (110, 40, 130)),
]


def write_scene(path: Path) -> None:
    """As H.264, so that the demo goes through the same decoder as a user's clip."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "ultrafast"}, width=WIDTH, height=HEIGHT)
        for image in scene_images():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode(None))


def scene_images() -> Iterator[NDArray[np.uint8]]:
    backdrop = _backdrop()
    sprites = [_sprite(*shape) for shape in SHAPES]
    for index in range(FRAMES):
        image, seconds = backdrop.copy(), index / RATE
        for lane, (pixels, inside) in enumerate(sprites):
            height, width = inside.shape[:2]
            across = (lane + 0.3 * math.sin(0.9 * seconds + 2 * lane) + 0.3) / (len(sprites) - 0.4)
            down = 0.5 + 0.45 * math.sin((0.6 + 0.13 * lane) * seconds + 2.6 * lane)
            left, top = round(across * (WIDTH - width)), round(down * (HEIGHT - height))
            np.copyto(image[top : top + height, left : left + width], pixels, where=inside)
        yield image


def _backdrop() -> NDArray[np.uint8]:
    down, across = np.mgrid[0 : 1 : HEIGHT * 1j, 0 : 1 : WIDTH * 1j]
    ground = 1 / (1 + np.exp(-14 * (down - 0.55 - 0.05 * np.sin(7 * across))))[..., None]
    grain = np.random.default_rng(0).normal(0, 2, (HEIGHT, WIDTH, 1))
    return np.asarray((1 - ground) * (140, 180, 220) + ground * (95, 140, 85) + grain, np.uint8)


def _sprite(
    width: int, height: int, roundness: int, colour: tuple[int, int, int]
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    down, across = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j][..., None]
    light = 1 - 0.12 * ((across + 0.4) ** 2 + (down + 0.4) ** 2)
    return np.asarray(light * colour, np.uint8), np.abs(across) ** roundness + np.abs(down) ** roundness <= 1
