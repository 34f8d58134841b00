"""Draws the manual's pictures. Needs opencv-contrib-python-headless, scikit-image and the `evaluate` extra.

python benchmarks/pictures.py example
python benchmarks/pictures.py calibration VOC2007
python benchmarks/pictures.py methods VOC2007 --opencv-model FOLDER
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from peers import opencv_bing, timed

import objectness
from objectness.datasets.boxes import read_photos
from objectness.drawing import draw_boxes
from objectness.media.stills import encode_picture
from objectness.results.geometry import iou

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"


def example(_):
    from skimage import data

    proposer = objectness.Proposer(top_k=3, max_overlap=0.3)
    drawn = [
        draw_boxes(photo, proposer(photo)) for photo in (data.astronaut(), np.dstack([data.camera()] * 3))
    ]
    (FOLDER / "example.jpg").write_bytes(encode_picture(np.hstack(drawn), "jpeg"))


def photos_of(args):
    return [(photo.read(), photo.xyxy) for photo in read_photos(args.dataset, "val") if len(photo.xyxy)]


def calibration(args):
    proposer, figure = objectness.Proposer(), Figure(figsize=(4.6, 4.2), layout="constrained")
    results = [(proposer(pixels), boxes) for pixels, boxes in photos_of(args)]
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    for count in (10, 100):
        scores = np.concatenate([found.scores[:count] for found, _ in results])
        hits = np.concatenate(
            [iou(found.xyxy[:count, None], boxes).max(1) >= 0.5 for found, boxes in results]
        )
        bins = np.unique((scores * 10).astype(int), return_inverse=True)[1]
        claimed, true = (np.bincount(bins, values) for values in (scores, hits))
        error = np.abs(claimed - true).sum() / len(hits)
        axes.plot(
            claimed / np.bincount(bins),
            true / np.bincount(bins),
            "o-",
            label=f"best {count}: mean error {error:.3f}",
        )
    axes.set(xlabel="score", ylabel="share of boxes on an object (IoU ≥ 0.5)", xlim=(0, 1), ylim=(0, 1))
    axes.legend()
    figure.savefig(FOLDER / "calibration.png", dpi=100)


def opencv_methods(model):
    import cv2

    cv2.setNumThreads(1)
    cv2.utils.logging.setLogLevel(0)

    def bing(pixels):
        peer = cv2.saliency.ObjectnessBING_create()
        with tempfile.TemporaryDirectory() as scratch:
            peer.setTrainingPath(str(model))
            peer.setBBResDir(scratch + "/")
            return peer.computeSaliency(pixels)[1].reshape(-1, 4).astype(np.float32) - (1, 1, 0, 0)

    def search(pixels):
        peer = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        peer.setBaseImage(pixels[..., ::-1].copy())
        peer.switchToSelectiveSearchFast()
        boxes = peer.process().astype(np.float32)
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])

    return {
        "OpenCV BING": (bing, lambda images: opencv_bing(model, images)),
        "OpenCV SS": (search, timed(search)),
    }


def methods(args):
    photos, contestants = photos_of(args)[: args.limit], opencv_methods(args.opencv_model)
    for name in objectness.proposer.MODEL_KINDS:
        proposer = objectness.Proposer(name, threads=1)
        contestants[name] = (lambda pixels, proposer=proposer: proposer(pixels).xyxy, timed(proposer))
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = {(10, 0.5): figure.add_subplot(121), (100, 0.7): figure.add_subplot(122)}
    for name, (propose, seconds) in contestants.items():
        overlaps = [iou(boxes[:, None], propose(pixels)[:100]) for pixels, boxes in photos]
        milliseconds = 1e3 * seconds([pixels for pixels, _ in photos[:20]])
        for (count, least), axes in panels.items():
            recall = 100 * np.concatenate([o[:, :count].max(1, initial=0) >= least for o in overlaps]).mean()
            axes.semilogx(milliseconds, recall, "o", color="0.5" if name.startswith("OpenCV") else "C0")
            axes.annotate(
                name,
                (milliseconds, recall),
                (0, -14 if name.startswith("OpenCV") else 6),
                textcoords="offset points",
                ha="center",
            )
            axes.set(xlabel="milliseconds a photo, one thread", xlim=(0.04, 2500), ylim=(0, 80))
            axes.set(ylabel="objects found, %", title=f"{count} boxes, IoU {least}")
    figure.savefig(FOLDER / "methods.png", dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("picture", choices=["example", "calibration", "methods"])
    parser.add_argument("dataset", type=Path, nargs="?")
    parser.add_argument("--opencv-model", type=Path)
    parser.add_argument("--limit", type=int, default=100)
    args = parser.parse_args()
    {"example": example, "calibration": calibration, "methods": methods}[args.picture](args)


if __name__ == "__main__":
    main()
