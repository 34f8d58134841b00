"""The network in floating point. The core runs the same graph, read from the model file, in integers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Parameters = dict[str, dict[str, Array]]

CUES, CUE_STRIDE = 16, 4
CEILING = 6.0
"""Activations are clipped here, which the core's seven bits then span."""
CUE_CENTRE = np.array([50, 66, 60] + [20] * 4 + [35] + [20] * 8, np.float32)
CUE_SPREAD = 20.0


class Layer(NamedTuple):
    name: str
    source: str
    kernel: int
    """2 and 4 halve the resolution."""
    channels: int
    add: str | None = None
    """Added before the activation, enlarged if it is coarser."""


BACKBONE = (
    Layer("8a", "cues", 4, 32),
    Layer("8b", "8a", 3, 32, "8a"),
    Layer("16a", "8b", 2, 64),
    Layer("16b", "16a", 3, 64, "16a"),
    Layer("16c", "16b", 3, 64, "16b"),
    Layer("32a", "16c", 2, 96),
    Layer("32b", "32a", 3, 96, "32a"),
    Layer("32c", "32b", 3, 96, "32b"),
    Layer("64a", "32c", 2, 96),
    Layer("64b", "64a", 3, 96, "64a"),
    Layer("64c", "64b", 3, 96, "64b"),
    Layer("32d", "32c", 1, 96, "64c"),
    Layer("32e", "32d", 3, 64),
    Layer("16d", "16c", 1, 64, "32e"),
    Layer("16e", "16d", 3, 64),
    Layer("16f", "16e", 1, 32),
    Layer("8c", "8b", 1, 32, "16f"),
    Layer("8d", "8c", 3, 32),
)
FIRST_PASS = {"8d": (8, 36.0), "16e": (16, 96.0), "32e": (32, 250.0)}
"""The layers whose cells each guess boxes, with their stride and the side of their anchors."""
ANCHOR_STRETCHES = (0.65, 1.0, 1.45)
POOLED, POOLED_STRIDE, POOLED_CHANNELS = "8d", 8, 32
GRID = (-0.3, -0.08, 0.08, 0.33, 0.67, 0.92, 1.08, 1.3)
"""Where a box is cut into cells, as shares of each side. The thin cells lie on its outline."""
BOX_INPUT_OFFSETS = np.array(
    [0] * (len(GRID) - 1) ** 2 * POOLED_CHANNELS + [-CEILING / 2] * 2 + [0, 0], np.float32
)
"""The perceptron's inputs are the cells, the box's width and height, and padding. This centres them."""
HIDDEN = 128
HYPOTHESES = ((0, 0, 0, 0), (-2, -1, 2, 1), (2, 1, -2, -1), (0, 0, 0, 3), (-3, -1, 0, 0), (0, -1, 3, 0))
"""The second pass makes several boxes of one; these are their side moves before training. The first learns
the best single answer. The others compete, so they learn the different ways in which it tends to be wrong."""
FIRST_PASS_UNIT, SIDE_UNIT = 0.5, 0.1
"""What an output of one means: in anchor sides, and in box sides."""


def initial_parameters(seed: int) -> Parameters:
    channels = {"cues": CUES} | {layer.name: layer.channels for layer in BACKBONE}
    shapes: dict[str, tuple[tuple[int, ...], float]] = {
        layer.name: (
            (layer.kernel, layer.kernel, channels[layer.source], layer.channels),
            0.5 if layer.add else 1.4,
        )
        for layer in BACKBONE
    }
    shapes |= {f"guess {name}": ((channels[name], 5 * len(ANCHOR_STRETCHES)), 0.05) for name in FIRST_PASS}
    shapes |= {
        "cells": ((len(BOX_INPUT_OFFSETS), HIDDEN), 1.0),
        "hidden": ((HIDDEN, HIDDEN), 1.4),
        "verdict": ((HIDDEN, 1 + 5 * len(HYPOTHESES)), 0.05),
    }
    random = np.random.default_rng(seed)
    parameters = {}
    for name, (shape, gain) in shapes.items():
        weights = random.normal(0, gain / np.sqrt(np.prod(shape[:-1])), shape)
        bias = np.zeros(shape[-1])
        if name.startswith("guess"):
            bias[: len(ANCHOR_STRETCHES)] = -4
        if name == "verdict":
            bias[:] = [-1] * (1 + len(HYPOTHESES)) + np.ravel(HYPOTHESES).tolist()
        parameters[name] = {
            "weights": jnp.asarray(weights, jnp.float32),
            "bias": jnp.asarray(bias, jnp.float32),
        }
    return parameters


