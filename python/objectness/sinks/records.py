"""A text file that grows by whole records."""

import contextlib
import io
import os
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from objectness.sinks.kinds import STANDARD_OUTPUT

BOX_DECIMALS, SCORE_DECIMALS = 3, 6


class RecordFile:
    """Unbuffered, so that a reader sees each record at once, and a full disk or a kill leaves a valid file.

    The file always ends in `trailer`, which each record overwrites.
    """

    def __init__(self, path: Path, opening: bytes = b"", trailer: bytes = b"") -> None:
        self._own_file = str(path) != STANDARD_OUTPUT
        self._file = io.FileIO(path if self._own_file else sys.stdout.fileno(), "w", closefd=self._own_file)
        self._trailer = trailer
        self._length = 0
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.append(opening)
            on_failure.pop_all()

    def append(self, record: bytes) -> None:
        data, written = record + self._trailer, 0
        try:
            while written < len(data):
                written += self._file.write(data[written:]) or 0
        except BaseException:
            if self._own_file:
                with contextlib.suppress(OSError):
                    self._file.seek(self._length)
                    self._file.truncate()
                    self._file.write(self._trailer)
            raise
        self._length += len(record)
        if self._trailer:
            self._file.seek(-len(self._trailer), os.SEEK_CUR)

    def close(self) -> None:
        self._file.close()


def rounded(array: NDArray[np.floating], decimals: int) -> NDArray[np.float64]:
    """As doubles, which print with no more digits than that."""
    return array.astype(np.float64).round(decimals)


def corner_and_size(xyxy: NDArray[np.float32], origin: int) -> NDArray[np.float64]:
    """Left, top, width and height, with the first pixel at `origin`."""
    boxes = xyxy.astype(np.float64)
    boxes[:, 2:] -= boxes[:, :2]
    boxes[:, :2] += origin
    return boxes.round(BOX_DECIMALS)
