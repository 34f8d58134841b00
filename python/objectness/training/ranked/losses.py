"""What the two passes are trained to do. Boxes are (batch, 4, N) throughout."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from objectness.training.ranked.network import (
    POOLED,
    Guesses,
    Parameters,
    feature_maps,
    first_pass,
    second_pass,
)
from objectness.training.ranked.scenes import OBJECT, UNCERTAIN

GUESSED_SAMPLES, JITTERED_SAMPLES = 24, 8
SMALLEST_SIDE = 4.0


def loss(parameters: Parameters, cues: Array, xyxy: Array, kinds: Array, merged: Array, key: Array) -> Array:
    truth = xyxy.transpose(0, 2, 1)
    frame = jnp.array([cues.shape[2], cues.shape[1]] * 2, jnp.float32)[:, None] * 4
    maps = feature_maps(parameters, cues)
    guesses = first_pass(parameters, maps)
    samples = _sample_boxes(jax.lax.stop_gradient(guesses), truth, kinds, frame, key)
    samples = jnp.concatenate([samples, merged.transpose(0, 2, 1)], 2)
    logits, hypotheses = second_pass(parameters, maps[POOLED], samples)
    return _first_pass_loss(guesses, truth, kinds) + _second_pass_loss(
        logits, hypotheses, truth, kinds, frame
    )


def iou(a: Array, b: Array) -> Array:
    across = jnp.maximum(jnp.minimum(a[:, 2], b[:, 2]) - jnp.maximum(a[:, 0], b[:, 0]), 0)
    down = jnp.maximum(jnp.minimum(a[:, 3], b[:, 3]) - jnp.maximum(a[:, 1], b[:, 1]), 0)
    areas = (a[:, 2] - a[:, 0]) * (a[:, 3] - a[:, 1]) + (b[:, 2] - b[:, 0]) * (b[:, 3] - b[:, 1])
    return across * down / jnp.maximum(areas - across * down, 1)


def _side_errors(boxes: Array, truth: Array) -> Array:
    """Summed over the four sides, in shares of the true size; gross errors count for less and less."""
    errors = jnp.abs(boxes - truth) / jnp.concatenate([truth[:, 2:] - truth[:, :2] + 2] * 2, 1)
    return (errors / (1 + errors)).sum(1)


def _first_pass_loss(guesses: Guesses, truth: Array, kinds: Array) -> Array:
    """Each object is shared among the anchors that resemble it, and weighs the same whatever its size."""
    size = (truth[:, 2:] - truth[:, :2])[..., None]
    centre, anchors = truth[:, :2, :, None] + size / 2, guesses.anchors[:, None]
    offset = (anchors[:2] - centre) * (1 / (0.15 * size + 3))
    stretch = (jnp.log(anchors[2:]) - jnp.log(size)) * (1 / 0.45)
    distance = offset[:, 0] ** 2 + offset[:, 1] ** 2 + stretch[:, 0] ** 2 + stretch[:, 1] ** 2
    distance = distance - distance.min(2, keepdims=True) + jnp.where(kinds == 0, 1e6, 0)[..., None]
    nearest = distance.min(1)
    owned = (distance == nearest[:, None]).astype(jnp.float32)
    closeness = jnp.exp(-0.5 * jnp.minimum(nearest, 60))
    total = (owned @ closeness[..., None])[..., 0] + 1e-3
    facts = (
        jnp.concatenate([truth, jnp.stack([kinds == OBJECT, kinds == UNCERTAIN, 1 / total], 1)], 1) @ owned
    )
    target, is_object, is_uncertain, share = facts[:, :4], facts[:, 4], facts[:, 5], facts[:, 6]
    weight, objects = closeness * share * is_object, (kinds == OBJECT).sum() + 1
    placing = (weight * _side_errors(guesses.xyxy, target)).sum() / objects

    wanted = jnp.minimum(is_object, 1) * closeness * iou(jax.lax.stop_gradient(guesses.xyxy), target)
    chance = jax.nn.sigmoid(jax.lax.stop_gradient(guesses.logits))
    # Small objects own few anchors, so theirs count for more; easy background counts for little.
    emphasis = (
        (jnp.abs(chance - wanted) + wanted)
        * (1 + 8 * weight)
        * (1 - jnp.minimum(is_uncertain, 1) * closeness**0.25)
    )
    scoring = (emphasis * optax.sigmoid_binary_cross_entropy(guesses.logits, wanted)).sum() / (12 * objects)
    total_loss: Array = 2 * placing + scoring
    return total_loss


def _sample_boxes(guesses: Guesses, truth: Array, kinds: Array, frame: Array, key: Array) -> Array:
    count, keys = len(truth), jax.random.split(key, 3)
    best, places = jax.lax.top_k(jnp.where(guesses.peaks, guesses.logits, -30), 8 * GUESSED_SAMPLES)
    _, drawn = jax.lax.top_k(best + jax.random.gumbel(keys[0], best.shape), GUESSED_SAMPLES)
    guessed = jnp.take_along_axis(guesses.xyxy, jnp.take_along_axis(places, drawn, 1)[:, None], 2)

    chances = jnp.where(kinds == OBJECT, 0, -30.0)[:, None]
    chosen = jax.random.categorical(keys[1], chances, shape=(count, JITTERED_SAMPLES))
    near = jnp.concatenate([guessed, jnp.take_along_axis(truth, chosen[:, None], 2)], 2)
    spread = jnp.concatenate([jnp.full(GUESSED_SAMPLES, 0.03), jnp.linspace(0.05, 0.25, JITTERED_SAMPLES)])
    near += spread * jax.random.normal(keys[2], near.shape) * jnp.tile(near[:, 2:] - near[:, :2], (1, 2, 1))
    corner = jnp.clip(near[:, :2], 0, frame[:2] - SMALLEST_SIDE)
    return jnp.concatenate([corner, jnp.clip(near[:, 2:], corner + SMALLEST_SIDE, frame[2:])], 1)


def quality(overlap: Array) -> Array:
    return jnp.clip((overlap - 0.35) / 0.5, 0, 1)


def _second_pass_loss(logits: Array, hypotheses: Array, truth: Array, kinds: Array, frame: Array) -> Array:
    settled = jnp.clip(jax.lax.stop_gradient(hypotheses), 0, frame[..., None])
    overlaps, kinds = iou(truth[..., None, None], settled[:, :, None]), kinds[..., None, None]
    with_objects = overlaps * (kinds == OBJECT)
    best = with_objects.max(1)
    known = (overlaps * (kinds == UNCERTAIN)).max(1) < jnp.maximum(best, 0.4)
    scoring = (known * optax.sigmoid_binary_cross_entropy(logits, quality(best))).mean()

    target = jnp.take_along_axis(truth, with_objects[:, :, 0].argmax(1)[:, None], 2)
    errors = _side_errors(hypotheses[:, :, 1:], target[:, :, None])

    def mean_from(overlap: float, values: Array) -> Array:
        weight = jnp.clip((best[:, 0] - overlap) / 0.2, 0, 1)
        return (weight * values).sum() / (weight.sum() + 1)

    placing = mean_from(0.3, errors[:, 0]) + mean_from(0.2, 1.5 * errors.min(1) + 0.05 * errors.mean(1))
    total_loss: Array = 4 * scoring + 1.5 * placing
    return total_loss
