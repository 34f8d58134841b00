"""Training scenes: photographs cropped, tiled and mirrored so that objects lie anywhere, at any size."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from objectness import _core
from objectness.datasets.photo import Photo
from objectness.media.picture import Orientation, Picture
from objectness.results.geometry import areas

Boxes = NDArray[np.float32]

PHOTO_SIZE = 640
CACHE_BYTES = 4 << 30
MOSAIC_SHARE = 0.3
CUT_OUT_SHARE = 0.25
MERGED_SAMPLES = 24
OBJECT, UNCERTAIN = 1, -1


class Scene(NamedTuple):
    pixels: NDArray[np.uint8]
    xyxy: Boxes
    kinds: NDArray[np.int8]


class Batch(NamedTuple):
    cues: NDArray[np.uint8]
    xyxy: Boxes
    kinds: NDArray[np.int8]
    """OBJECT, UNCERTAIN, or 0 for padding."""
    merged: Boxes
    """Some of the merged regions' boxes."""


class Album:
    """Photographs, decoded once while memory allows."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self._photos = photos
        self._cache: dict[int, Scene] = {}
        self._cached_bytes = 0
        crowded = np.quantile([len(photo.xyxy) + len(photo.uncertain) for photo in photos], 0.98)
        self.most_boxes = int(np.clip(1.5 * crowded, 16, 256))

    def __len__(self) -> int:
        return len(self._photos)

    def __getitem__(self, index: int) -> Scene:
        if index in self._cache:
            return self._cache[index]
        photo = self._photos[index]
        whole = photo.read()
        pixels = Picture.of(whole).to_ndarray(PHOTO_SIZE)
        xyxy = np.concatenate([photo.xyxy, photo.uncertain]) * np.float32(len(pixels) / len(whole))
        kinds = np.repeat(np.array([OBJECT, UNCERTAIN], np.int8), [len(photo.xyxy), len(photo.uncertain)])
        scene = Scene(pixels, xyxy, kinds)
        if self._cached_bytes < CACHE_BYTES:
            self._cache[index] = scene
            self._cached_bytes += pixels.nbytes
        return scene


class SceneMaker:
    def __init__(self, album: Album, random: np.random.Generator) -> None:
        self._album, self._random = album, random
        self._queue: list[int] = []

    def batch(self, count: int, width: int, height: int) -> Batch:
        cues, merged = [], []
        xyxy = np.tile(np.array([0, 0, 1, 1], np.float32), (count, self._album.most_boxes, 1))
        kinds = np.zeros((count, self._album.most_boxes), np.int8)
        for index in range(count):
            scene = self.scene(width, height)
            channels, regions = _core.ranked_inputs(Picture.of(scene.pixels).pixels)
            cues.append(channels)
            # Most regions are specks, so larger ones are drawn more often.
            luck = self._random.exponential(size=len(regions)) / np.sqrt(areas(regions))
            merged.append(regions[np.resize(luck.argsort(), MERGED_SAMPLES)])
            order = np.argsort(-scene.kinds, kind="stable")[: self._album.most_boxes]
            xyxy[index, : len(order)], kinds[index, : len(order)] = scene.xyxy[order], scene.kinds[order]
        return Batch(_relight(np.stack(cues), self._random), xyxy, kinds, np.stack(merged))

    def scene(self, width: int, height: int) -> Scene:
        scene = self._mosaic(width, height) if self._chance(MOSAIC_SHARE) else self._view(width, height)
        while self._chance(CUT_OUT_SHARE):
            scene = self._add_cut_out(scene)
        return scene

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _spread(self, low: float, high: float) -> float:
        return math.exp(self._random.uniform(math.log(low), math.log(high)))

    def _view(self, width: int, height: int) -> Scene:
        """A random part of the next photograph, at this size."""
        self._queue = self._queue or self._random.permutation(len(self._album)).tolist()
        pixels, xyxy, kinds = self._album[self._queue.pop()]
        rows, columns, _ = pixels.shape
        aspect = width / height * self._spread(0.8, 1.25)
        across = min(columns, rows * aspect) * min(1.0, self._spread(0.55, 1.15))
        size = np.maximum([round(across), round(across / aspect)], 1)
        corner = self._random.integers(0, (columns, rows) - size, endpoint=True)
        (left, top), (right, bottom) = corner, corner + size
        mirrored = self._chance(0.5)
        part = Picture.of(pixels[top:bottom, left:right], orientation=Orientation(flip_x=mirrored))
        whole = (xyxy - np.tile(corner, 2)) * np.tile((width, height) / size, 2)
        if mirrored:
            whole[:, [0, 2]] = width - whole[:, [2, 0]]
        seen = whole.clip(0, (width, height) * 2).astype(np.float32)
        share, thinnest = areas(seen) / (areas(whole) + 1e-6), (seen[:, 2:] - seen[:, :2]).min(1)
        kinds = np.where((share > 0.3) & (thinnest >= 6), kinds, UNCERTAIN).astype(np.int8)
        present = (share > 0.1) & (thinnest >= 3)
        return Scene(part.resized(width, height), seen[present], kinds[present])

    def _mosaic(self, width: int, height: int) -> Scene:
        pixels, xyxy, kinds = np.empty((height, width, 3), np.uint8), [], []
        middle = round(width * self._random.uniform(0.35, 0.65))
        for left, right in ((0, middle), (middle, width)):
            cut = round(height * self._random.uniform(0.35, 0.65))
            for top, bottom in ((0, cut), (cut, height)) if self._chance(0.7) else ((0, height),):
                tile = self._view(right - left, bottom - top)
                pixels[top:bottom, left:right] = tile.pixels
                xyxy.append(tile.xyxy + np.array([left, top, left, top], np.float32))
                kinds.append(tile.kinds)
        return Scene(pixels, np.concatenate(xyxy), np.concatenate(kinds))

    def _add_cut_out(self, scene: Scene) -> Scene:
        """Pastes a random shape cut from another photograph: an object of no class at all.

        Without these the network learns that whatever the data set does not label is background.
        """
        rows, columns, _ = scene.pixels.shape
        side, stretch = self._spread(20, 0.4 * min(rows, columns)), self._spread(0.6, 1.6)
        width, height = round(side * stretch), round(side / stretch)
        source = self._album[int(self._random.integers(len(self._album)))].pixels
        size = np.maximum(np.array(source.shape[:2]) * self._spread(0.03, 0.25), 1).astype(int)
        y, x = self._random.integers(0, source.shape[:2] - size, endpoint=True)
        texture = Picture.of(source[y : y + size[0], x : x + size[1]]).resized(width, height)
        opacity = _shape(width, height, self._random)
        top, left = self._random.integers(0, (rows - height, columns - width), endpoint=True)
        behind = scene.pixels[top : top + height, left : left + width]
        behind[:] = behind + opacity[..., None] * (texture - behind.astype(np.float32))
        xs, ys = (np.flatnonzero((opacity > 0.5).any(axis)) for axis in (0, 1))
        box = np.array([left + xs[0], top + ys[0], left + xs[-1] + 1, top + ys[-1] + 1], np.float32)
        covered = areas(scene.xyxy.clip(np.tile(box[:2], 2), np.tile(box[2:], 2)))
        kinds = np.where(covered > 0.6 * areas(scene.xyxy), UNCERTAIN, scene.kinds)
        return Scene(scene.pixels, np.vstack([scene.xyxy, box]), np.append(kinds, OBJECT).astype(np.int8))


def _shape(width: int, height: int, random: np.random.Generator) -> NDArray[np.float32]:
    """The opacity of a soft-edged blob, anywhere from an oval to a tilted rectangle."""
    x, y = np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32)[:, None]
    angles = np.linspace(-np.pi, np.pi, 129)
    tilted, squareness = angles + random.normal(0, 0.2), random.choice([2, 3, 12])
    outline = (np.abs(np.cos(tilted)) ** squareness + np.abs(np.sin(tilted)) ** squareness) ** (
        -1 / squareness
    )
    roughness = random.uniform(0, 0.5) * (squareness < 12)
    for wave in range(2, 8):
        outline *= 1 + roughness * random.random() / wave * np.cos(
            wave * angles + random.uniform(0, 2 * np.pi)
        )
    outline *= 0.92 / np.abs([outline * np.cos(angles), outline * np.sin(angles)]).max()
    inside = np.interp(np.arctan2(y, x), angles, outline) - np.hypot(x, y)
    opacity: NDArray[np.float32] = (
        (inside * min(width, height) / random.uniform(2, 6) + 0.5).clip(0, 1).astype(np.float32)
    )
    return opacity


def _relight(cues: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """Changes each scene's exposure, sharpness and colour. On cues that is a gain and an offset a channel."""
    count, rows, columns, channels = cues.shape
    contrast, saturation, sharpness = np.exp(random.normal(0, [[[0.25]], [[0.3]], [[0.15]]], (3, count, 1)))
    saturation *= random.random((count, 1)) > 0.06
    gains, offsets = np.tile(np.sqrt(contrast), channels), np.zeros((count, channels))
    gains[:, :1], gains[:, 1:3] = contrast, contrast * saturation
    gains[:, 3:8] *= np.sqrt(sharpness)
    gains[:, 14:] *= np.sqrt(saturation)
    offsets[:, :3] = (48, 64, 64) * (1 - gains[:, :3]) + random.normal(0, (8, 2, 2), (count, 3))
    # In 1/64ths, tiled along the row so that NumPy's inner loop is long.
    scale, shift = (
        np.tile(np.rint(64 * part), columns).astype(np.int16)[:, None]
        for part in (gains.clip(0, 3), offsets.clip(-100, 100) + 0.5)
    )
    relit: NDArray[np.uint8] = (
        ((cues.reshape(count, rows, -1) * scale + shift) >> 6).clip(0, 127).astype(np.uint8)
    )
    return relit.reshape(cues.shape)
