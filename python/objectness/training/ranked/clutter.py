"""Things pasted into a scene at any size and angle: cut-outs from photographs, and drawn solids."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from objectness.datasets.photo import Photo
from objectness.results.geometry import areas
from objectness.sources import read_image
from objectness.training.ranked.draws import log_uniform
from objectness.training.ranked.solids import draw_solid

Boxes = NDArray[np.float32]

LONGEST_CUT_OUT = 200
SOLID_SHARE = 0.4
WINDOW, SCENES_A_NEW_THING = 1000, 3
"""Cutting costs more than pasting, so scenes draw from a window that slides over an endless row of things."""
LEAST_VISIBLE = 0.3


class Things:
    def __init__(self, masked: Sequence[Photo], prints: Sequence[Photo], seed: int) -> None:
        self._masked, self._prints, self._seed = masked, prints, seed
        self._thing = functools.lru_cache(2 * WINDOW)(self._make)

    def draw(self, scene_number: int, random: Generator) -> Image.Image:
        return self._thing(scene_number // SCENES_A_NEW_THING + int(random.integers(WINDOW)))

    def _make(self, number: int) -> Image.Image:
        random = np.random.default_rng([self._seed, 1, number])
        if self._masked and random.random() > SOLID_SHARE:
            for photo in random.integers(len(self._masked), size=4):
                if cut_out := _cut_out(self._masked[photo], random):
                    return cut_out.convert("RGBa")

        def borrow_print() -> Image.Image:
            whole = Image.fromarray(self._prints[int(random.integers(len(self._prints)))].read())
            size = np.ceil(np.multiply(whole.size, log_uniform(random, 0.1, 0.6)))
            corner = random.random(2) * (whole.size - size)
            return whole.crop((*corner, *(corner + size)))

        return draw_solid(random, borrow_print).convert("RGBa")


def _cut_out(photo: Photo, random: Generator) -> Image.Image | None:
    """One of the photograph's objects, unless it is small or the frame cuts it."""
    pixels, index = photo.read(), int(random.integers(len(photo.xyxy)))
    box = photo.xyxy[index]
    if (box[:2] < 2).any() or (box[2:] > np.array(pixels.shape[1::-1]) - 2).any() or areas(box) < 40**2:
        return None
    thing = Image.fromarray(pixels)
    opacity = (
        Image.fromarray(read_image(photo.mask)[..., 0]).resize(thing.size)
        if photo.mask
        else Image.new("L", thing.size)
    )
    if not photo.mask:
        ImageDraw.Draw(opacity).polygon(photo.outlines[index].ravel().tolist(), 255)
    thing.putalpha(opacity)
    thing = thing.crop(box.round().tolist())
    thing.thumbnail((LONGEST_CUT_OUT,) * 2, Image.Resampling.BILINEAR)
    return thing if thing.getbbox() else None


def scatter(
    picture: Image.Image, things: Things, scene_number: int, count: int, side: float, random: Generator
) -> tuple[Boxes, Boxes, NDArray[np.bool_]]:
    """Pastes `count` things about `side` long. Returns the boxes of those left plainly visible and of those
    that are mostly hidden, and which pixels were covered."""
    owners, whole_areas = Image.new("L", picture.size), []
    shadow = random.normal(0, 0.05, 2) if random.random() < 0.7 else None
    darkness, repeats, upright = (
        random.uniform(0.15, 0.6),
        random.choice([0, 0.3, 0.9]),
        random.random() < 0.25,
    )
    heap, spread = random.uniform(0.3, 0.7, 2), random.choice([0.15, 0.3, 2])
    thing, shades = None, (np.arange(256) * darkness).astype(int).tolist()
    for number in range(1, count + 1):
        if thing is None or random.random() > repeats:
            thing, length = things.draw(scene_number, random), side * log_uniform(random, 0.55, 1.8)
        angle = random.normal(0, 8) if upright else random.uniform(0, 360)
        turned = _posed(thing, max(length * random.uniform(0.85, 1.15), 7), angle, random)
        centre = random.normal(heap, spread) % 1 * picture.size
        place = (centre - np.divide(turned.size, 2)).astype(int)
        opacity = turned.getchannel("A")
        if shadow is not None:
            blur = 1 + round(0.03 * length)
            shade = opacity.crop((-2 * blur, -2 * blur, opacity.width + 2 * blur, opacity.height + 2 * blur))
            shade = shade.filter(ImageFilter.BoxBlur(blur)).point(shades)
            picture.paste(0, (place + shadow * length - 2 * blur).astype(int).tolist(), shade)
        picture.paste(turned, place.tolist(), turned)
        solid = np.asarray(opacity) > 80
        owners.paste(number, place.tolist(), Image.fromarray(solid))
        whole_areas.append(np.count_nonzero(solid))

    owner, plain, hidden = np.asarray(owners), list[Any](), list[Any]()
    for number, (found, whole) in enumerate(
        zip(ndimage.find_objects(owner, count), whole_areas, strict=True), 1
    ):
        if found is not None:
            box = (found[1].start, found[0].start, found[1].stop, found[0].stop)
            (plain if np.count_nonzero(owner[found] == number) > LEAST_VISIBLE * whole else hidden).append(
                box
            )
    return np.array(plain, np.float32).reshape(-1, 4), np.array(hidden, np.float32).reshape(-1, 4), owner > 0


def _posed(thing: Image.Image, length: float, angle: float, random: Generator) -> Image.Image:
    size = np.multiply(thing.size, length / max(thing.size)) * random.uniform(0.85, 1.15, 2)
    thing = thing.resize(np.maximum(size, 3).astype(int).tolist(), Image.Resampling.BILINEAR, reducing_gap=2)
    if random.random() < 0.5:
        thing = thing.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    # A clear margin lets the rotation soften the outline.
    thing = thing.crop((-1, -1, thing.width + 1, thing.height + 1))
    return thing.rotate(angle, Image.Resampling.BILINEAR, expand=True).convert("RGBA")
