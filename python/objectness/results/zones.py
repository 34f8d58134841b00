"""The parts of a picture that a user names or ignores."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from objectness._support.checks import named_values
from objectness._support.names import check_name
from objectness.errors import ObjectnessError

Outline: TypeAlias = tuple[tuple[float, float], ...]
"""A polygon's corners, or a line's two ends, in the upright picture's pixels."""
Zones: TypeAlias = Mapping[str, Outline]

FARTHEST = 1e6


def checked_zones(zones: object) -> dict[str, Outline]:
    """The core checks their number and their shapes."""
    given = {} if zones is None else named_values("zones", zones)
    checked = {check_name(name, "a zone"): _outline(name, points) for name, points in given.items()}
    if len(checked) < len(given):
        raise ObjectnessError("two zones have the same name, with its accents spelt differently")
    return checked


def outlines_of(regions: Iterable[Any]) -> tuple[Outline, ...]:
    """Of valid regions to ignore: boxes, or polygons."""
    arrays = [np.clip(np.array(region, float), -FARTHEST, FARTHEST) for region in regions]
    corners = [a[[[0, 1], [2, 1], [2, 3], [0, 3]]] if a.ndim == 1 else a for a in arrays]
    return tuple(tuple(map(tuple, each.tolist())) for each in corners)


def _outline(name: str, points: Any) -> Outline:
    try:
        array = np.array(points)
    except ValueError:
        array = np.array([])
    if array.dtype.kind not in "iuf" or array.shape[1:] != (2,) or not (np.abs(array) <= FARTHEST).all():
        raise ObjectnessError(f"the zone {name} must be a list of (x, y) points, in pixels")
    return tuple(map(tuple, array.astype(float).tolist()))
