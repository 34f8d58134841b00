"""The stream as a tracker's front-end, on MOTChallenge sequences."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from objectness.datasets.mot import Truth, find_clips, read_truth
from objectness.errors import ObjectnessError, require_extra
from objectness.evaluation.report import Report, Request, Table
from objectness.pipeline.single import stream
from objectness.proposing.processor import is_tracked
from objectness.proposing.proposer import DEFAULT_METHOD
from objectness.results.frame import Frame
from objectness.results.geometry import iou

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DESCRIPTION = "MOTChallenge sequences (folders with gt/gt.txt, or videos beside a .txt)"
DEFAULT_TOP_K = 20
RECALL_AT = 10


def recognises(request: Request) -> bool:
    return bool(find_clips(request.dataset))


def evaluate(request: Request) -> Report:
    require_extra("evaluate", "scipy")
    if request.classes or request.without_classes:
        raise ObjectnessError("MOTChallenge sequences cannot be scored by class")
    options = {"top_k": DEFAULT_TOP_K, "temporal": request.temporal, **request.proposer_options}
    if options["temporal"] is None:  # A sequence of images is a video too.
        options["temporal"] = is_tracked(None, options.get("method", DEFAULT_METHOD))
    clips = [(clip, read_truth(clip.truth)) for clip in find_clips(request.dataset)[: request.limit]]
    table: Table = {}
    for clip, truth in request.progress(clips, "Tracking"):
        table[clip.name] = score(
            stream(clip.frames, fps=clip.fps, **options), truth, options["top_k"], clip.name
        )
    rows = list(table.values())
    mean = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    summary = f"{len(clips)} sequences, in percent"
    return Report(
        summary, {"by sequence": table, "overall": {"mean": mean}}, lambda figure: _draw(figure, table)
    )


def score(frames: Iterable[Frame], truth: Truth, top_k: int, name: str) -> dict[str, float]:
    best, steady = np.zeros(len(truth.ids)), []
    together: Counter[tuple[int, int]] = Counter()
    previous = None
    for frame in frames:
        rows, found = truth.rows_of(frame.index), frame.proposals
        overlap = iou(truth.xyxy[rows, None], found.xyxy)
        best[rows] = overlap[:, :RECALL_AT].max(1, initial=0)
        if found.ids is not None:
            objects, boxes = np.nonzero(overlap >= 0.5)
            together.update(
                set(zip(truth.ids[rows][objects].tolist(), found.ids[boxes].tolist(), strict=True))
            )
        if previous is not None:
            steady += (iou(previous.xyxy[:, None], found.xyxy).max(1, initial=0) >= 0.7).tolist()
        previous, length = found, frame.index + 1
    if previous is None or truth.indices[-1] >= length:
        raise ObjectnessError(f"{name} has boxes in frame {truth.indices[-1] + 1}, past its last frame")
    shown = min(RECALL_AT, top_k)
    shares = {
        f"R50@{shown}": (best >= 0.5).mean(),
        f"R70@{shown}": (best >= 0.7).mean(),
        f"ID recall@{top_k}": _followed(together) / len(best),
        f"steady@{top_k}": np.mean(steady or [0]),
    }
    return {figure: 100 * float(share) for figure, share in shares.items()}


def _followed(together: Counter[tuple[int, int]]) -> int:
    """The boxes covered when each object is paired with one id, in the best way."""
    from scipy.optimize import linear_sum_assignment

    if not together:
        return 0
    objects, ids = (np.unique(keys, return_inverse=True)[1] for keys in zip(*together, strict=True))
    frames = np.zeros((objects.max() + 1, ids.max() + 1), np.int32)
    frames[objects, ids] = list(together.values())
    return int(frames[linear_sum_assignment(frames, maximize=True)].sum())


def _draw(figure: "Figure", table: Table) -> None:
    names = list(next(iter(table.values())))
    for axes, name in zip(figure.subplots(1, len(names), sharey=True), names, strict=True):
        axes.barh(range(len(table)), [row[name] for row in table.values()])
        axes.set_yticks(range(len(table)), list(table), parse_math=False)
        axes.set(xlabel=f"{name}, %", xlim=(0, 100))
