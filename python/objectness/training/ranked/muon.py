"""Muon (Jordan et al.). PyTorch's own always works in bfloat16, which most processors must emulate."""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.92
STEP_SIZE = 0.2
"""The root mean square of a step, before the rate."""
QUINTIC, ROUNDS = (3.4445, -4.775, 2.0315), 5


def orthogonalised(matrix: Tensor) -> Tensor:
    """With singular values near one, by Newton–Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = QUINTIC
    x: Tensor = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ROUNDS):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class Muon(torch.optim.Optimizer):
    """Each group needs an `lr` and a `weight_decay`."""

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {})
        self._dtype = dtype

    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                velocity = self.state[weights].setdefault("momentum_buffer", torch.zeros_like(weights))
                velocity.lerp_(weights.grad, 1 - MOMENTUM)
                direction = orthogonalised(weights.grad.lerp(velocity, MOMENTUM).to(self._dtype))
                weights.mul_(1 - group["lr"] * group["weight_decay"])
                weights.add_(direction, alpha=-group["lr"] * STEP_SIZE * max(weights.shape) ** 0.5)
