"""The network in floating point. The core runs the same graph, read from the model file, in integers.

Weights are matrices with a row for each output. A convolution's row runs over its kernel's rows, then its
columns, then the input's channels, which is the order of PyTorch's fast, channels-last kernels.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from objectness.training.ranked.graph import HYPOTHESES, MIDDLE, POOLED_CHANNELS, STEP, TOP, Graph, Layer

Parameters = dict[str, Tensor]
"""By `NAME.weights`, `NAME.bias` and, for the gains of an added map, `NAME.skip`."""

FASTEST_FLOAT = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
ANCHOR_UNITS = (1.0, 0.25, 0.25, 0.5, 0.5)
"""What an output of one means: a logit, a shift in anchor sides, and a growth."""
SIDE_UNIT = 0.1
"""What an output of one means to the RoI head, in box sides."""
FIRST_MOVES = ((0, 0, 0, 0), (-2, -1, 2, 1), (2, 1, -2, -1), (0, 0, 0, 3), (-3, -1, 0, 0), (0, -1, 3, 0))
"""Each hypothesis's side moves before training. The first learns the best single answer. The others
compete, so they learn the different ways in which it tends to be wrong."""


def initial_parameters(graph: Graph, seed: int) -> Parameters:
    random, parameters = torch.Generator().manual_seed(seed), {}

    def draw(name: str, outputs: int, inputs: int, gain: float) -> Tensor:
        parameters[f"{name}.weights"] = torch.randn(outputs, inputs, generator=random) * gain / inputs**0.5
        parameters[f"{name}.bias"] = torch.zeros(outputs)
        bias: Tensor = parameters[f"{name}.bias"]
        return bias

    for index, layer in enumerate(graph.layers):
        inputs = layer.kernel**2 * (1 if layer.depthwise else graph.channels(layer.source))
        draw(f"layer{index}", layer.channels, inputs, 0.6 if layer.add else 1 if layer.signed else 1.4)
        if layer.add is not None:
            parameters[f"layer{index}.skip"] = torch.ones(layer.channels)
    for index, (source, anchors) in enumerate(graph.heads):
        draw(f"anchor_head{index}", 5 * len(anchors), graph.channels(source), 0.05)[: len(anchors)] = -4
    draw("roi_head0", graph.hidden, (len(graph.grid) - 1) ** 2 * POOLED_CHANNELS + 4, 1)
    draw("roi_head1", graph.hidden, graph.hidden, 1.4)
    bias = draw("roi_head2", 1 + 5 * HYPOTHESES, graph.hidden, 0.05)
    bias[: 1 + HYPOTHESES], bias[1 + HYPOTHESES :] = -1, torch.tensor(FIRST_MOVES).flatten()
    return parameters


def convolve(layer: Layer, weights: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    """A layer before its activation."""
    if layer.kernel % 2 == 0 and (x.shape[2] % 2 or x.shape[3] % 2):
        x = functional.pad(x, (0, x.shape[3] % 2, 0, x.shape[2] % 2))
    kernels = weights.view(layer.channels, layer.kernel, layer.kernel, -1).permute(0, 3, 1, 2)
    # oneDNN has no quick bfloat16 gradient for a depthwise kernel with a stride.
    dtype = torch.float32 if layer.depthwise and layer.stride > 1 else x.dtype
    groups = layer.channels if layer.depthwise else 1
    return functional.conv2d(
        x.to(dtype), kernels.to(dtype), bias.to(dtype), layer.stride, (layer.kernel - 1) // 2, 1, groups
    ).to(x.dtype)


class Anchored(NamedTuple):
    """What the anchor heads give: one box for each anchor of each cell."""

    cells: Tensor
    """(3, A): each cell's centre and stride."""
    logits: Tensor
    """(batch, A)"""
    xyxy: Tensor
    """(4, batch, A). Coordinates come first throughout, so that loops over boxes vectorise."""
    peaks: Tensor
    """Whether a logit is the highest of its 3×3 neighbourhood."""


