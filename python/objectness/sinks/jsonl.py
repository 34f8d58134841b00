"""JSON Lines: one object a frame."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from objectness import _core
from objectness.drawing import labels_of
from objectness.results.attached import plain_data
from objectness.results.events import Event
from objectness.results.frame import Frame
from objectness.results.proposals import Proposals
from objectness.sinks.records import BOX_DECIMALS, SCORE_DECIMALS, RecordFile


def json_line(frame: Frame) -> bytes:
    record = {
        "source": frame.source,
        "index": frame.index,
        "time": frame.time,
        "width": frame.width,
        "height": frame.height,
        **_boxes(frame.proposals),
        "timestamp": frame.timestamp,
        "missed": frame.missed,
        "discontinuity": frame.discontinuity,
        "objects": _objects(frame.objects),
        "events": [event_record(event) for event in frame.events],
    }
    data = plain_data(frame.data) if frame.data else None
    optional = {"counts": frame.counts or None, "data": data, "file": frame.file, "header": frame.header}
    # A file's lines leave out the wall clock, so that the same input gives the same bytes.
    if frame.live:
        record["arrival"] = frame.arrival
        record |= {"published": frame.published, "run": frame.run} if frame.run else {}
    return msgspec.json.encode(record | {key: v for key, v in optional.items() if v is not None}) + b"\n"


def event_record(event: Event) -> dict[str, Any]:
    record: dict[str, Any] = msgspec.to_builtins(event)
    return record | {"xyxy": [round(side, BOX_DECIMALS) for side in event.xyxy]}


def _boxes(found: Proposals) -> dict[str, Any]:
    return {
        "xyxy": _rounded(found.xyxy, BOX_DECIMALS),
        "scores": _rounded(found.scores, SCORE_DECIMALS),
        "ids": None if found.ids is None else found.ids.tolist(),
        "ages": _rounded(found.ages, 4),
        "velocities": _rounded(found.velocities, 2),
    }


def _objects(found: Proposals) -> dict[str, Any]:
    record = _boxes(found) | {
        "moving": None if found.moving is None else found.moving.tolist(),
        "labels": labels_of(found),
    }
    if found.positions is not None:
        record |= {"positions": _rounded(found.positions.xyz, 4), "sizes": _rounded(found.positions.sizes, 4)}
    return record


def _rounded(array: NDArray[np.float32] | None, decimals: int) -> msgspec.Raw | None:
    return None if array is None else msgspec.Raw(_core.json_array(np.asarray(array, np.float32), decimals))


class JsonLines:
    holds_objects = True

    def __init__(self, path: Path) -> None:
        self._file = RecordFile(path)

    def write(self, frame: Frame) -> None:
        self._file.append(json_line(frame))

    def close(self) -> None:
        self._file.close()
