"""Where objects are in space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
class Positions:
    """In metres, in the camera's frame: x to the right, y down, z ahead. NaN where there was no depth.

    As an array, and when indexed, it is `xyz`.
    """

    xyz: NDArray[np.float32]
    """(N, 3) the middle of each object's visible surface."""
    sizes: NDArray[np.float32]
    """(N, 3) its extent along each axis."""

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, chosen: Any) -> Any:
        return self.xyz[chosen]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.xyz, dtype)
