"""One scene as other cameras would see it: dim, grey, thermal, tinted, soft or noisy."""

import functools

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from objectness.media.picture import Picture
from objectness.training.ranked.draws import log_uniform

_LUMA = np.array([0.299, 0.587, 0.114])


def relight(picture: Image.Image, random: Generator) -> NDArray[np.uint8]:
    levels, grey = np.arange(256) / 255, random.random() < 0.12
    if grey:
        # Heat has little to do with colour, and hot may be black or white.
        shares = random.dirichlet(6 * _LUMA)
        picture, gains = picture.convert("L", (*shares, 0)), np.ones((1, 1))
        levels = 1 - levels if random.random() < 0.3 else levels
    else:
        gains = np.exp(random.normal(0, 0.3 if random.random() < 0.1 else 0.04, (3, 1)))
        if random.random() < 0.5:
            mixing = _LUMA + log_uniform(random, 0.4, 1.5) * (np.eye(3) - _LUMA)
            mixing = mixing[random.permutation(3)] if random.random() < 0.1 else mixing
            picture = picture.convert("RGB", tuple(np.pad(mixing, ((0, 0), (0, 1))).flat))
    gamma = log_uniform(random, 1.5, 3) if random.random() < 0.08 else log_uniform(random, 0.7, 1.4)
    contrast = log_uniform(random, 0.08, 0.5) if random.random() < 0.1 else random.uniform(0.8, 1.15)
    black = random.random() * (1 - contrast)
    curves = (255 * (black + contrast * gains * levels**gamma) + 0.5).clip(0, 255).astype(int)
    pixels = np.asarray(picture.point(curves.ravel().tolist()))

    height, width = pixels.shape[:2]
    if random.random() < 0.12:
        coarse = Picture.of(pixels).resized(
            *(round(side * random.uniform(0.4, 0.8)) for side in (width, height))
        )
        pixels = Picture.of(coarse).resized(width, height)
    if random.random() < 0.15:
        start, strength = random.integers(1 << 20), int(contrast * random.uniform(2, 10)) + 1
        noise = _noise()[start : start + pixels.size].reshape(pixels.shape)
        pixels = (pixels + (noise * strength >> 4)).clip(0, 255).astype(np.uint8)
    if random.random() < 0.3:
        # A caption or a lamp keeps the core from stretching a dull picture's range.
        pixels = pixels.copy()
        pixels[0, :2].T[:] = (0, 255)
    return pixels


@functools.cache
def _noise() -> NDArray[np.int16]:
    return np.random.default_rng(0).normal(8 / 6, 16, 1 << 22).astype(np.int16)
