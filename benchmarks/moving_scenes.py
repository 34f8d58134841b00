"""Generated clips with MOTChallenge truth, on which the temporal stage's settings are chosen.

    python benchmarks/moving_scenes.py CUT_OUTS BACKDROPS OUTPUT
    objectness evaluate OUTPUT

CUT_OUTS has images/ and masks/, as recipes/gather.py writes DUTS; BACKDROPS is a folder of photographs.
Things cross at several depths and speeds, pause, turn, and pass behind a post. In a third of the clips the
camera moves.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from numpy.random import Generator
from PIL import Image

WIDTH, HEIGHT, FRAMES, CLIPS = 640, 400, 200, 12
RATES = (25, 10, 30, 7)
MARGIN = 160
"""Of the backdrop, on each side of the picture."""


def cut_out(folder: Path, random: Generator, upright: bool) -> Image.Image:
    paths = sorted((folder / "images").iterdir())
    while True:
        path = paths[random.integers(len(paths))]
        thing = Image.open(path).convert("RGB")
        mask = Image.open(next((folder / "masks").glob(f"{path.stem}.*"))).convert("L").resize(thing.size)
        thing.putalpha(mask)
        left, top, right, bottom = box = mask.point(lambda value: 255 * (value > 127)).getbbox() or (
            0,
            0,
            1,
            1,
        )
        whole = min(left, top, thing.width - right, thing.height - bottom) > 2
        solid = np.asarray(mask.crop(box)).mean() > 115
        if whole and solid and (1.9 if upright else 0.5) < (bottom - top) / (right - left) < 4:
            return thing.crop(box)


def route(random: Generator, rate: float, height: float, at_start: bool) -> np.ndarray:
    """For each frame, the x and y of its feet."""
    sign, start = random.choice([-1, 1]), 0 if at_start else random.integers(FRAMES * 3 // 4)
    pace = np.full(FRAMES, random.uniform(0.5, 1.2) * height / rate)
    if random.random() < 0.4:
        pace[(halt := start + random.integers(30, 90)) : halt + round(rate * random.uniform(1, 4))] = 0
    turning = np.cumsum(random.normal(0, 0.35 / rate**0.5, FRAMES))
    steps = pace[:, None] * np.column_stack([sign * np.cos(turning), 0.3 * np.sin(turning)])
    path = np.cumsum(steps, 0)
    first = (random.uniform(60, WIDTH - 60) if at_start else WIDTH / 2 - sign * (WIDTH + height) / 2, 0)
    path += first - path[start] + (0, random.uniform(max(height, 0.4 * HEIGHT), HEIGHT - 20))
    path[:start, 0] = -9999
    return path


def frames(cut_outs: Path, backdrops: Path, number: int) -> Iterator[tuple[np.ndarray, list[list[float]]]]:
    random, rate = np.random.default_rng(number), RATES[number % len(RATES)]
    photo = Image.open(random.choice(sorted(backdrops.iterdir()))).convert("RGB")
    backdrop = photo.resize((WIDTH + 2 * MARGIN, HEIGHT + MARGIN), Image.Resampling.BICUBIC)
    typical = 55 if rate < 20 else random.uniform(90, 190)
    things = []
    for count in range(10):
        thing = cut_out(cut_outs, random, upright=count % 4 > 0)
        height = typical * random.uniform(0.8, 1.25) * min(1, (thing.height / thing.width / 2) ** 0.5)
        things.append((thing, height, route(random, rate, height, count < 4), random.uniform(0, 6)))
    post, noise = int(random.uniform(0.3, 0.7) * WIDTH), random.normal(0, 2.5, (8, HEIGHT, WIDTH, 1))
    for index in range(FRAMES):
        seconds = index / rate
        pan = (number % 3 == 2) * np.array([140 * np.sin(0.6 * seconds), 12 * np.sin(2.1 * seconds)])
        corner = np.rint(np.add(pan, (MARGIN, MARGIN / 2))).astype(int)
        picture = backdrop.crop((corner[[0, 1, 0, 1]] + (0, 0, WIDTH, HEIGHT)).tolist())
        owners, shown = Image.new("L", picture.size), []
        for identity, (thing, height, path, phase) in sorted(
            enumerate(things, 1), key=lambda e: e[1][2][index, 1]
        ):
            x, y = path[index] - pan
            stride = 1 + 0.15 * np.sin(phase + 9 * path[index, 0] / height)
            tall = height * (0.6 + 0.6 * path[index, 1] / HEIGHT)
            width, tall = max(4, round(tall * thing.width / thing.height * stride)), max(4, round(tall))
            place = round(x - width / 2), round(y - tall)
            if -width / 2 < place[0] < WIDTH - width / 2 and place[1] < HEIGHT - tall / 2 and y > tall / 2:
                shown.append([identity, *place, width, tall])
            if -width < place[0] < WIDTH:
                posed = thing.resize((width, tall), Image.Resampling.BILINEAR, reducing_gap=2)
                picture.paste(posed, place, posed)
                owners.paste(identity, place, posed.getchannel("A").point(lambda value: 255 * (value > 127)))
        for canvas, colour in ((picture, (70, 72, 76)), (owners, 0)):
            canvas.paste(colour, (left := round(post - pan[0]), 0, left + round(0.25 * typical), HEIGHT))
        seen = np.bincount(np.asarray(owners).ravel(), minlength=len(things) + 1)
        light = 1 + 0.06 * np.sin(0.5 * seconds)
        pixels = (np.asarray(picture) * np.float32(light) + noise[index % 8]).clip(0, 255).astype(np.uint8)
        rows = [
            [index + 1, i, x + 1, y + 1, w, h, 1, 1, min(1, seen[i] / (0.55 * w * h))]
            for i, x, y, w, h in shown
        ]
        yield pixels, rows


def main() -> None:
    cut_outs, backdrops, output = map(Path, sys.argv[1:])
    output.mkdir(exist_ok=True)
    for number in range(CLIPS):
        path, truth = output / f"{'panning' if number % 3 == 2 else 'fixed'}-{number:02}.mp4", []
        with av.open(str(path), "w") as container:
            rate = RATES[number % len(RATES)]
            stream = container.add_stream("libx264", rate, {"preset": "veryfast"}, width=WIDTH, height=HEIGHT)
            for pixels, rows in frames(cut_outs, backdrops, number):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
                truth += rows
            container.mux(stream.encode(None))
        np.savetxt(path.with_suffix(".txt"), truth, "%g", ",")


if __name__ == "__main__":
    main()
