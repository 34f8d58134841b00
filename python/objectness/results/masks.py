"""The pixels of proposals that are groups of regions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
class Masks:
    """`masks[i]` is proposal i as HxW booleans, made when asked for. A slice or index array gives a stack."""

    labels: NDArray[np.uint16]
    """Each pixel's starting region, at the working size."""
    members: NDArray[np.bool_]
    """(N, regions) which of these each proposal has."""
    size: tuple[int, int]
    """The upright input's height and width."""

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, chosen: int | slice | NDArray[np.bool_] | NDArray[np.intp]) -> NDArray[np.bool_]:
        masks = self.members[chosen].take(self.labels, axis=-1)
        for axis, wanted in ((-1, self.size[1]), (-2, self.size[0])):
            if masks.shape[axis] != wanted:
                masks = masks.take((2 * np.arange(wanted) + 1) * masks.shape[axis] // (2 * wanted), axis)
        return masks

    def __iter__(self) -> Iterator[NDArray[np.bool_]]:
        return (self[index] for index in range(len(self)))
