"""Proposals feeding a detector, as in the BING paper's last experiment. Needs timm and opencv-contrib.

    python benchmarks/detector.py VOC2007

A frozen ImageNet network describes each box's crop, and one linear head, fitted on the train split, names it.
Boxes are not regressed, so the figures show how well each method places them.
"""

import functools
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from imagenet_classifier import NAME
from peers import selective_search, timed

import objectness
from objectness.datasets.boxes import read_photos
from objectness.results.geometry import iou
from objectness.steps.classifier import IMAGENET_MEAN, IMAGENET_STD
from objectness.training.ranked.network import FASTEST_FLOAT

METHODS, BUDGETS = ("ranked", "regions", "bing-e", "bing"), (10, 100)
SIDE, MARGIN, SUPPRESSED_ABOVE = 128, 0.1, 0.3
EXAMPLES_A_METHOD = 8
"""From each training photo: half from a method's best ten, and half from the rest of its hundred."""


@functools.cache
def network():
    model = timm.create_model(NAME, pretrained=True, num_classes=0).eval()
    return model.to(FASTEST_FLOAT, memory_format=torch.channels_last)


@torch.no_grad()
def features(pixels, boxes):
    batch = torch.from_numpy(objectness.crops(pixels, boxes, SIDE, margin=MARGIN))
    inputs = (batch / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
    return torch.nn.functional.normalize(network()(inputs.to(FASTEST_FLOAT).permute(0, 3, 1, 2)).float())


def fit_head(photos, classes, proposers):
    """Its last class is the background."""
    random, inputs, targets = np.random.default_rng(0), [], []
    for photo in photos:
        pixels, boxes = photo.read(), [photo.xyxy]
        for found in (proposer(pixels).xyxy for proposer in proposers):
            boxes += [random.permutation(part)[: EXAMPLES_A_METHOD // 2] for part in (found[:10], found[10:])]
        overlaps = iou(np.vstack(boxes)[:, None], photo.xyxy)
        nearest = np.array([classes.index(name) for name in photo.classes])[overlaps.argmax(1)]
        inputs.append(features(pixels, np.vstack(boxes)))
        targets.append(torch.tensor(np.where(overlaps.max(1) >= 0.5, nearest, len(classes))))
    inputs, targets = torch.cat(inputs), torch.cat(targets)
    head = torch.nn.Linear(inputs.shape[1], len(classes) + 1)
    torch.nn.init.zeros_(head.weight), torch.nn.init.zeros_(head.bias)
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        total = torch.nn.functional.cross_entropy(head(inputs), targets) + 3e-6 * head.weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return head.requires_grad_(False)


def judged(boxes, scores, truth, uncertain):
    """The score of each box that survives suppression, and whether it is the first on a true box."""
    kept, taken, among = [], set(), iou(boxes[:, None], boxes) > SUPPRESSED_ABOVE
    for place in np.argsort(-scores):
        if not among[place, kept].any():
            kept.append(place)
            overlaps = iou(boxes[place], truth)
            if overlaps.max(initial=0) >= 0.5:
                yield scores[place], overlaps.argmax() not in taken
                taken.add(overlaps.argmax())
            elif iou(boxes[place], uncertain).max(initial=0) < 0.5:
                yield scores[place], False


def average_precision(photos, results, number, name, budget):
    """VOC2007's, at eleven levels of recall."""
    rows, count = [], 0
    for photo, (boxes, scores) in zip(photos, results, strict=True):
        truth = photo.xyxy[np.array(photo.classes) == name]
        rows += judged(boxes[:budget], scores[:budget, number], truth, photo.uncertain)
        count += len(truth)
    hits = np.cumsum([hit for _, hit in sorted(rows, key=lambda row: -row[0])])
    precision = hits / np.arange(1, len(hits) + 1)
    return np.mean([precision[hits / count >= level].max(initial=0) for level in np.linspace(0, 1, 11)])


def main():
    train, val = ([p for p in read_photos(Path(sys.argv[1]), s) if len(p.xyxy)] for s in ("train", "val"))
    classes = sorted({name for photo in train for name in photo.classes})
    proposers = {name: objectness.Proposer(name, max(BUDGETS), threads=1) for name in METHODS}
    head = fit_head(train, classes, proposers.values())
    methods = {name: lambda pixels, each=each: each(pixels).xyxy for name, each in proposers.items()}
    for method, propose in (methods | {"selective search": selective_search}).items():
        results = []
        for photo in val:
            boxes = propose(pixels := photo.read())[: max(BUDGETS)]
            results.append((boxes, head(features(pixels, boxes)).softmax(1).numpy()))
        means = [
            np.mean([average_precision(val, results, *each, budget) for each in enumerate(classes)])
            for budget in BUDGETS
        ]
        seconds = timed(propose)([photo.read() for photo in val[:20]])
        print(
            f"{method:18}", *(f"{100 * mean:6.1f}" for mean in means), f"{1e3 * seconds:8.2f} ms", flush=True
        )


if __name__ == "__main__":
    main()
