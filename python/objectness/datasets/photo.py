"""A photograph with its true boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from objectness.errors import ObjectnessError
from objectness.sources import read_image

MAX_ANNOTATION_BYTES = 2 << 30


@dataclass(frozen=True, eq=False)
class Photo:
    path: Path
    xyxy: NDArray[np.float32]
    """(N, 4), 0-based, right and bottom exclusive."""
    classes: tuple[str, ...]
    uncertain: NDArray[np.float32]
    """(M, 4) difficult objects and crowds: neither to be found nor background."""
    size: tuple[int, int] | None = None
    """The width and height that the annotation states."""

    def read(self) -> NDArray[np.uint8]:
        """Upright RGB."""
        pixels = read_image(self.path)
        height, width, _ = pixels.shape
        if self.size not in (None, (width, height)):
            raise ObjectnessError(
                f"{self.path} is {width}x{height} upright, but was annotated at {self.size}"
            )
        return pixels


def box_array(boxes: Sequence[Sequence[float]], where: object) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        xyxy = np.array(boxes, np.float32).reshape(-1, 4)
    for box in xyxy[~(np.isfinite(xyxy).all(1) & (xyxy[:, 2:] >= xyxy[:, :2]).all(1))]:
        raise ObjectnessError(f"{where}: the box {box.tolist()} has a negative or undefined size")
    return xyxy
