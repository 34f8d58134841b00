"""MOTChallenge text: ten columns, with frames and pixels counted from 1."""

from itertools import repeat
from pathlib import Path

import msgspec

from objectness.results.frame import Frame
from objectness.sinks.records import SCORE_DECIMALS, RecordFile, corner_and_size, rounded

NO_ID = -1
NO_WORLD_POSITION = b",-1,-1,-1\n"


class MotChallenge:
    one_source = True

    def __init__(self, path: Path) -> None:
        self._file = RecordFile(path)

    def write(self, frame: Frame) -> None:
        if not len(found := frame.proposals):
            return
        rows = zip(
            repeat(frame.index + 1),
            repeat(NO_ID) if found.ids is None else found.ids.tolist(),
            *corner_and_size(found.xyxy, origin=1).T.tolist(),
            rounded(found.scores, SCORE_DECIMALS).tolist(),
        )
        # The JSON encoder prints numbers several times faster than Python's formatting.
        text = msgspec.json.encode(list(rows))[2:-2]
        self._file.append(text.replace(b"],[", NO_WORLD_POSITION) + NO_WORLD_POSITION)

    def close(self) -> None:
        self._file.close()
