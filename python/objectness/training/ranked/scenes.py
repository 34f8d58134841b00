"""Training scenes: photographs cropped, tiled, cluttered and relit, so objects lie anywhere, at any size.

A scene follows from the seed and its number alone, so a resumed run sees what an unbroken one would.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from objectness.datasets.photo import Photo
from objectness.media.picture import Orientation, Picture
from objectness.results.geometry import areas, oriented
from objectness.training.ranked.clutter import Boxes, Things, scatter
from objectness.training.ranked.draws import log_uniform
from objectness.training.ranked.lighting import relight

LONGEST_PHOTO, PHOTOS_KEPT = 1024, 128
SEEN_AT = 416
"""The longer side of a picture as the network usually sees it."""
PASTED_SHARE, TURNED_SHARE = 0.12, 0.06
MOST_BOXES = 150


class Source(NamedTuple):
    photos: Sequence[Photo]
    weight: float
    background: float
    """How surely a thing that has no label is no object, from 0 to 1."""
    from_above: bool
    """Whether its pictures have no upright."""
    mosaics: float
    """The share of its scenes that are tiled."""


class Scene(NamedTuple):
    pixels: NDArray[np.uint8]
    objects: Boxes
    uncertain: Boxes
    background: float = 1


class Scenes:
    def __init__(self, sources: Sequence[Source], clutter: float, seed: int) -> None:
        """`clutter` is the share of scenes that are heaps of pasted things."""
        self._sources, self._clutter, self._seed = sources, clutter, seed
        self._shares = np.array([source.weight for source in sources]) / sum(s.weight for s in sources)
        photos = [photo for source in sources for photo in source.photos]
        self._things = Things(
            [photo for photo in photos if len(photo.xyxy) and (photo.mask or photo.outlines)], photos, seed
        )
        self._decoded = functools.lru_cache(PHOTOS_KEPT)(_decode)

    def scene(self, number: int, width: int, height: int) -> Scene:
        random = np.random.default_rng([self._seed, 0, number])
        source = self._sources[random.choice(len(self._sources), p=self._shares)]
        count, side = 0, random.uniform(3.2, (0.5 * min(width, height)) ** 0.5) ** 2
        if random.random() < self._clutter:
            scene, background = self._backdrop(source, width, height, random), max(source.background, 0.6)
            count = int(min(log_uniform(random, 4, 36), 0.9 * width * height / side**2))
        else:
            compose = self._mosaic if random.random() < source.mosaics else self._view
            scene, background = compose(source, width, height, random), source.background
            if self._clutter and random.random() < PASTED_SHARE:
                count, side = int(random.integers(1, 5)), 0.6 * side
        picture, objects, uncertain = Image.fromarray(scene.pixels), scene.objects, scene.uncertain
        if count:
            plain, hidden, covered = scatter(picture, self._things, number, count, side, random)
            buried = np.array(
                [covered[y0:y1, x0:x1].mean() > 0.5 for x0, y0, x1, y1 in objects.astype(int)], bool
            )
            objects, uncertain = (
                np.vstack([objects[~buried], plain]),
                np.vstack([uncertain, objects[buried], hidden]),
            )
        objects = random.permutation(objects)
        uncertain = np.vstack([uncertain, objects[MOST_BOXES:]])
        return Scene(relight(picture, random), objects[:MOST_BOXES], uncertain, background)

    def _draw(self, source: Source, random: Generator) -> Scene:
        return self._decoded(source.photos[int(random.integers(len(source.photos)))])

    def _view(
        self,
        source: Source,
        width: int,
        height: int,
        random: Generator,
        zooms: tuple[float, float] = (0.8, 1.5),
    ) -> Scene:
        """A random part of a photograph, most often with an object in it."""
        photo = self._draw(source, random)
        whole = np.array(photo.pixels.shape[1::-1])
        turned = source.from_above or random.random() < TURNED_SHARE
        flip_x, flip_y, transpose = (random.random(3) < (0.5, 0.5 * turned, 0.5 * turned)).tolist()
        zoom = SEEN_AT / whole.max() * log_uniform(random, *zooms)
        if len(photo.objects):
            # Specks teach nothing.
            zoom = max(zoom, min(1, 10 / (np.median(areas(photo.objects)) + 1) ** 0.5))
        size = (
            np.array((height, width) if transpose else (width, height)) / zoom * random.uniform(0.9, 1.1, 2)
        )
        size = np.maximum(size * min(1, *(whole / size)), 1).astype(int)
        corner = random.random(2) * (whole - size)
        if len(photo.objects) and random.random() < 0.7:
            centre = random.choice(photo.objects).reshape(2, 2).mean(0)
            corner = corner.clip(centre - 0.85 * size, centre - 0.15 * size).clip(0, whole - size)
        return _crop(photo, corner.astype(int), size, Orientation(flip_x, flip_y, transpose), width, height)

    def _mosaic(self, source: Source, width: int, height: int, random: Generator) -> Scene:
        pixels, objects, uncertain = np.empty((height, width, 3), np.uint8), [], []
        middle = round(width * random.uniform(0.35, 0.65))
        for left, right in ((0, middle), (middle, width)):
            cut = round(height * random.uniform(0.35, 0.65))
            for top, bottom in ((0, cut), (cut, height)) if random.random() < 0.6 else ((0, height),):
                tile = self._view(source, right - left, bottom - top, random, (0.45, 1.1))
                pixels[top:bottom, left:right] = tile.pixels
                objects.append(tile.objects + np.array([left, top] * 2, np.float32))
                uncertain.append(tile.uncertain + np.array([left, top] * 2, np.float32))
        return Scene(pixels, np.vstack(objects), np.vstack(uncertain))

    def _backdrop(self, source: Source, width: int, height: int, random: Generator) -> Scene:
        """A part of a photograph that its objects leave fairly free."""
        photo = self._draw(source, random)
        whole = np.array(photo.pixels.shape[1::-1])
        size = np.maximum(whole * random.uniform(0.3, 1), 1).astype(int)
        corners = (random.random((12, 2)) * (whole - size)).astype(int)
        parts = np.hstack([corners, corners + size])[:, None]
        taken = areas(photo.objects.clip(np.tile(parts[..., :2], 2), np.tile(parts[..., 2:], 2))).sum(1)
        orientation = Orientation(*(random.random(3) < (0.5, 0.25, 0.25)).tolist())
        return _crop(photo, corners[taken.argmin()], size, orientation, width, height)


def _decode(photo: Photo) -> Scene:
    pixels = photo.read()
    objects, uncertain = photo.xyxy, photo.uncertain
    if max(pixels.shape) <= LONGEST_PHOTO:
        return Scene(pixels, objects, uncertain)
    shrunk = Picture.of(pixels).to_ndarray(LONGEST_PHOTO)
    zoom = np.float32(LONGEST_PHOTO / max(pixels.shape))
    return Scene(shrunk, objects * zoom, uncertain * zoom)


def _crop(
    photo: Scene,
    corner: NDArray[np.int_],
    size: NDArray[np.int_],
    orientation: Orientation,
    width: int,
    height: int,
) -> Scene:
    """An object that is mostly cut off, or too thin to see, becomes uncertain."""
    (left, top), (right, bottom) = corner, corner + size
    pixels = Picture.of(photo.pixels[top:bottom, left:right], orientation=orientation).resized(width, height)
    corners = (np.vstack([photo.objects, photo.uncertain]).reshape(-1, 2, 2) - corner) / size
    whole = (np.sort(oriented(corners, orientation), 1) * (width, height)).reshape(-1, 4)
    seen = whole.clip(0, (width, height) * 2).astype(np.float32)
    sides = seen[:, 2:] - seen[:, :2]
    plain = (areas(seen) > 0.25 * areas(whole)) & (sides.min(1) >= 3) & (sides.max(1) >= 6)
    plain[len(photo.objects) :] = False
    return Scene(pixels, seen[plain], seen[~plain & (sides.min(1) > 1)])
