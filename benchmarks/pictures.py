"""Draws the manual's pictures. Needs opencv-contrib-python-headless, scikit-image and the `evaluate` extra.

python benchmarks/pictures.py example
python benchmarks/pictures.py calibration VOC2007
python benchmarks/pictures.py methods VOC2007 --opencv-model FOLDER
python benchmarks/pictures.py yolo FOLDER --yolo-model FILE.xml   on each instances.json in it, with openvino
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from peers import opencv_bing, selective_search, timed

import objectness
from objectness.datasets.boxes import read_photos
from objectness.drawing import draw_frame
from objectness.media.stills import encode_picture
from objectness.proposing.proposer import MODEL_KINDS
from objectness.results.geometry import iou

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"


def example(_):
    from skimage import data

    photos = [data.astronaut(), np.dstack([data.camera()] * 3)]
    drawn = [draw_frame(frame) for frame in objectness.stream(photos, temporal=False)]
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

    return {
        "OpenCV BING": (bing, lambda images: opencv_bing(model, images)),
        "OpenCV SS": (selective_search, timed(selective_search)),
    }


def methods(args):
    photos, contestants = photos_of(args)[: args.limit], opencv_methods(args.opencv_model)
    for name in MODEL_KINDS:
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
            axes.set(xlabel="milliseconds a photo, one thread", xlim=(0.04, 5000), ylim=(0, 90))
            axes.set(ylabel="objects found, %", title=f"{count} boxes, IoU {least}")
    figure.savefig(FOLDER / "methods.png", dpi=100)


def yolo(args):
    from yolo_peer import YoloPeer

    files = sorted(args.dataset.rglob("instances.json"))
    sets = [[(p.read(), p.xyxy) for p in read_photos(file, "val") if len(p.xyxy)] for file in files]
    families = {
        "objectness, by size": {size: objectness.Proposer(size=size, threads=1) for size in (330, 500, 830)},
        "YOLO11n, by input": {length: YoloPeer(args.yolo_model, length) for length in (224, 320, 640)},
    }
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = {"objects found with 10 boxes, %": figure.add_subplot(121)}
    panels["average recall with 100 boxes, %"] = figure.add_subplot(122)
    for (family, members), colour in zip(families.items(), ("C0", "0.5"), strict=True):
        points = []
        for name, member in members.items():
            propose = getattr(member, "proposals", lambda pixels, member=member: member(pixels).xyxy)
            recalls = []
            for photos in sets:
                overlaps = [iou(boxes[:, None], propose(pixels)) for pixels, boxes in photos]
                ten, hundred = (np.hstack([o[:, :k].max(1, initial=0) for o in overlaps]) for k in (10, 100))
                recalls.append([100 * (ten >= 0.5).mean(), 200 * (hundred - 0.5).clip(0).mean()])
            seconds = timed(member)([pixels for photos in sets for pixels, _ in photos[:20]])
            points.append([1e3 * seconds, *np.mean(recalls, 0)])
            print(family, name, np.round(points[-1], 1), np.round(recalls, 1).tolist(), flush=True)
        for column, (label, axes) in enumerate(panels.items(), 1):
            line = np.array(points)[:, [0, column]]
            axes.plot(*line.T, "o-", color=colour, label=family)
            for name, point in zip(members, line, strict=True):
                axes.annotate(name, point, (4, -11), textcoords="offset points", color=colour)
            axes.set(xscale="log", xlabel="milliseconds a picture, one thread", ylabel=label)
            axes.xaxis.set(
                major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=""
            )
            axes.margins(0.1)
            axes.legend(loc="upper left")
    figure.savefig(FOLDER / "yolo.png", dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    pictures = {draw.__name__: draw for draw in (example, calibration, methods, yolo)}
    parser.add_argument("picture", choices=pictures)
    parser.add_argument("dataset", type=Path, nargs="?")
    parser.add_argument("--opencv-model", type=Path)
    parser.add_argument("--yolo-model", type=Path)
    parser.add_argument("--limit", type=int, default=100)
    args = parser.parse_args()
    pictures[args.picture](args)


if __name__ == "__main__":
    main()
