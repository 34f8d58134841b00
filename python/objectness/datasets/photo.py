"""A photograph with its true boxes."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from objectness.sources import read_image

MAX_ANNOTATION_BYTES = 2 << 30


@dataclass(frozen=True, eq=False, slots=True)
class Photo:
    path: Path
    xyxy: NDArray[np.float32]
    """(N, 4) in the upright picture, 0-based, right and bottom exclusive."""
    classes: tuple[str, ...]
    uncertain: NDArray[np.float32]
    """(M, 4) difficult objects and crowds: neither to be found nor background."""
    outlines: tuple[NDArray[np.float32], ...] = ()
    """A polygon (K, 2) for each box, where the labels have them."""
    mask: Path | None = None
    """A picture that is white on the objects and black elsewhere."""

    def read(self) -> NDArray[np.uint8]:
        """Upright RGB."""
        return read_image(self.path)

    def without(self, classes: Collection[str]) -> "Photo":
        """With the objects of these classes made uncertain."""
        kept = np.array([name not in classes for name in self.classes], np.bool_)
        return dataclasses.replace(
            self,
            xyxy=self.xyxy[kept],
            classes=tuple(name for name in self.classes if name not in classes),
            uncertain=np.vstack([self.uncertain, self.xyxy[~kept]]),
            outlines=tuple(outline for outline, wanted in zip(self.outlines, kept, strict=False) if wanted),
        )
