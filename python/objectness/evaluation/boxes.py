"""Recall of the objects in photographs, labelled in any format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from objectness._support.logs import log
from objectness.datasets import boxes
from objectness.datasets.photo import Photo
from objectness.errors import ObjectnessError
from objectness.evaluation.report import Report, Request, Table
from objectness.proposing.proposer import Proposer
from objectness.results.geometry import areas, iou

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DESCRIPTION = boxes.DESCRIPTION
DEFAULT_TOP_K = 1000
AREAS = {"under 32²": (0, 32**2), "32² to 96²": (32**2, 96**2), "96² and over": (96**2, np.inf)}
"""COCO's small, medium and large, in pixels."""

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Overlaps:
    """A row for each object."""

    budgets: list[int]
    best: Floats
    """A column for each budget: the highest IoU among that many of the best proposals."""
    photos: NDArray[np.int64]
    classes: NDArray[np.str_]
    areas: Floats

    def at(self, budget: int) -> Floats:
        return self.best[:, self.budgets.index(budget)]


def recognises(request: Request) -> bool:
    return boxes.find_reader(request.dataset, request.split) is not None


def readable(photos: Iterable[Photo]) -> Iterator[tuple[Photo, NDArray[np.uint8]]]:
    """Each with its pixels. One that cannot be read is reported and left out."""
    for photo in photos:
        try:
            yield photo, photo.read()
        except ObjectnessError as error:
            log.warning("skipped a picture: %s", error)


def evaluate(request: Request) -> Report:
    proposer = Proposer(**{"top_k": DEFAULT_TOP_K, **request.proposer_options})
    photos = _with_wanted_classes(boxes.read_photos(request.dataset, request.split), request)[: request.limit]
    top_k = proposer.top_k
    headline = [budget for budget in (10, 100, 1000) if budget < top_k] + [top_k]
    budgets = sorted({*headline, *np.geomspace(1, top_k, 30).round().astype(int).tolist()})
    found = {
        photo: proposer(pixels).xyxy for photo, pixels in readable(request.progress(photos, "Proposing"))
    }
    if not (photos := list(found)):
        raise ObjectnessError(f"no picture of {request.dataset} can be read")
    best = [best_overlaps(photo.xyxy, xyxy, budgets) for photo, xyxy in found.items()]
    overlaps = Overlaps(
        budgets,
        np.concatenate(best),
        np.repeat(np.arange(len(photos)), [len(photo.xyxy) for photo in photos]),
        np.array([name for photo in photos for name in photo.classes]),
        np.concatenate([areas(photo.xyxy) for photo in photos]),
    )
    summary = f"{proposer.method} on {len(overlaps.best)} objects in {len(photos)} photos, in percent"
    return Report(summary, tabulate(overlaps, headline), lambda figure: _draw(figure, overlaps, headline))


def best_overlaps(objects: Floats, proposals: Floats, budgets: list[int]) -> Floats:
    best = np.zeros((len(objects), len(proposals) + 1), np.float32)
    np.maximum.accumulate(iou(objects[:, None], proposals), axis=1, out=best[:, 1:])
    return best[:, np.minimum(budgets, len(proposals))]


def tabulate(overlaps: Overlaps, budgets: list[int]) -> dict[str, Table]:
    by_photo, by_object = {}, {}
    for budget in budgets:
        best, row = overlaps.at(budget), f"{budget} proposals"
        by_photo[row] = _figures(best, overlaps.photos)
        by_object[row] = {**_figures(best), "MABO": _figures(best, overlaps.classes)["ABO"]}
    best = overlaps.at(budgets[-1])

    def subsets(masks: dict[str, NDArray[np.bool_]]) -> Table:
        return {
            name: {"objects": int(mask.sum()), **_figures(best[mask])}
            for name, mask in masks.items()
            if mask.any()
        }

    sizes = {name: (low <= overlaps.areas) & (overlaps.areas < high) for name, (low, high) in AREAS.items()}
    classes = {str(name): overlaps.classes == name for name in np.unique(overlaps.classes)}
    return {
        "by image": by_photo,
        "by object": by_object,
        "by area": subsets(sizes),
        "by class": subsets(classes),
    }


def _figures(best: Floats, groups: NDArray[np.generic] | None = None) -> dict[str, float]:
    """With `groups`, each counts the same however many objects it has."""
    weights = None
    if groups is not None:
        _, places, counts = np.unique(groups, return_inverse=True, return_counts=True)
        weights = 1 / counts[places]
    # Recall averaged over the thresholds from 0.5 to 1 comes to this.
    values = {"R50": best >= 0.5, "R70": best >= 0.7, "AR": 2 * (best - 0.5).clip(0), "ABO": best}
    return {name: 100 * float(np.average(value, weights=weights)) for name, value in values.items()}


def _with_wanted_classes(photos: list[Photo], request: Request) -> list[Photo]:
    """Leaves out the photos that then have no objects."""
    known = {name for photo in photos for name in photo.classes}
    if unknown := [name for name in (*request.classes, *request.without_classes) if name not in known]:
        raise ObjectnessError(
            f"{request.dataset} has no class {unknown[0]!r}: it has {', '.join(sorted(known))}"
        )
    wanted = set(request.classes or known) - set(request.without_classes)
    if not wanted:
        raise ObjectnessError("every class is left out")
    return [kept for photo in photos if len((kept := photo.without(known - wanted)).xyxy)]


def _draw(figure: "Figure", overlaps: Overlaps, budgets: list[int]) -> None:
    by_iou, by_count = figure.subplots(1, 2, sharey=True)
    thresholds = np.linspace(0.5, 1, 51)
    for budget in budgets:
        recall = (overlaps.at(budget)[:, None] >= thresholds).mean(0)
        by_iou.plot(thresholds, 100 * recall, label=f"{budget} proposals")
    for threshold in (0.5, 0.7):
        by_count.semilogx(
            overlaps.budgets, 100 * (overlaps.best >= threshold).mean(0), label=f"IoU {threshold}"
        )
    by_iou.set(xlabel="IoU", ylabel="recall by object, %", ylim=(0, 100))
    by_count.set(xlabel="proposals")
    for axes in (by_iou, by_count):
        axes.grid(alpha=0.3)
        axes.legend()
