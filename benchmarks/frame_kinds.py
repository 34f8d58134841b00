"""The fast methods on small, large, noisy and flat frames. Fails if noise costs over three ordinary frames.

python benchmarks/frame_kinds.py
"""

import sys

import numpy as np

from objectness import Proposer, simd_level
from objectness.evaluation.timing import TOTAL, dead_leaves, time_stages

SETTINGS = [(10, 1), (1000, 1), (1000, 2)]


def main():
    random = np.random.default_rng(0)
    frames = {
        "160x120": dead_leaves(0, 160, 120),
        "500x375": dead_leaves(0),
        "2000x1500": dead_leaves(0, 2000, 1500),
        "noise": random.integers(0, 256, (375, 500, 3), np.uint8),
        "coarse noise": random.integers(0, 256, (38, 50, 3), np.uint8).repeat(10, 0).repeat(10, 1)[:375],
        "flat": np.zeros((375, 500, 3), np.uint8),
    }
    print(f"ms with {simd_level()}, at each frame's own size, for (top_k, threads) of {SETTINGS}")
    for method in ("bing", "bing-e", "ranked"):
        times = {}
        for name, frame in frames.items():
            proposers = [Proposer(method, *setting, size=frame.shape[1]) for setting in SETTINGS]
            times[name] = [time_stages(proposer, [frame], 0.2)[TOTAL] for proposer in proposers]
            print(f"{method:8}{name:14}", *(f"{milliseconds:8.3f}" for milliseconds in times[name]))
        if max(times["noise"][1], times["coarse noise"][1]) > 3 * times["500x375"][1]:
            sys.exit(f"noise costs {method} over three ordinary frames")


if __name__ == "__main__":
    main()
