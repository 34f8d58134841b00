"""Parquet: one row a frame, with its boxes as lists."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objectness.errors import require_extra
from objectness.results.frame import Frame

require_extra("parquet", "pyarrow")

import pyarrow as pa  # noqa: E402

from objectness.sinks.parquet_file import ParquetFile  # noqa: E402

VERSION_KEY, VERSION = b"objectness.version", b"1"
# A row group is written once it has this many frames and boxes together.
GROUP_ENTRIES = 100_000
BOX_COLUMNS = {
    "xyxy": pa.list_(pa.float32(), 4),
    "scores": pa.float32(),
    "ids": pa.int64(),
    "ages": pa.float32(),
    "velocities": pa.list_(pa.float32(), 2),
}
SCHEMA = pa.schema(
    {
        "source": pa.string(),
        "index": pa.int64(),
        "time": pa.float64(),
        "width": pa.int32(),
        "height": pa.int32(),
        **{name: pa.list_(item) for name, item in BOX_COLUMNS.items()},
        "timestamp": pa.float64(),
        "missed": pa.int64(),
        "discontinuity": pa.bool_(),
        "file": pa.string(),
        "stamp": pa.int64(),
        "frame_id": pa.string(),
        "arrival": pa.float64(),
        "run": pa.string(),
    },
    metadata={VERSION_KEY: VERSION},
)


class Parquet:
    indexed = True

    def __init__(self, path: Path) -> None:
        self._file = ParquetFile(
            path,
            SCHEMA,
            use_dictionary=["source", "file", "frame_id", "run"],
            write_statistics=["source", "index", "time", "file"],
        )
        self._metadata: dict[bytes, bytes] = {}
        self._closed = False
        self._rows: list[tuple[Any, ...]] = []
        self._entries = 0

    def write(self, frame: Frame) -> None:
        found, header = frame.proposals, frame.header
        self._rows.append(
            (
                frame.source,
                frame.index,
                frame.time,
                frame.width,
                frame.height,
                *(_copy(getattr(found, name)) for name in BOX_COLUMNS),
                frame.timestamp,
                frame.missed,
                frame.discontinuity,
                frame.file,
                header and header.stamp,
                header and header.frame_id,
                # As in JSON Lines, a file's rows leave out the wall clock.
                frame.arrival if frame.live else None,
                frame.run if frame.live else None,
            )
        )
        self._entries += 1 + len(found)
        if self._entries >= GROUP_ENTRIES:
            self._write_group()

    def write_table(self, table: pa.Table) -> None:
        """Adds rows that were read from another such file."""
        self._write_group()
        self._file.append(table)

    def annotate(self, metadata: Mapping[bytes, bytes]) -> None:
        self._metadata |= metadata

    def flush(self) -> None:
        self._file.keep_readable()
        self._write_group()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            try:
                self._write_group()
            finally:
                self._file.close(self._metadata)

    def _write_group(self) -> None:
        if not self._rows:
            return
        rows, self._rows, self._entries = self._rows, [], 0
        columns = [
            _lists(values, field.type) if field.name in BOX_COLUMNS else pa.array(values, field.type)
            for field, values in zip(SCHEMA, zip(*rows, strict=True), strict=True)
        ]
        self._file.append(pa.table(columns, schema=SCHEMA))


def _copy(array: NDArray[Any] | None) -> NDArray[Any] | None:
    """The row waits for its group, and the caller may change the array meanwhile."""
    return None if array is None else array.copy()


def _lists(arrays: Sequence[NDArray[Any] | None], kind: pa.ListType) -> pa.Array:
    present = [array for array in arrays if array is not None]
    if not present:
        return pa.nulls(len(arrays), kind)
    flat, item = np.concatenate(present).ravel(), kind.value_type
    if pa.types.is_fixed_size_list(item):
        items = pa.FixedSizeListArray.from_arrays(pa.array(flat, item.value_type), item.list_size)
    else:
        items = pa.array(flat, item)
    offsets = np.cumsum([0, *(0 if array is None else len(array) for array in arrays)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, items, mask=pa.array([array is None for array in arrays]))
