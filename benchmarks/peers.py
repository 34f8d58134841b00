"""Our methods beside YOLO11n, OpenCV's BING and fast-slic, on one thread, in the same run.

    python benchmarks/peers.py yolo IMAGES --yolo-model FILE.xml       needs openvino and OpenCV
    python benchmarks/peers.py opencv IMAGES --opencv-model FOLDER     needs opencv-contrib-python-headless
    python benchmarks/peers.py slic IMAGES                             needs fast-slic

IMAGES is a folder of JPEG files. The model folder holds the ObjNessB2W8MAXBGR files of opencv_contrib's
modules/saliency/samples/ObjectnessTrainedModel, and no others.
"""

import argparse
import ctypes
import functools
import os
import re
import statistics
import tempfile
import time
from pathlib import Path

import objectness
from objectness.sources import read_image

TURNS = 5


def timed(call):
    def seconds(images):
        times = []
        for image in images:
            start = time.perf_counter()
            call(image)
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    return seconds


def opencv_bing(model, images):
    """By OpenCV's own clock, which leaves out the model loading and file writing in each of its calls."""
    import cv2

    cv2.setNumThreads(1)
    cv2.utils.logging.setLogLevel(0)
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as printed:
        peer = cv2.saliency.ObjectnessBING_create()
        peer.setTrainingPath(str(model))
        peer.setBBResDir(scratch + "/")
        terminal = os.dup(1)
        os.dup2(printed.fileno(), 1)
        try:
            for image in images:
                peer.computeSaliency(image)
            ctypes.CDLL(None).fflush(None)
        finally:
            os.dup2(terminal, 1)
            os.close(terminal)
        printed.seek(0)
        return statistics.median(map(float, re.findall(r"is (\S+)s", printed.read())))


def selective_search(pixels):
    """OpenCV's fast one."""
    import cv2

    cv2.setNumThreads(1)
    peer = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    peer.setBaseImage(pixels[..., ::-1].copy())
    peer.switchToSelectiveSearchFast()
    boxes = peer.process().astype("float32")
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def fast_slic(rounds, image):
    """With no least size for a piece, as ours has none."""
    from fast_slic.avx2 import SlicAvx2

    count = image.shape[0] * image.shape[1] // 16
    SlicAvx2(num_components=count, min_size_factor=0, num_threads=1).iterate(image, rounds)


def compare(contestants, images):
    """The first is the peer. They take turns, so that a busy machine slows all alike."""
    turns = [[seconds(images) for seconds in contestants.values()] for _ in range(TURNS)]
    for place, name in enumerate(contestants):
        milliseconds = 1e3 * statistics.median(turn[place] for turn in turns)
        ratio = statistics.median(turn[0] / turn[place] for turn in turns)
        print(f"{name:24}{milliseconds:8.3f} ms{ratio:8.1f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=["yolo", "opencv", "slic"])
    parser.add_argument("images", type=Path)
    parser.add_argument("--opencv-model", type=Path)
    parser.add_argument("--yolo-model", type=Path)
    parser.add_argument("--limit", type=int, default=60)
    args = parser.parse_args()
    images = [read_image(path) for path in sorted(args.images.glob("*.jpg"))[: args.limit]]
    if not images or not vars(args).get(f"{args.peer}_model", True):
        parser.error("give a folder with .jpg files and, for opencv and yolo, the model")
    print(f"{len(images)} images, {objectness.simd_level()}", flush=True)
    if args.peer == "yolo":
        from yolo_peer import YoloPeer

        peers = {f"YOLO11n at {length}": timed(YoloPeer(args.yolo_model, length)) for length in (320, 640)}
        compare({**peers, "ranked": timed(objectness.Proposer(threads=1))}, images)
        return
    if args.peer == "opencv":
        budgets = {"bing": 1000, "bing-e": 1000, "ranked": 100}
        ours = {name: timed(objectness.Proposer(name, top_k, threads=1)) for name, top_k in budgets.items()}
        compare({"OpenCV BING": functools.partial(opencv_bing, args.opencv_model), **ours}, images)
        return
    for rounds in (2, 5):
        contestants = {
            f"fast-slic, {rounds} rounds": timed(functools.partial(fast_slic, rounds)),
            f"objectness, {rounds} rounds": timed(
                functools.partial(objectness.superpixels, rounds=rounds, threads=1)
            ),
        }
        compare(contestants, images)


if __name__ == "__main__":
    main()
