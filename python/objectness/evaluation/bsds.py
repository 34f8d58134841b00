"""`segment` against people's segmentations, from a BSDS500 folder."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from objectness._support.checks import thread_count
from objectness.datasets.bsds import SegmentedPhoto, find_root, read_bsds, read_truth
from objectness.errors import ObjectnessError
from objectness.evaluation import berkeley
from objectness.evaluation.report import Report, Request
from objectness.segmentation.edges import check_options, segment
from objectness.sources import read_image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DESCRIPTION = "a BSDS500 folder (with groundTruth/)"
LEVELS = np.arange(1, 100) / 100
"""The benchmark's own."""


def recognises(request: Request) -> bool:
    return find_root(request.dataset) is not None


def evaluate(request: Request) -> Report:
    options = dict(request.proposer_options)
    if options.pop("method", "regions") != "regions" or request.classes or request.without_classes:
        raise ObjectnessError("BSDS500 scores `segment`, which has no choice of method and no classes")
    check_options(options)
    photos = read_bsds(request.dataset, request.split)[: request.limit]

    def score(photo: SegmentedPhoto) -> tuple[NDArray[np.uint32], berkeley.RegionScores]:
        hierarchy, truth = segment(read_image(photo.path), **options), read_truth(photo.truth_path)
        if truth.segmentations[0].shape != hierarchy.basins.shape:
            raise ObjectnessError(f"{photo.truth_path} does not have the size of {photo.path}")
        groupings = [hierarchy.grouping(level) for level in LEVELS]
        return (
            berkeley.count_boundaries(hierarchy.ucm[2::2, 2::2], LEVELS, truth.boundaries),
            berkeley.score_regions(hierarchy.basins, groupings, truth.segmentations),
        )

    pool = ThreadPoolExecutor(thread_count(options.get("threads")) or 4)
    try:
        scoring = [pool.submit(score, photo) for photo in photos]
        counts, regions = zip(*(job.result() for job in request.progress(scoring, "Segmenting")), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
    tables = {
        "boundaries": {"F": berkeley.boundary_figures(counts)},
        "regions": berkeley.region_figures(regions),
    }
    summary = f"segment on {len(photos)} photos of BSDS500 {request.split}"
    return Report(summary, tables, lambda figure: _draw(figure, counts))


def _draw(figure: "Figure", counts: Sequence[NDArray[np.uint32]]) -> None:
    axes, total = figure.subplots(), np.sum(counts, axis=0)
    grid = np.linspace(0.01, 1, 100)
    same_f = axes.contour(
        grid, grid, berkeley.f_measure(*np.meshgrid(grid, grid)), np.arange(1, 10) / 10, colors="0.8"
    )
    axes.clabel(same_f, fmt="F %.1f")
    axes.plot(*berkeley.recall_and_precision(total[total[:, 3] > 0]))
    axes.set(xlabel="boundary recall", ylabel="boundary precision", xlim=(0, 1), ylim=(0, 1), aspect=1)
