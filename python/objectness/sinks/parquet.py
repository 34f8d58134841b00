"""Parquet: one row a frame, with its boxes as lists."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from objectness.drawing import labels_of
from objectness.errors import require_extra
from objectness.results.attached import plain_data
from objectness.results.frame import Frame

require_extra("parquet", "pyarrow")

import pyarrow as pa  # noqa: E402

from objectness.sinks.parquet_file import ParquetFile  # noqa: E402

VERSION_KEY, VERSION = b"objectness.version", b"1"
# A row group is written once it has this many frames and boxes together.
GROUP_ENTRIES, BYTES_AN_ENTRY = 100_000, 40
BOX_COLUMNS = {
    "xyxy": pa.list_(pa.float32(), 4),
    "scores": pa.float32(),
    "ids": pa.int64(),
    "ages": pa.float32(),
    "velocities": pa.list_(pa.float32(), 2),
}
OBJECT_COLUMNS = {
    **{f"object_{name}": item for name, item in BOX_COLUMNS.items()},
    "object_moving": pa.bool_(),
    "object_positions": pa.list_(pa.float32(), 3),
    "object_sizes": pa.list_(pa.float32(), 3),
}
EVENT = pa.struct(
    {
        "kind": pa.string(),
        "id": pa.int64(),
        "time": pa.float64(),
        "xyxy": pa.list_(pa.float32(), 4),
        "zone": pa.string(),
        "direction": pa.string(),
        "label": pa.string(),
    }
)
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
        **{name: pa.list_(item) for name, item in OBJECT_COLUMNS.items()},
        "object_labels": pa.list_(pa.string()),
        "events": pa.list_(EVENT),
        "counts": pa.map_(pa.string(), pa.int64()),
        "data": pa.string(),
    },
    metadata={VERSION_KEY: VERSION},
)


class Parquet:
    holds_objects = indexed = True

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
        found, objects, header = frame.proposals, frame.objects, frame.header
        positions = objects.positions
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
                *(_copy(getattr(objects, name)) for name in (*BOX_COLUMNS, "moving")),
                *((None, None) if positions is None else (positions.xyz.copy(), positions.sizes.copy())),
                list(labels_of(objects)),
                msgspec.to_builtins(frame.events) if frame.events else (),
                list(frame.counts.items()),
                (data := msgspec.json.encode(plain_data(frame.data)).decode() if frame.data else None),
            )
        )
        self._entries += 1 + len(found) + len(objects) + len(data or "") // BYTES_AN_ENTRY
        if self._entries >= GROUP_ENTRIES:
            self._write_group()

    def write_table(self, table: pa.Table) -> None:
        """Adds rows that were read from another such file, which may lack the later columns."""
        self._write_group()
        columns = [
            table[f.name] if f.name in table.column_names else pa.nulls(len(table), f.type) for f in SCHEMA
        ]
        self._file.append(pa.table(columns, schema=SCHEMA))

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
            _lists(values, field.type)
            if field.name in BOX_COLUMNS | OBJECT_COLUMNS
            else pa.array(values, field.type)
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
