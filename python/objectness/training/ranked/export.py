"""Between floating-point parameters and the model file's 8-bit tensors."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import load
from torch import Tensor

from objectness.proposing.model_files import ModelBytes
from objectness.proposing.proposer import Proposer
from objectness.training.ranked.graph import HYPOTHESES, MIDDLE, STEP, AnchorHead, Graph, Layer
from objectness.training.ranked.network import ANCHOR_UNITS, SIDE_UNIT, Parameters
from objectness.training.ranked.quantisation import quantise

VERSION = 2
Tensors = dict[str, NDArray[Any]]

_NO_MAP = 255
_RENAMED = {
    "guessers": "anchor_heads",
    "guesser": "anchor_head",
    "cells": "roi_head0",
    "hidden": "roi_head1",
    "verdict": "roi_head2",
}
"""From version 1."""


class _Conversion(NamedTuple):
    name: str
    layer: Layer
    gain: Tensor
    """What the file's output is, for an output of one in floating point."""
    zeros: tuple[int, int, int]
    """The bytes that stand for zero in the input, in the added map and in the output."""


def _conversions(graph: Graph) -> Iterator[_Conversion]:
    in_bytes = torch.tensor(1 / STEP)
    for index, layer in enumerate(graph.layers):
        source, added, own = (
            MIDDLE * (m is not None and graph.signed(m)) for m in (layer.source, layer.add, index + 1)
        )
        yield _Conversion(f"layer{index}", layer, in_bytes, (source, added, own))
    plain = Layer(0, 1, 1, 0)
    for index, head in enumerate(graph.heads):
        units = torch.tensor(ANCHOR_UNITS).repeat_interleave(len(head.anchors))
        yield _Conversion(f"anchor_head{index}", plain, units, (MIDDLE * graph.signed(head.source), 0, 0))
    moves = torch.tensor([1.0] * (1 + HYPOTHESES) + [SIDE_UNIT] * 4 * HYPOTHESES)
    for index, gain in enumerate((in_bytes, in_bytes, moves)):
        yield _Conversion(f"roi_head{index}", plain, gain, (0, 0, 0))


def _shift(weights: Tensor, skip: Tensor | None, zeros: tuple[int, int, int]) -> Tensor:
    """What the zero points add to the bias, with `weights` as the file's whole numbers times their scale."""
    return zeros[2] - zeros[0] * weights.sum(1) - (0 if skip is None else zeros[1] * skip)


def to_tensors(graph: Graph, parameters: Parameters) -> Tensors:
    """All of a model file's tensors but its calibration."""
    rows = [
        (each.source, _NO_MAP if each.add is None else each.add, each.stride, MIDDLE * each.signed)
        for each in graph.layers
    ]
    tensors: Tensors = {
        "graph": np.array(rows, np.uint8),
        "anchor_heads": np.array([head.source for head in graph.heads], np.uint8),
        "anchors": np.array([head.anchors for head in graph.heads], np.float32),
        "pooled": np.array([graph.pooled], np.uint8),
        "grid": np.array(graph.grid, np.float32),
    }
    for name, layer, gain, zeros in _conversions(graph):
        whole, unit = quantise(parameters[f"{name}.weights"], layer.depthwise)
        scale, skip = unit[:, 0] * STEP * gain, parameters.get(f"{name}.skip")
        bias = parameters[f"{name}.bias"] * gain + _shift(whole * scale[:, None], skip, zeros)
        weights = whole.T.reshape(layer.kernel, layer.kernel, -1, len(whole)).to(torch.int8)
        parts = {"weights": weights, "scale": scale, "bias": bias, "skip": skip}
        tensors |= {f"{name}.{part}": value.numpy() for part, value in parts.items() if value is not None}
    return tensors


def from_model(model: ModelBytes) -> tuple[Graph, Parameters, NDArray[np.float32]]:
    """A file of any version as its graph, its parameters and its calibration."""
    Proposer("ranked", model=model)  # Refuses a damaged file by name.
    tensors = load(model.content)
    tensors = _from_version_1(tensors) if "guessers" in tensors else tensors
    layers = []
    for index, (source, add, stride, zero) in enumerate(tensors["graph"].tolist()):
        kernel, _, inputs, channels = tensors[f"layer{index}.weights"].shape
        layers.append(
            Layer(source, kernel, stride, channels, None if add == _NO_MAP else add, zero > 0, inputs == 1)
        )
    heads = zip(tensors["anchor_heads"].tolist(), tensors["anchors"].tolist(), strict=True)
    graph = Graph(
        tuple(layers),
        tuple(AnchorHead(source, tuple(map(tuple, anchors))) for source, anchors in heads),
        int(tensors["pooled"][0]),
        tuple(tensors["grid"].tolist()),
        len(tensors["roi_head0.bias"]),
        reads_cues=tensors["layer0.weights"].shape[2] == 16,
    )
    parameters = {}
    for name, layer, gain, zeros in _conversions(graph):
        whole, scale, bias = (
            torch.tensor(tensors[f"{name}.{part}"]) for part in ("weights", "scale", "bias")
        )
        weights, skip = whole.flatten(0, 2).T.contiguous() * scale[:, None], None
        if layer.add is not None:
            skip = parameters[f"{name}.skip"] = torch.tensor(tensors[f"{name}.skip"])
        parameters[f"{name}.weights"] = weights / (STEP * gain).reshape(-1, 1)
        parameters[f"{name}.bias"] = (bias - _shift(weights, skip, zeros)) / gain
    return graph, parameters, tensors["calibration"]


def _from_version_1(old: Tensors) -> Tensors:
    """There an even kernel halves the resolution, every map has a ReLU, and a skip has no gain."""
    tensors = {}
    for key, tensor in old.items():
        stem = key.partition(".")[0].rstrip("0123456789")
        tensors[key.replace(stem, _RENAMED.get(stem, stem), 1)] = tensor
    weights = [old[f"layer{index}.weights"] for index in range(len(old["graph"]))]
    tensors["graph"] = np.hstack([old["graph"], [(2 - len(each) % 2, 0) for each in weights]])
    return tensors | {
        f"layer{index}.skip": np.ones(each.shape[3], np.float32) for index, each in enumerate(weights)
    }
