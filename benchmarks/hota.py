"""HOTA, by trackeval, of ByteTrack fed by objectness and by OpenCV's MOG2 motion blobs.

python benchmarks/hota.py CLIP.mp4...      (each beside its MOTChallenge .txt)
"""

import dataclasses
import runpy
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
import trackeval

import objectness
from objectness.datasets.mot import Truth, read_truth
from objectness.results.geometry import iou

track = runpy.run_path(str(Path(__file__).parents[1] / "pipelines" / "bytetrack.py"))["track"]
WORKING_SIZE, LEAST_BLOB = 500, 100


def motion_blobs(clip: Path) -> Iterator[objectness.Frame]:
    """Without shadows and specks, at objectness's working size."""
    background = cv2.createBackgroundSubtractorMOG2()
    for frame in objectness.stream(clip, "bing", 1):
        zoom = min(1, WORKING_SIZE / max(frame.width, frame.height))
        small = cv2.resize(frame.to_ndarray(), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        moving = (background.apply(small) == 255).astype(np.uint8)
        moving = cv2.morphologyEx(moving, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        blobs = cv2.connectedComponentsWithStats(
            cv2.morphologyEx(moving, cv2.MORPH_CLOSE, np.ones((7, 3), np.uint8))
        )[2][1:]
        blobs = blobs[blobs[:, 4] >= LEAST_BLOB]
        xyxy = (np.hstack([blobs[:, :2], blobs[:, :2] + blobs[:, 2:4]]) / zoom).astype(np.float32)
        yield dataclasses.replace(frame, objects=objectness.Proposals(xyxy, np.ones(len(xyxy), np.float32)))


def hota(frames: Iterable[objectness.Frame], truth: Truth) -> float:
    true_ids = np.unique(truth.ids, return_inverse=True)[1]
    numbers: dict[int, int] = {}
    data = {"gt_ids": [], "tracker_ids": [], "similarity_scores": []}
    for frame in frames:
        rows, found = truth.rows_of(frame.index), frame.proposals
        ids = [] if found.ids is None else found.ids.tolist()
        data["gt_ids"].append(true_ids[rows])
        data["tracker_ids"].append(np.array([numbers.setdefault(id_, len(numbers)) for id_ in ids], int))
        data["similarity_scores"].append(iou(truth.xyxy[rows, None], found.xyxy).astype(float))
    counts = {
        "num_gt_ids": true_ids.max() + 1,
        "num_gt_dets": len(true_ids),
        "num_tracker_ids": len(numbers),
        "num_tracker_dets": sum(map(len, data["tracker_ids"])),
    }
    return 100 * trackeval.metrics.HOTA().eval_sequence(data | counts)["HOTA"].mean()


def main() -> None:
    fronts = {
        "MOG2 + ByteTrack": lambda clip: track(motion_blobs(clip)),
        "objectness + ByteTrack": lambda clip: track(objectness.stream(clip)),
        "objectness's own ids": lambda clip: (
            dataclasses.replace(frame, proposals=frame.objects) for frame in objectness.stream(clip)
        ),
    }
    for clip in map(Path, sys.argv[1:]):
        truth = read_truth(clip.with_suffix(".txt"))
        print(
            clip.stem,
            *(f"| {name} {hota(front(clip), truth):.1f}" for name, front in fronts.items()),
            flush=True,
        )


if __name__ == "__main__":
    main()
