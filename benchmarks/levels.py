"""Milliseconds for `ranked` on each instruction set of this processor, on one thread.

    python benchmarks/levels.py PHOTOS CLIP

The temporal stage's time covers steady proposals, objects, and events in two zones.
"""

import itertools
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from peers import timed

import objectness
from objectness.sources import read_image

LEVELS = ("avx512", "avx-vnni", "avx2", "dotprod", "neon")
ZONES = {"yard": [(0, 200), (400, 200), (400, 480), (0, 480)], "gate": [(400, 200), (400, 480)]}


def measure(photos, clip):
    proposer = objectness.Proposer(threads=1)
    images = [read_image(path) for path in sorted(Path(photos).glob("*.jpg"))[:60]]
    call = min(timed(proposer)(images) for _ in range(5))
    frames = [(f.to_ndarray(), f.time) for f in itertools.islice(objectness.stream(clip, "bing"), 200)]
    tracker, added = objectness.Tracker(proposer, ZONES), []
    for pixels, seconds in frames:
        pixels.sum()  # Into the cache, for both calls alike.
        started = time.perf_counter()
        proposer(pixels)
        between = time.perf_counter()
        tracker(pixels, seconds)
        added.append(time.perf_counter() - between - (between - started))
    tracking = statistics.median(added)
    print(f"{objectness.simd_level():10}a photo {1e3 * call:5.2f}   tracking adds {1e3 * tracking:5.2f}")


def main():
    if wanted := os.environ.get("OBJECTNESS_SIMD"):
        if objectness.simd_level() == wanted:
            measure(*sys.argv[1:])
        return
    for level in LEVELS:
        subprocess.run([sys.executable, *sys.argv], env=os.environ | {"OBJECTNESS_SIMD": level}, check=True)


if __name__ == "__main__":
    main()
