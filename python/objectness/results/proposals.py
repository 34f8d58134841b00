"""The result of every method: one frame's boxes as parallel arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objectness.errors import ObjectnessError
from objectness.results.positions import Positions


@dataclass(slots=True, eq=False)
class Proposals:
    """One frame's boxes, best first. Slicing or masking gives the same type: `found[:10]`."""

    xyxy: NDArray[np.float32]
    """(N, 4) in the upright input's pixels, 0-based, right and bottom exclusive."""
    scores: NDArray[np.float32]
    """(N,) from 0 to 1, descending."""
    ids: NDArray[np.int64] | None = None
    """(N,) from the temporal stage, like the next two."""
    ages: NDArray[np.float32] | None = None
    """(N,) seconds since each id first appeared."""
    velocities: NDArray[np.float32] | None = None
    """(N, 2) motion of each box's centre across the frame, in pixels a second."""
    moving: NDArray[np.bool_] | None = None
    """(N,) of tracked objects: whether each moves against the background."""
    labels: list[str | None] | None = None
    """Of objects: what a step has called each."""
    positions: Positions | None = None
    """Of objects, where the source has depth."""

    @staticmethod
    def none() -> "Proposals":
        return Proposals(np.empty((0, 4), np.float32), np.empty(0, np.float32), labels=[])

    @property
    def xywh(self) -> NDArray[np.float32]:
        """(N, 4) left, top, width and height."""
        return np.hstack([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]])

    @property
    def int_xyxy(self) -> NDArray[np.int32]:
        """In whole pixels, for slicing and drawing. A box stays inside its picture, and is never empty."""
        far = np.maximum(np.rint(self.xyxy[:, 2:]), 1)
        return np.hstack([np.minimum(np.rint(self.xyxy[:, :2]), far - 1), far]).astype(np.int32)

    @property
    def int_xywh(self) -> NDArray[np.int32]:
        """The same as left, top, width and height, which is OpenCV's `Rect`."""
        boxes = self.int_xyxy
        boxes[:, 2:] -= boxes[:, :2]
        return boxes

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Proposals":
        if isinstance(chosen, int | np.integer):
            raise TypeError("Proposals holds parallel arrays: use found.xyxy[i], or slice it")
        return Proposals(
            self.xyxy[chosen],
            self.scores[chosen],
            None if self.ids is None else self.ids[chosen],
            None if self.ages is None else self.ages[chosen],
            None if self.velocities is None else self.velocities[chosen],
            None if self.moving is None else self.moving[chosen],
            None if self.labels is None else np.array(self.labels, object)[chosen].tolist(),
            None
            if self.positions is None
            else Positions(self.positions.xyz[chosen], self.positions.sizes[chosen]),
        )


def boxes_of(found: Proposals | ArrayLike) -> NDArray[np.float32]:
    """The `xyxy` of proposals, or plain boxes as such an array."""
    if isinstance(found, Proposals):
        return found.xyxy
    try:
        xyxy = np.array(found, np.float32)
    except (TypeError, ValueError, OverflowError):
        xyxy = np.array(np.nan, np.float32)
    if (xyxy.size and xyxy.shape[1:] != (4,)) or not np.isfinite(xyxy).all():
        raise ObjectnessError("boxes must be Proposals, or N x 4 numbers: left, top, right and bottom")
    if (xyxy.reshape(-1, 2, 2)[:, 0] > xyxy.reshape(-1, 2, 2)[:, 1]).any():
        raise ObjectnessError(
            "a box ends before it begins: give left, top, right and bottom, not a width and height"
        )
    return xyxy.reshape(-1, 4)
