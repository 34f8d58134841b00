"""Weights in eight bits, within the bounds that let the core sum products in sixteen."""

import torch
from torch import Tensor
from torch.nn import functional

from objectness.training.ranked.graph import TOP

_ROOM = (1 << 15) // TOP
"""The most weight, of either sign, whose products with activations fit sixteen bits."""


def quantise(weights: Tensor, depthwise: bool) -> tuple[Tensor, Tensor]:
    """Whole numbers, and the unit of each row."""
    unit = weights.abs().amax(1, keepdim=True) / 127 + 1e-12
    unit = unit * _overload(weights / unit, depthwise).clamp(min=1)
    # Rounding can carry a row just past the bound.
    while (over := _overload(whole := (weights / unit).round(), depthwise) > 1).any():
        unit = torch.where(over, 1.01 * unit, unit)
    return whole, unit


def _overload(weights: Tensor, depthwise: bool) -> Tensor:
    """The share of its room that each row's fullest 16-bit sum needs."""
    if depthwise:
        return weights.abs().sum(1, keepdim=True) / (2 * _ROOM)
    # Without VNNI, a 16-bit lane sums a pair of inputs from each of four quads.
    lanes = functional.pad(weights, (0, -weights.shape[1] % 16)).view(len(weights), -1, 4, 2, 2)
    needs = (lanes.abs().sum((2, 4)) + lanes.sum((2, 4)).abs()) / 2
    return needs.flatten(1).amax(1, keepdim=True) / _ROOM
