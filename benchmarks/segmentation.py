"""Edges, segmentation and the method regions, on one thread unless a row says otherwise.

    python benchmarks/segmentation.py peer IMAGES      beside OpenCV's fast selective search (opencv-contrib)
    python benchmarks/segmentation.py sizes IMAGES     time and peak memory as the picture grows

IMAGES is a folder of JPEG files.
"""

import argparse
import functools
import resource
import time
from pathlib import Path

import numpy as np
from peers import compare, timed

import objectness
from objectness.sources import read_image

SIZES = [(160, 120), (481, 321), (1520, 1016), (1920, 1080)]


def selective_search(image):
    import cv2

    cv2.setNumThreads(1)
    peer = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    peer.setBaseImage(image)
    peer.switchToSelectiveSearchFast()
    peer.process()


def beside_selective_search(images):
    contestants = {"OpenCV selective search": selective_search}
    for quality in ("fast", "best", "paper"):
        contestants[f"regions, {quality}"] = objectness.Proposer("regions", 1000, threads=1, quality=quality)
        for function in (objectness.detect_edges, objectness.segment):
            name = f"{function.__name__}, {quality}"
            contestants[name] = functools.partial(function, threads=1, quality=quality)
    compare({name: timed(call) for name, call in contestants.items()}, images)


def as_it_grows(photo):
    start = time.perf_counter()
    objectness.segment(photo[:8, :8], threads=1)
    print(f"loading the forest: {1e3 * (time.perf_counter() - start):.0f} ms")
    print("size         photo ms  two threads  noise ms  peak MB")
    for width, height in SIZES:
        tiled = np.pad(photo, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()
        noise = np.random.default_rng(0).integers(0, 256, tiled.shape, np.uint8)
        one, noisy = (
            timed(functools.partial(objectness.segment, threads=1))([x] * 3) for x in (tiled, noise)
        )
        two = timed(functools.partial(objectness.segment, threads=2))([tiled] * 3)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(
            f"{f'{width}x{height}':12}{1e3 * one:9.1f}{1e3 * two:13.1f}{1e3 * noisy:10.1f}{peak:9}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["peer", "sizes"])
    parser.add_argument("images", type=Path)
    parser.add_argument("--limit", type=int, default=5)
    args = parser.parse_args()
    images = [read_image(path) for path in sorted(args.images.glob("*.jpg"))[: args.limit]]
    if not images:
        parser.error("give a folder with .jpg files")
    print(objectness.simd_level(), flush=True)
    if args.table == "peer":
        beside_selective_search(images)
    else:
        as_it_grows(images[0])


if __name__ == "__main__":
    main()
