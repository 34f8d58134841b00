"""The kinds of sink, by the suffix of their files."""

import pkgutil
from collections.abc import Callable
from pathlib import Path

from objectness._support.redaction import redact
from objectness.errors import ObjectnessError
from objectness.sinks.base import Sink

STANDARD_OUTPUT = "-"
ENTRY_POINT_GROUP = "objectness.sinks"
# As "module:Class", imported on use. A module that lacks its extra says so when imported.
BY_SUFFIX = {
    ".jsonl": "objectness.sinks.jsonl:JsonLines",
    ".txt": "objectness.sinks.mot:MotChallenge",
    ".json": "objectness.sinks.coco:CocoResults",
    ".parquet": "objectness.sinks.parquet:Parquet",
    ".mcap": "objectness.sinks.mcap:Mcap",
    ".mp4": "objectness.sinks.video:DrawnVideo",
    ".jpg": "objectness.sinks.picture:DrawnPicture",
    ".png": "objectness.sinks.picture:DrawnPicture",
}


def kind_of(path: str) -> Callable[..., Sink]:
    suffix = ".jsonl" if path == STANDARD_OUTPUT else Path(path).suffix.lower()
    kind: Callable[..., Sink] = (
        pkgutil.resolve_name(BY_SUFFIX[suffix])
        if suffix in BY_SUFFIX
        else _from_another_package(path, suffix)
    )
    return kind


def _from_another_package(path: str, suffix: str) -> Callable[..., Sink]:
    from importlib.metadata import entry_points

    added = {f".{point.name.lower().lstrip('.')}": point for point in entry_points(group=ENTRY_POINT_GROUP)}
    if suffix not in added:
        known = ", ".join(BY_SUFFIX | dict.fromkeys(sorted(added)))
        raise ObjectnessError(f"cannot tell a format from the name {redact(path)}: end it in {known}")
    try:
        kind: Callable[..., Sink] = added[suffix].load()
    except (ImportError, AttributeError) as error:
        raise ObjectnessError(f"cannot load {added[suffix].value} for {suffix} files: {error}") from None
    return kind


def may_read_pixels(path: str) -> bool:
    """Another package's sink need not say that it does."""
    is_ours = path == STANDARD_OUTPUT or Path(path).suffix.lower() in BY_SUFFIX
    return not is_ours or getattr(kind_of(path), "needs_pixels", False)
