"""Pictures of more than eight bits, such as thermal ones, which often use a sliver of their range."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SAMPLES = 20_000
"""Pixels that the range is judged from."""
TAIL = 0.001
"""The share of pixels at each end that may be dead, or hot, without setting the range."""
GLIDE_SECONDS = 2.0


class Span(NamedTuple):
    """The values that become black and white."""

    low: float
    high: float

    @staticmethod
    def of(values: NDArray[Any]) -> "Span":
        step = max(1, math.isqrt(values.shape[0] * values.shape[1] // SAMPLES))
        sample = values[::step, ::step].astype(np.float64).ravel()
        if not len(sample := np.sort(sample[np.isfinite(sample)])):
            return Span(0, 1)
        tail = int(TAIL * len(sample))
        low, high = float(sample[tail]), float(sample[-1 - tail])
        # A small object lies in the tails, so they get as much room again as the rest, if they need it.
        spread = (high - low) or math.inf
        low, high = max(float(sample[0]), low - spread), min(float(sample[-1]), high + spread)
        whole = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
        if low >= 0 and high <= whole and high - low > whole / 2:
            return Span(0, whole)
        # Whole numbers that span under a byte are not spread out: that would only amplify their noise.
        slack = max(0, (255 if values.dtype.kind in "iu" else 1e-30 + 1e-6 * abs(low)) - (high - low)) / 2
        return Span(low - slack, high + slack)

    def stretch(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        """What is not a number becomes black."""
        with np.errstate(all="ignore"):
            levels = np.subtract(values, self.low, dtype=np.result_type(values, np.float32))
            levels *= 255 / (self.high - self.low)
            return np.asarray(np.fmin(np.fmax(levels + 0.5, 0), 255), np.uint8)

    def following(self, own: "Span", seconds: float | None) -> "Span":
        """The span for the next frame, whose own is `own`, so that its greys do not jump.

        It glides there over time; without a time, as between stills, it stays or jumps.
        """
        shared = min(self.high, own.high) - max(self.low, own.low)
        ours, theirs = self.high - self.low, own.high - own.low
        if seconds is None:
            return self if shared > 0.9 * theirs and shared > 0.6 * ours else own
        if shared < 0.5 * min(ours, theirs):
            return own
        share = 1 - math.exp(-seconds / GLIDE_SECONDS)
        return Span(self.low + share * (own.low - self.low), self.high + share * (own.high - self.high))
