"""JSON Lines: one object a frame."""

from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from objectness import _core
from objectness.results.frame import Frame
from objectness.sinks.records import BOX_DECIMALS, SCORE_DECIMALS, RecordFile


def json_line(frame: Frame) -> bytes:
    found = frame.proposals
    record = {
        "source": frame.source,
        "index": frame.index,
        "time": frame.time,
        "width": frame.width,
        "height": frame.height,
        "xyxy": _rounded(found.xyxy, BOX_DECIMALS),
        "scores": _rounded(found.scores, SCORE_DECIMALS),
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


def _rounded(array: NDArray[np.float32] | None, decimals: int) -> msgspec.Raw | None:
    return None if array is None else msgspec.Raw(_core.json_array(np.asarray(array, np.float32), decimals))


class JsonLines:
    def __init__(self, path: Path) -> None:
        self._file = RecordFile(path)

    def write(self, frame: Frame) -> None:
        self._file.append(json_line(frame))

    def close(self) -> None:
        self._file.close()