@jax.custom_jvp
def activate(x: Array) -> Array:
    return jnp.clip(x, 0, CEILING)


@activate.defjvp
def _activate_slope(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # In terms of the output, so that the backward pass need not keep the input as well.
    y = activate(primals[0])
    return y, jnp.where((y > 0) & (y < CEILING), tangents[0], 0)


def _blocks(x: Array) -> Array:
    """Each 2×2 block as one cell. XLA differentiates this much faster than a strided convolution."""
    count, rows, columns, channels = x.shape
    x = jnp.pad(x, ((0, 0), (0, rows % 2), (0, columns % 2), (0, 0)))
    x = x.reshape(count, (rows + 1) // 2, 2, (columns + 1) // 2, 2 * channels)
    return x.transpose(0, 1, 3, 2, 4).reshape(count, (rows + 1) // 2, (columns + 1) // 2, 4 * channels)


def _linear(x: Array, weights: Array) -> Array:
    return (x.reshape(-1, x.shape[-1]) @ weights.reshape(x.shape[-1], -1)).reshape(*x.shape[:-1], -1)


def feature_maps(parameters: Parameters, cues: Array) -> dict[str, Array]:
    layout = ("NHWC", "HWIO", "NHWC")
    _, rows, columns, _ = cues.shape
    cues = jnp.pad(cues, ((0, 0), (1, 1 + rows % 2), (1, 1 + columns % 2), (0, 0)))
    maps = {"cues": (_blocks(cues).astype(jnp.float32) - np.tile(CUE_CENTRE, 4)) * (1 / CUE_SPREAD)}
    for name, source, kernel, channels, add in BACKBONE:
        weights, x = parameters[name]["weights"], maps[source]
        if kernel == 4:
            weights = (
                weights.reshape(2, 2, 2, -1, channels).transpose(0, 2, 1, 3, 4).reshape(2, 2, -1, channels)
            )
            x = jax.lax.conv_general_dilated(x, weights, (1, 1), "VALID", dimension_numbers=layout)
        elif kernel == 3:
            x = jax.lax.conv_general_dilated(x, weights, (1, 1), "SAME", dimension_numbers=layout)
        else:
            x = _linear(_blocks(x) if kernel == 2 else x, weights)
        if add and maps[add].shape == x.shape:
            x += maps[add]
        elif add:
            x += maps[add].repeat(2, 1).repeat(2, 2)[:, : x.shape[1], : x.shape[2]]
        maps[name] = activate(x + parameters[name]["bias"].reshape(channels))
    return maps


class Guesses(NamedTuple):
    """The first pass: one box for each anchor."""

    anchors: Array
    """(4, A): centre and size."""
    logits: Array
    xyxy: Array
    """(batch, 4, A). Coordinates come before boxes throughout, so that XLA's loops vectorise."""
    peaks: Array
    """Whether a logit is the highest of its 3×3 neighbourhood."""


def first_pass(parameters: Parameters, maps: dict[str, Array]) -> Guesses:
    anchors, outputs, peaks = [], [], []
    for name, (stride, side) in FIRST_PASS.items():
        count, rows, columns, _ = maps[name].shape
        guess = parameters[f"guess {name}"]
        output = (_linear(maps[name], guess["weights"]) + guess["bias"]).transpose(0, 3, 1, 2)
        outputs.append(output.reshape(count, 5, -1))
        logits = jax.lax.stop_gradient(output[:, : len(ANCHOR_STRETCHES)])
        around = jnp.pad(logits, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=-jnp.inf)
        around = jnp.maximum(jnp.maximum(around[..., :-2], around[..., 1:-1]), around[..., 2:])
        around = jnp.maximum(jnp.maximum(around[:, :, :-2], around[:, :, 1:-1]), around[:, :, 2:])
        peaks.append((logits >= around).reshape(count, -1))
        stretch, y, x = np.meshgrid(ANCHOR_STRETCHES, np.arange(rows), np.arange(columns), indexing="ij")
        anchors.append(
            np.reshape([(x + 0.5) * stride, (y + 0.5) * stride, side * stretch, side / stretch], (4, -1))
        )
    anchor, output = jnp.asarray(np.concatenate(anchors, 1), jnp.float32), jnp.concatenate(outputs, 2)
    centre = anchor[:2] + 0.5 * FIRST_PASS_UNIT * output[:, 1:3] * anchor[2:]
    half = 0.5 * anchor[2:] * growth(FIRST_PASS_UNIT * output[:, 3:])
    return Guesses(
        anchor, output[:, 0], jnp.concatenate([centre - half, centre + half], 1), jnp.concatenate(peaks, 1)
    )


def growth(x: Array) -> Array:
    """Like exp near zero, from operations that every processor rounds alike."""
    return x + jnp.sqrt(x * x + 1)


def second_pass(parameters: Parameters, pooled_map: Array, xyxy: Array) -> tuple[Array, Array]:
    """Boxes (batch, 4, N) as given, then hypotheses: logits (batch, H, N) and boxes (batch, 4, H, N)."""
    count, rows, columns, channels = pooled_map.shape
    size = xyxy[:, 2:] - xyxy[:, :2]

    def shares(axis: int, cells: int) -> Array:
        cuts = (xyxy[:, axis, :, None] + size[:, axis, :, None] * jnp.array(GRID))[..., None] / POOLED_STRIDE
        covered = jnp.clip(cuts - jnp.arange(cells), 0, 1)
        return jnp.diff(covered, axis=2) / jnp.diff(cuts, axis=2)

    strips = shares(1, rows).reshape(count, -1, rows) @ pooled_map.reshape(count, rows, -1)
    strips = strips.reshape(count, size.shape[2], len(GRID) - 1, columns, channels)
    cells = jnp.einsum("bnix,bnjxc->bnjic", shares(0, columns), strips).reshape(count, size.shape[2], -1)
    x = jnp.concatenate([cells, jnp.pad(size_inputs(size).transpose(0, 2, 1), ((0, 0), (0, 0), (0, 2)))], 2)
    x = activate(_linear(x + BOX_INPUT_OFFSETS, parameters["cells"]["weights"]) + parameters["cells"]["bias"])
    x = activate(_linear(x, parameters["hidden"]["weights"]) + parameters["hidden"]["bias"])
    verdict = (_linear(x, parameters["verdict"]["weights"]) + parameters["verdict"]["bias"]).transpose(
        0, 2, 1
    )
    logits, moves = jnp.split(verdict, [1 + len(HYPOTHESES)], 1)
    moves = jnp.pad(
        moves.reshape(count, len(HYPOTHESES), 4, -1).transpose(0, 2, 1, 3), ((0, 0), (0, 0), (1, 0), (0, 0))
    )
    return logits, xyxy[:, :, None] + SIDE_UNIT * moves * jnp.tile(size, (1, 2, 1))[:, :, None]


def size_inputs(sides: Array) -> Array:
    """The fourth root of each side, which spans the activations' range up to 1296 pixels."""
    return jnp.minimum(jnp.sqrt(jnp.sqrt(sides)), CEILING)
