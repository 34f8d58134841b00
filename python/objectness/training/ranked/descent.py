"""The optimiser's loop."""

from collections.abc import Iterable
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from objectness.training.ranked.losses import loss
from objectness.training.ranked.network import Parameters
from objectness.training.ranked.scenes import Album, SceneMaker

CANVASES = ((4, 320, 256), (2, 512, 384), (4, 320, 256), (2, 352, 480))
"""The parts of one step: scenes, their width and their height. Small ones are cheap; large ones hold large
objects. Parts run side by side, and each is small enough that the allocator reuses XLA's buffer."""


def _optimiser(steps: int, rate: float) -> Any:
    """Muon for the hidden weights, since it needs few steps on small networks; Adam for the rest."""
    warm, level = max(steps // 40, 1), steps // 4
    ramps = [
        optax.linear_schedule(0.05, 1, warm),
        optax.linear_schedule(1, 0.01, max(steps - level, 1), level - warm),
    ]
    schedule = optax.join_schedules(ramps, [warm])

    def matrix_axes(parameters: Parameters) -> Any:
        def axes(name: str, part: str, value: Array) -> Any:
            hidden = (
                part == "weights"
                and isinstance(value, Array)
                and min(value.shape[-2:]) >= 16
                and name != "verdict"
            )
            return optax.contrib.MuonDimensionNumbers(tuple(range(value.ndim - 1)), -1) if hidden else None

        return {
            name: {part: axes(name, part, value) for part, value in layer.items()}
            for name, layer in parameters.items()
        }

    muon = optax.contrib.muon(
        lambda step: rate * schedule(step),
        beta=0.92,
        weight_decay=0.04,
        adam_learning_rate=lambda step: 0.3 * rate * schedule(step),
        muon_weight_dimension_numbers=matrix_axes,
    )
    return optax.chain(optax.clip_by_global_norm(5.0), muon)


def descend(
    parameters: Parameters, album: Album, steps: int, rate: float, seed: int, counter: Iterable[int]
) -> Parameters:
    """`counter` counts the `steps` from 0, and may show progress."""
    optimiser = _optimiser(steps, rate)
    makers = [SceneMaker(album, random) for random in np.random.default_rng(seed).spawn(len(CANVASES))]

    @jax.jit
    def differentiate(parameters: Parameters, batch: Any, serial: int) -> Any:
        return jax.grad(loss)(parameters, *batch, jax.random.fold_in(jax.random.key(seed), serial))

    def run_part(parameters: Parameters, step: int, part: int) -> Any:
        batch = makers[part].batch(*CANVASES[part])
        return jax.block_until_ready(differentiate(parameters, batch, step * len(CANVASES) + part))  # type: ignore[no-untyped-call]

    @jax.jit
    def update(parameters: Parameters, state: Any, parts: tuple[Parameters, ...]) -> tuple[Parameters, Any]:
        gradients = jax.tree.map(lambda *each: sum(each) / len(each), *parts)
        changes, state = optimiser.update(gradients, state, parameters)
        return optax.apply_updates(parameters, changes), state

    state = optimiser.init(parameters)
    # Compiling takes seconds and cannot be interrupted, so this thread only waits, and stays free for Ctrl-C.
    with ThreadPool(len(CANVASES)) as pool:
        for step in counter:
            parts = pool.map(partial(run_part, parameters, step), range(len(CANVASES)), chunksize=1)
            parameters, state = pool.apply(update, (parameters, state, tuple(parts)))
    return parameters
