"""Reading and writing model files. The core validates what they hold."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objectness import _core
from objectness._support.checks import StrPath
from objectness._support.files import read_file, writing
from objectness.errors import ObjectnessError, one_line, require_extra

MAX_MODEL_BYTES = 256 << 20


class ModelBytes(NamedTuple):
    name: str
    content: bytes


def read_model(kind: str, path: StrPath | None = None) -> ModelBytes:
    """The file at `path`, or else the model of this kind that ships with the package."""
    return _shipped(kind) if path is None else _read(path)


@functools.cache
def _shipped(kind: str) -> ModelBytes:
    return _read(Path(__file__).parents[1] / "models" / f"{kind}.safetensors")


def _read(path: StrPath) -> ModelBytes:
    return ModelBytes(one_line(str(path)), read_file(path, MAX_MODEL_BYTES, "the model"))


def encode_model(
    kind: str, version: int, tensors: Mapping[str, NDArray[Any]], settings: Mapping[str, Any]
) -> bytes:
    """A model file's content; `settings` records how it was trained."""
    require_extra("train", "safetensors")
    from safetensors.numpy import save

    arrays = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    checksum = _core.checksum([array.tobytes() for array in arrays.values()])
    metadata = {
        "kind": kind,
        "version": str(version),
        "checksum": str(checksum),
        "settings": json.dumps(settings),
    }
    return save(arrays, metadata)


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuses an output path before the training, not after it."""
    if path.exists() and not path.is_file():
        raise ObjectnessError(f"{path} is not a file: --output names the model file to write")
    if path.exists() and not overwrite:
        raise ObjectnessError(f"{path} exists: choose another --output, or pass --overwrite")
    write_model(_partial(path), b"")
    _partial(path).unlink()


def write_model(path: Path, content: bytes) -> None:
    """Replaces `path` whole or not at all."""
    with writing(f"a model in {path.parent}"):
        _partial(path).write_bytes(content)
        _partial(path).replace(path)


def _partial(path: Path) -> Path:
    return path.with_name(path.name + ".partial")
