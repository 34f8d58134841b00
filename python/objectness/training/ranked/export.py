"""Between floating-point parameters and the model file's 8-bit tensors."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from objectness.errors import ObjectnessError
from objectness.proposing.model_files import ModelBytes
from objectness.training.ranked import network
from objectness.training.ranked.network import BACKBONE, FIRST_PASS, Parameters

VERSION = 1
Tensors = dict[str, NDArray[Any]]

_STEP = network.CEILING / 127
"""What one in a byte of activation is worth."""
_NO_TENSOR = 255
_NUMBERS = {"cues": 0} | {layer.name: index + 1 for index, layer in enumerate(BACKBONE)}
_ANCHORS, _HYPOTHESES = len(network.ANCHOR_STRETCHES), len(network.HYPOTHESES)


def _conversions() -> dict[str, tuple[str, Any, Any, Any]]:
    """For each layer: its name in the file; the step and the offset of its input; its output's gain."""
    layers: dict[str, tuple[str, Any, Any, Any]] = {
        layer.name: (f"layer{index}", _STEP, 0.0, 1 / _STEP) for index, layer in enumerate(BACKBONE)
    }
    layers[BACKBONE[0].name] = (
        "layer0",
        1 / network.CUE_SPREAD,
        -network.CUE_CENTRE / network.CUE_SPREAD,
        1 / _STEP,
    )
    guess_gains = np.repeat([1, *np.multiply(network.FIRST_PASS_UNIT, [0.5, 0.5, 1, 1])], _ANCHORS)
    for index, name in enumerate(FIRST_PASS):
        layers[f"guess {name}"] = (f"guesser{index}", _STEP, 0.0, guess_gains)
    return layers | {
        "cells": ("cells", _STEP, network.BOX_INPUT_OFFSETS, 1 / _STEP),
        "hidden": ("hidden", _STEP, 0.0, 1 / _STEP),
        "verdict": (
            "verdict",
            _STEP,
            0.0,
            np.repeat([1, network.SIDE_UNIT], [1 + _HYPOTHESES, 4 * _HYPOTHESES]),
        ),
    }


def _structure() -> Tensors:
    anchors = [[(side * s, side / s) for s in network.ANCHOR_STRETCHES] for _, side in FIRST_PASS.values()]
    return {
        "graph": np.array(
            [(_NUMBERS[layer.source], _NUMBERS.get(layer.add or "", _NO_TENSOR)) for layer in BACKBONE],
            np.uint8,
        ),
        "guessers": np.array([_NUMBERS[name] for name in FIRST_PASS], np.uint8),
        "anchors": np.array(anchors, np.float32),
        "pooled": np.array([_NUMBERS[network.POOLED]], np.uint8),
        "grid": np.array(network.GRID, np.float32),
    }


def _offset_sum(weights: NDArray[Any], offset: Any) -> Any:
    return (weights * np.reshape(offset, (-1, 1))).sum((0, 1, 2))


def quantise(parameters: Parameters) -> Tensors:
    """All of a model file's tensors but its calibration."""
    tensors = _structure()
    for name, (key, step, offset, gain) in _conversions().items():
        weights = np.array(parameters[name]["weights"], np.float64, ndmin=4)
        unit = np.abs(weights).max((0, 1, 2)) / 127 + 1e-12
        whole = np.rint(weights / unit)
        bias = np.asarray(parameters[name]["bias"]) + _offset_sum(whole * unit, offset)
        tensors[f"{key}.weights"] = whole.astype(np.int8)
        tensors[f"{key}.scale"] = (unit * step * gain).astype(np.float32)
        tensors[f"{key}.bias"] = (bias * gain).astype(np.float32)
    return tensors


def dequantise(model: ModelBytes, like: Parameters) -> Parameters:
    """The parameters in a file that the core has accepted."""
    from safetensors.numpy import load

    tensors, parameters = load(model.content), {}
    expected = quantise(like)
    alike = all(key in tensors and tensors[key].shape == tensor.shape for key, tensor in expected.items())
    if not (alike and all(np.array_equal(tensors[key], tensor) for key, tensor in _structure().items())):
        raise ObjectnessError(
            f"cannot fine-tune {model.name}: its layers are not the ones that this release trains"
        )
    for name, (key, step, offset, gain) in _conversions().items():
        weights = tensors[f"{key}.weights"] * (tensors[f"{key}.scale"] / (step * gain))
        bias = tensors[f"{key}.bias"] / gain - _offset_sum(weights, offset)
        weights = weights.reshape(like[name]["weights"].shape)
        parameters[name] = {
            "weights": jnp.asarray(weights, jnp.float32),
            "bias": jnp.asarray(bias, jnp.float32),
        }
    return parameters
