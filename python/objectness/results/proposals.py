"""The result of every method: one frame's boxes as parallel arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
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
        )
