"""Checks of arguments. Each refusal names the argument, what it takes and what it was given."""

import math
import os
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np

from objectness.errors import ObjectnessError

StrPath: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")

MAX_THREADS = 256


def _refusal(name: str, wanted: str, value: object) -> ObjectnessError:
    # Of anything else only the type is shown, since it may be huge or hold a password.
    shown = value if value is None or isinstance(value, Real) else type(value).__name__
    return ObjectnessError(f"{name} must be {wanted}, not {shown}")


def whole_number(name: str, value: object, most: int = 2**31 - 1, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise _refusal(name, "a positive whole number" if least else "a whole number from 0 up", value)
    if int(value) > most:
        raise _refusal(name, f"a whole number from {least} to {most}", value)
    return int(value)


def thread_count(threads: object) -> int | None:
    return None if threads is None else whole_number("threads", threads, MAX_THREADS)


def number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    if math.isnan(real := _real(value)) or not least <= real <= most:
        bounds = f" from {least:g} to {most:g}" if most < math.inf else f" from {least:g} up"
        raise _refusal(name, "a number" + bounds * (least > -math.inf), value)
    return real


def positive_number(name: str, value: object, most: float = math.inf) -> float:
    if not 0 < (real := _real(value)) <= most:
        raise _refusal(name, "a number above 0" + f" and at most {most:,.0f}" * (most < math.inf), value)
    return real


def check_flags(**flags: object) -> None:
    """Taken for its truth, "false" would switch one on."""
    for name, value in flags.items():
        if value is not None and not (isinstance(value, int | np.bool_) and value in (0, 1)):
            raise _refusal(name, "True or False", value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise ObjectnessError(f"{name} must be one of {', '.join(choices)}, not {value!r:.60}")
    return value


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise _refusal(name, f"of type {kind.__name__}", value)
    return value


def named_values(name: str, value: object) -> dict[str, Any]:
    if not (isinstance(value, Mapping) and all(isinstance(key, str) for key in value)):
        raise _refusal(name, "a mapping of names to values", value)
    return dict(value)


def listed(name: str, value: object) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise _refusal(name, "a list", value)
    return list(value)


def path_text(name: str, value: object, wanted: str = "a path") -> str:
    if not (isinstance(value, str | os.PathLike) and isinstance(text := os.fspath(value), str)):
        raise _refusal(name, wanted, value)
    if not text or "\0" in text:
        raise ObjectnessError(f"{name} cannot be empty or hold a NUL character")
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise ObjectnessError(f"{name} has a character that this locale's file names cannot hold") from None
    return text


def _real(value: object) -> float:
    """NaN for whatever is not a number. A whole number too large for a float is not one."""
    try:
        return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    except OverflowError:
        return math.nan
