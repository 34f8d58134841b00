"""Plain solids, drawn: cartons, cans, balls, sheets and tools. They are objects of no class at all."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from objectness.training.ranked.draws import log_uniform

SIDE = 192
Field = NDArray[np.float32]
_X, _Y = np.meshgrid(*[np.linspace(-1, 1, SIDE, dtype=np.float32)] * 2)


def draw_solid(random: Generator, borrow_print: Callable[[], Image.Image]) -> Image.Image:
    """RGBA. `borrow_print` gives part of a photograph, since packaging has pictures that are not objects."""
    shapes = (_carton, _carton, _turned, _turned, _ball, _sheet, _tool, _tool)
    light = shapes[random.integers(len(shapes))](random)
    surface = Image.new("RGB", (SIDE, SIDE), _colour(random))
    pen = ImageDraw.Draw(surface)
    for _ in range(random.choice([0, 0, 1, 1, 2, 3])):
        top = int(random.integers(SIDE))
        band = (0, top, SIDE, top + int(random.integers(8, SIDE // 2)))
        pen.rectangle(band, _colour(random))
    if random.random() < 0.45:
        left, top = random.integers(0, SIDE // 2 - 12, 2).tolist()
        surface.paste(borrow_print().resize((SIDE - 2 * left, SIDE - 2 * top)), (left, top))
    for _ in range(random.choice([0, 0, 1, 3, 6])):
        word = "".join(map(chr, random.integers(65, 91, random.integers(3, 10))))
        place, size = random.uniform(30, SIDE - 30, 2).tolist(), int(log_uniform(random, 9, 44))
        pen.text(place, word, _colour(random), anchor="mm", font_size=size, stroke_width=size // 24)
    slope = random.normal(0, 0.12, 2)
    shading = (light * (1 + slope[0] * _X + slope[1] * _Y))[..., None]
    pixels = np.asarray(surface) * shading.clip(max=1) + 255 * (shading - 1).clip(min=0)
    opacity = (light > 0) * (random.uniform(110, 200) if random.random() < 0.06 else 255)
    solid = Image.fromarray(np.dstack([pixels, opacity]).clip(0, 255).astype(np.uint8))
    return solid.crop(solid.getbbox())


def _colour(random: Generator) -> tuple[int, ...]:
    level, vividness = random.uniform(10, 250), random.choice([6, 25, 90])
    return tuple((level + random.normal(0, vividness, 3)).clip(0, 255).astype(int).tolist())


def _painted(paint: Callable[[ImageDraw.ImageDraw], None]) -> Field:
    light = Image.new("F", (SIDE, SIDE))
    paint(ImageDraw.Draw(light))
    return np.asarray(light)


def _carton(random: Generator) -> Field:
    """A cuboid's three visible faces."""
    turn = np.linalg.qr(np.eye(3) + random.normal(0, log_uniform(random, 0.08, 1), (3, 3)))[0]
    edges = turn * np.sign(turn[:, 2:]) * random.uniform((0.4, 0.4, 0.1), 1)[:, None]
    edges = edges[:, :2] * (SIDE / 2 - 1) / np.abs(edges[:, :2]).sum(0).max()

    def paint(pen: ImageDraw.ImageDraw) -> None:
        for face in range(3):
            out, a, b = np.roll(edges, face, 0)
            corners = SIDE / 2 + out + np.array([a + b, a - b, -a - b, b - a])
            pen.polygon(corners.ravel().tolist(), random.uniform(0.45, 1.05))

    return _painted(paint)


def _turned(random: Generator) -> Field:
    """A can, cup or bottle: a profile turned about the upright axis, seen from a little above."""
    radius, tilt = random.uniform(0.15, 0.7), random.uniform(0, 0.5)
    neck, foot = random.choice([1, 1, 0.7, 0.35]), random.choice([1, 1, 0.7])
    shoulder, reach = random.uniform(-0.6, 0), 0.98 - tilt * radius
    heights = _Y - tilt * np.sqrt((radius**2 - _X**2).clip(0))
    across = _X / (radius * np.interp(heights, [-1, shoulder - 0.25, shoulder, 1], [neck, neck, 1, foot]))
    gloss = random.uniform(0, 0.6) * np.exp(-(((across - random.uniform(-0.6, 0.6)) / 0.12) ** 2))
    side = (
        (0.45 + 0.55 * np.sqrt((1 - across**2).clip(0)) + gloss) * (abs(across) < 1) * (abs(heights) < reach)
    )
    lid = _X**2 + ((_Y + reach) / (tilt + 1e-3)) ** 2 < (radius * neck) ** 2
    return np.where(lid, random.uniform(0.3, 1.2), side).astype(np.float32)


def _ball(random: Generator) -> Field:
    """A ball, a disc, a bowl or a ring."""
    distance = np.hypot(_X, _Y / random.choice([1, 1, random.uniform(0.5, 1)])) / 0.98
    roundness, hole = random.uniform(0, 0.6), random.choice([0, 0, random.uniform(0.4, 0.9)])
    light = 1 - roundness + roundness * np.sqrt((1 - distance**2).clip(0))
    inner = random.choice([0, 0.5, 0.8]) * (1 + 0.3 * _X)
    return np.asarray(light * (distance < 1) * np.where(distance < hole, inner, 1), np.float32)


def _sheet(random: Generator) -> Field:
    """Anything from an oval to a rectangle, smooth or crumpled."""
    x, y = _X, _Y / log_uniform(random, 0.3, 1)
    angles, squareness = np.arctan2(y, x), random.choice([2, 3, 8, 40])
    waves = sum(random.random() / k * np.cos(k * angles + random.uniform(0, 7)) for k in range(2, 9))
    outline = 0.75 * (1 + random.choice([0, 0.1, 0.4]) * waves)
    inside = (abs(x / outline).clip(0, 2) ** squareness + abs(y / outline).clip(0, 2) ** squareness) < 1
    folds = Image.fromarray(random.normal(0.9, random.uniform(0, 0.2), (7, 7)).astype(np.float32))
    return np.asarray(np.asarray(folds.resize((SIDE, SIDE))).clip(0.2) * inside)


def _tool(random: Generator) -> Field:
    """A shaft with a head, a grip or limbs."""

    def paint(pen: ImageDraw.ImageDraw) -> None:
        middle, width = SIDE // 2, int(log_uniform(random, 8, 36))
        pen.line((middle, 4, middle, SIDE - 4), random.uniform(0.6, 1), width)
        for _ in range(random.integers(4)):
            y, light = random.uniform(25, SIDE - 25), random.uniform(0.5, 1.2)
            across, down, kind = random.uniform(10, 80), random.uniform(-30, 60), random.random()
            if kind < 0.35:
                pen.ellipse((middle - across / 2, y - 22, middle + across / 2, y + 22), light)
                continue
            for side in (1, -1) if kind < 0.8 else (1,):
                pen.line(
                    (middle, y, middle + side * across, y + down),
                    light,
                    int(random.uniform(0.5, 1.3) * width),
                )

    return _painted(paint)
