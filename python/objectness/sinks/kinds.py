"""The kinds of sink, by the suffix of their files."""

import pkgutil
from collections.abc import Callable
from pathlib import Path

from objectness.errors import ObjectnessError
from objectness.sinks.base import Sink

STANDARD_OUTPUT = "-"
# As "module:Class", imported on use.
BY_SUFFIX = {
    ".jsonl": "objectness.sinks.jsonl:JsonLines",
    ".mp4": "objectness.sinks.video:DrawnVideo",
    ".jpg": "objectness.sinks.picture:DrawnPicture",
    ".png": "objectness.sinks.picture:DrawnPicture",
}


def kind_of(path: str) -> Callable[..., Sink]:
    suffix = ".jsonl" if path == STANDARD_OUTPUT else Path(path).suffix.lower()
    if suffix not in BY_SUFFIX:
        raise ObjectnessError(f"cannot tell a format from the name {path}: end it in {', '.join(BY_SUFFIX)}")
    kind: Callable[..., Sink] = pkgutil.resolve_name(BY_SUFFIX[suffix])
    return kind
