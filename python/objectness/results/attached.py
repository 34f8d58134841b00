"""What steps attach to a frame, as plain values that every output can hold."""

from typing import Any

import msgspec
import numpy as np

from objectness.errors import ObjectnessError

MAX_DATA_BYTES = 1 << 20
MAX_DATA_DEPTH = 32


def plain_data(data: object) -> dict[str, Any]:
    """What JSON can hold. Arrays become lists, bytes base64, and a number that is not finite None."""
    try:
        text = msgspec.json.encode(data, enc_hook=_listed)
        if len(text) > MAX_DATA_BYTES:
            raise ValueError(f"it is over {MAX_DATA_BYTES >> 20} MiB")
        plain = msgspec.json.decode(text, type=dict[str, Any])
        _check_depth(plain, MAX_DATA_DEPTH)
        msgspec.msgpack.encode(plain)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise ObjectnessError(f"frame.data must be a dictionary that JSON can hold: {error}") from None
    return plain


def _listed(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it has a {type(value).__name__}")


def _check_depth(value: dict[str, Any] | list[Any], levels: int) -> None:
    if not levels:
        raise ValueError(f"it is nested over {MAX_DATA_DEPTH} deep")
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            _check_depth(item, levels - 1)
