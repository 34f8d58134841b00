"""Random choices that the parts of a scene share."""

import math

from numpy.random import Generator


def log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
