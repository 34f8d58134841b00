"""The names of a classifier's classes, from a file."""

from pathlib import Path
from typing import Any

import msgspec

from objectness._support.checks import StrPath
from objectness._support.files import read_text
from objectness.errors import ObjectnessError

MAX_FILE_BYTES = 1 << 24


def read_class_names(path: StrPath) -> list[str]:
    """One a line; or in JSON a list, a mapping from numbers, or a Hugging Face configuration with
    `id2label`."""
    text = read_text(path, MAX_FILE_BYTES)
    if Path(path).suffix.lower() != ".json":
        return [line.strip() for line in text.splitlines() if line.strip()]
    try:
        document: Any = msgspec.json.decode(text)
        names = document.get("id2label", document) if isinstance(document, dict) else document
        if isinstance(names, dict):
            names = [names[str(number)] for number in range(len(names))]
        return msgspec.convert(names, list[str])
    except (msgspec.MsgspecError, KeyError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ObjectnessError(
            f"{path} must be JSON with a list of names, or names by number from 0: {cause}"
        ) from None
