"""JSON Lines: one object a frame."""

import contextlib
import io
import sys
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from objectness.frame import Frame
from objectness.sinks.kinds import STANDARD_OUTPUT


def json_line(frame: Frame) -> bytes:
    found = frame.proposals
    record = {
        "source": frame.source,
        "index": frame.index,
        "time": frame.time,
        "width": frame.width,
        "height": frame.height,
        "xyxy": _rounded(found.xyxy, 3),
        "scores": _rounded(found.scores, 6),
        "ids": None if found.ids is None else found.ids.tolist(),
        "ages": _rounded(found.ages, 4),
        "velocities": _rounded(found.velocities, 2),
        "timestamp": frame.timestamp,
        "missed": frame.missed,
        "discontinuity": frame.discontinuity,
    }
    # A file's lines leave out the wall clock, so that the same input gives the same bytes.
    optional = {"file": frame.file, "header": frame.header}
    if frame.live:
        record["arrival"] = frame.arrival
        record |= {"published": frame.published, "run": frame.run} if frame.run else {}
    return msgspec.json.encode(record | {key: v for key, v in optional.items() if v is not None}) + b"\n"


def _rounded(array: NDArray[np.float32] | None, decimals: int) -> Any:
    return None if array is None else array.astype(np.float64).round(decimals).tolist()


class JsonLines:
    """Unbuffered, so that a reader sees each frame at once and a killed run leaves whole lines."""

    def __init__(self, path: Path) -> None:
        self._own_file = str(path) != STANDARD_OUTPUT
        self._file = io.FileIO(path if self._own_file else sys.stdout.fileno(), "w", closefd=self._own_file)
        self._length = 0

    def write(self, frame: Frame) -> None:
        line = json_line(frame)
        written = 0
        try:
            while written < len(line):
                written += self._file.write(line[written:]) or 0
        except OSError:
            if self._own_file:
                with contextlib.suppress(OSError):
                    self._file.truncate(self._length)
            raise
        self._length += written

    def close(self) -> None:
        self._file.close()
