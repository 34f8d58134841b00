"""Arithmetic on arrays of xyxy boxes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from objectness.media.picture import Orientation


def areas(xyxy: NDArray[np.float32]) -> NDArray[np.float32]:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def iou(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    """Intersection over union. The arrays broadcast: `iou(a[:, None], b)` compares every pair."""
    across = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    down = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    common = np.maximum(across, 0) * np.maximum(down, 0)
    overlap: NDArray[np.float32] = common / np.maximum(areas(a) + areas(b) - common, 1e-9)
    return overlap


def oriented(points: NDArray[Any], orientation: Orientation) -> NDArray[Any]:
    """Where (x, y) points, as shares of a stored picture's sides, are once it stands upright."""
    flipped = np.where(orientation[:2], 1 - points, points)
    return flipped[..., ::-1] if orientation.transpose else flipped
