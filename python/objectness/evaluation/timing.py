"""Where a proposer's time goes."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from objectness.media.picture import Image, Picture
from objectness.proposing.proposer import Proposer

TOTAL = "whole call"


def time_stages(proposer: Proposer, images: Sequence[Image], seconds: float = 1) -> dict[str, float]:
    """Median milliseconds for each stage, and for the whole call from Python; every image gets a turn."""
    for image in images:
        proposer(image)
    stages, totals = defaultdict(list), list[float]()
    deadline = time.perf_counter() + seconds
    while not totals or time.perf_counter() < deadline:
        for image in images:
            start = time.perf_counter()
            for stage, spent in proposer.engine.time_stages(Picture.of(image).pixels):
                stages[stage].append(spent)
            totals.append(time.perf_counter() - start)
    return {stage: 1e3 * statistics.median(times) for stage, times in {**stages, TOTAL: totals}.items()}


def dead_leaves(seed: int, width: int = 500, height: int = 375) -> NDArray[np.uint8]:
    """Overlapping discs of all sizes, which have about as many edges and regions as a photograph."""
    random = np.random.default_rng(seed)
    image = np.full((height, width, 3), 128, np.float32)
    for rank in range(1, 400):
        radius = max(width, height) * 0.4 * rank**-0.7
        x, y = random.random(2) * (width, height)
        rows = slice(max(0, int(y - radius)), min(height, int(y + radius) + 1))
        columns = slice(max(0, int(x - radius)), min(width, int(x + radius) + 1))
        down, across = np.ogrid[rows, columns]
        image[rows, columns][np.hypot(across - x, down - y) < radius] = random.normal(
            random.uniform(30, 220), 20, 3
        )
    return np.asarray((image + random.normal(0, 6, image.shape)).clip(0, 255), np.uint8)
