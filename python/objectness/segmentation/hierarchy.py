"""A tree of nested regions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objectness import _core
from objectness._support.checks import whole_number
from objectness.errors import ObjectnessError


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Hierarchy:
    """An image's finest regions, and the order in which they merge into one."""

    basins: NDArray[np.int32]
    """(H, W) the finest regions, numbered from 0."""
    merges: NDArray[np.uint32]
    """(N - 1, 2) pairs of basins whose regions merge; the first goes on to name the union."""
    levels: NDArray[np.float32]
    """(N - 1,) of the merges, from 0 to 1, never falling."""
    ucm: NDArray[np.float32]
    """(2H + 1, 2W + 1) the level at which each boundary vanishes. Pixel (y, x) is at (2y + 1, 2x + 1)."""

    @staticmethod
    def from_edges(strength: ArrayLike) -> "Hierarchy":
        """The hierarchy of any detector's edge map: HxW, from 0 to 1, not thinned."""
        try:
            values = np.asarray(strength)
        except ValueError:
            raise ObjectnessError("an edge map must be HxW numbers, in rows of one length") from None
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            raise ObjectnessError(f"an edge map must be HxW numbers, not {values.dtype} {values.shape}")
        if values.size > _core.MAX_PIXELS:
            raise ObjectnessError(
                f"an edge map of {values.shape} is over the limit of {_core.MAX_PIXELS} pixels"
            )
        if values.size and not (values.min() >= 0 and values.max() <= 1):
            raise ObjectnessError(f"an edge map must be 0 to 1, not {values.min()} to {values.max()}")
        return Hierarchy.from_core(*_core.segment_edges(values.astype(np.float32, copy=False))[0])

    @staticmethod
    def from_core(basins: NDArray[np.uint32], *rest: NDArray[Any]) -> "Hierarchy":
        return Hierarchy(basins.view(np.int32), *rest)

    def labels(self, level: float | None = None, *, regions: int | None = None) -> NDArray[np.int32]:
        """(H, W) regions, numbered from 0 without gaps.

        Args:
            level: boundaries up to this level have vanished.
            regions: gives this many, or all the basins if they are fewer.
        """
        return self.grouping(level, regions=regions)[self.basins]

    def grouping(self, level: float | None = None, *, regions: int | None = None) -> NDArray[np.int32]:
        """(N,) each basin's label in `labels`."""
        kept, gone = self.merges[: self._merges_done(level, regions)].T
        parents = np.arange(len(self.merges) + 1)
        is_root = np.ones(len(parents), np.bool_)
        parents[gone], is_root[gone] = kept, False
        while not is_root[parents].all():
            parents = parents[parents]
        return (np.cumsum(is_root, dtype=np.int32) - 1)[parents]

    def _merges_done(self, level: float | None, regions: int | None) -> int:
        if (level is None) == (regions is None):
            raise ObjectnessError("give either a level or a number of regions")
        if level is None:
            return max(len(self.merges) + 1 - whole_number("regions", regions), 0)
        if not (isinstance(level, int | float | np.integer | np.floating) and 0 <= level <= 1):
            raise ObjectnessError(f"level must be 0 to 1, not {level!r}; for a count, use regions=")
        return int(np.searchsorted(self.levels, np.float32(level), "right"))

    def __repr__(self) -> str:
        height, width = self.basins.shape
        return f"<Hierarchy of {len(self.merges) + 1} regions in {width}x{height}>"