class Network(NamedTuple):
    graph: Graph
    parameters: Parameters
    rounds: bool = False
    """Whether activations are rounded as the core's are. Gradients pass straight through."""

    def feature_maps(self, inputs: Tensor) -> list[Tensor]:
        """From the core's input bytes, (batch, rows, columns, channels)."""
        x = inputs.permute(0, 3, 1, 2).to(self.parameters["layer0.weights"].dtype)
        maps = [x.sub_(MIDDLE * self.graph.signed(0)).mul_(STEP)]
        for index, layer in enumerate(self.graph.layers):
            y = convolve(layer, *self._of(f"layer{index}"), maps[layer.source])
            if layer.add is not None:
                added = maps[layer.add] * self.parameters[f"layer{index}.skip"][:, None, None]
                if added.shape != y.shape:
                    added = functional.interpolate(added, scale_factor=2.0)[..., : y.shape[2], : y.shape[3]]
                y += added
            maps.append(self._activate(y, layer.signed))
        return maps

    def anchor_heads(self, maps: list[Tensor]) -> Anchored:
        anchors, outputs, peaks = [], [], []
        for index, (source, sizes) in enumerate(self.graph.heads):
            (count, _, rows, columns), stride = maps[source].shape, self.graph.stride(source)
            weights, bias = self._of(f"anchor_head{index}")
            output = functional.conv2d(maps[source], weights[..., None, None], bias).float().contiguous()
            outputs.append(output.view(count, 5, -1))
            logits = output.detach()[:, : len(sizes)]
            peaks.append((logits >= functional.max_pool2d(logits, 3, 1, 1)).view(count, -1))
            y, x = (torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).T + 0.5) * stride
            anchors += [
                torch.stack([x, y, *(torch.full_like(x, v) for v in (stride, *size))]) for size in sizes
            ]
        anchor = torch.cat(anchors, 1)
        output = torch.cat(outputs, 2).transpose(0, 1) * torch.tensor(ANCHOR_UNITS)[:, None, None]
        centre = anchor[:2, None] + output[1:3] * anchor[3:, None]
        half = 0.5 * anchor[3:, None] * growth(output[3:])
        return Anchored(anchor[:3], output[0], torch.cat([centre - half, centre + half]), torch.cat(peaks, 1))

    def roi_head(self, maps: list[Tensor], xyxy: Tensor) -> tuple[Tensor, Tensor]:
        """For boxes (4, batch, N): logits (batch, N, H) and boxes (4, batch, N, H), the given one first."""
        pooled, size = maps[self.graph.pooled].permute(0, 2, 3, 1), xyxy[2:] - xyxy[:2]
        (count, rows, columns, channels), boxes = pooled.shape, xyxy.shape[2]
        cuts = xyxy[:2, ..., None] + size[..., None] * torch.tensor(self.graph.grid)
        across, down = cuts[..., None] / self.graph.stride(self.graph.pooled)

        def shares(cuts: Tensor, cells: int) -> Tensor:
            return ((cuts - torch.arange(cells)).clamp(0, 1).diff(dim=2) / cuts.diff(dim=2)).to(pooled.dtype)

        strips = shares(down, rows).view(count, -1, rows) @ pooled.reshape(count, rows, -1)
        strips = strips.view(count * boxes, -1, columns, channels).transpose(1, 2).flatten(2)
        cells = shares(across, columns).flatten(0, 1) @ strips
        cells = cells.view(count, boxes, cells.shape[1], -1, channels).transpose(2, 3).flatten(2)
        # The fourth root of each side, which spans a byte up to 1296 pixels.
        sides = (size.permute(1, 2, 0) ** 0.25 / 6).clamp(max=1) * (TOP * STEP)
        x = torch.cat([cells, functional.pad(sides, (0, 2)).to(cells.dtype)], 2)
        for name in ("roi_head0", "roi_head1"):
            x = self._activate(functional.linear(x, *self._of(name)), False)
        logits, moves = functional.linear(x, *self._of("roi_head2")).float().tensor_split([1 + HYPOTHESES], 2)
        moves = functional.pad(moves.view(count, boxes, HYPOTHESES, 4).permute(3, 0, 1, 2), (1, 0))
        return logits, xyxy[..., None] + moves * (SIDE_UNIT * size.repeat(2, 1, 1))[..., None]

    def _of(self, name: str) -> tuple[Tensor, Tensor]:
        return self.parameters[f"{name}.weights"], self.parameters[f"{name}.bias"]

    def _activate(self, x: Tensor, signed: bool) -> Tensor:
        least = -MIDDLE * STEP * signed
        y = functional.hardtanh(x, least, least + TOP * STEP)
        if self.rounds:
            y.detach().div_(STEP).round_().mul_(STEP)
        return y


def growth(x: Tensor) -> Tensor:
    """Like exp near zero, from operations that every processor rounds alike."""
    return x + (x * x + 1).sqrt()
