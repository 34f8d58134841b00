"""Options as the core reads them. It checks their names, types and ranges itself."""

from typing import Any

import msgspec
import numpy as np

from objectness.errors import ObjectnessError


def to_json(options: dict[str, Any]) -> str:
    for name, value in options.items():
        # JSON would have null for it, which means the default.
        if isinstance(value, float | np.floating) and np.isnan(value):
            raise ObjectnessError(f"{name} must be a number, not NaN")
        if isinstance(value, float | np.floating) and np.isinf(value) and not (value > 0 and "max_" in name):
            raise ObjectnessError(f"{name} must be a finite number, not {value}")
    try:
        return msgspec.json.encode(options, enc_hook=_plain).decode()
    except (TypeError, ValueError, RecursionError):
        raise ObjectnessError("an option can be a number, True or False, text, or a list of those") from None


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise ObjectnessError(f"an option cannot be a {type(value).__name__}")
