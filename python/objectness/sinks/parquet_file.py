"""A Parquet file that can be kept readable while it grows.

A writer gives its footer only on closing, so each row group has a writer of its own, whose stream is made to
stand where the group will lie. Their descriptions are joined into one footer.
"""

import io
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

MAGIC = b"PAR1"
TAIL_BYTES = 8
"""The footer's length, and the magic."""
_FILLER_BYTES = 1 << 26


class ParquetFile:
    def __init__(self, path: Path, schema: pa.Schema, **writer_options: Any) -> None:
        self._schema, self._options = schema, writer_options
        self._groups = self._description({})
        # pyarrow would take some names for URLs, and its errors do not say that a disk is full as plainly.
        self._file = io.FileIO(path, "w")
        self._end = 0
        """Of the row groups."""
        self._footer: bytes | None = None
        """What follows them on disk, once the file is kept readable."""
        self._broken = False

    def append(self, table: pa.Table) -> None:
        data, description = self._encode(table)
        self._groups.append_row_groups(description)
        self._write(data, self._footer and _footer_of(self._groups))

    def keep_readable(self) -> None:
        """From now on, it can be read whenever the process dies or the disk fills."""
        if self._footer is None:
            self._write(b"", _footer_of(self._groups))

    def close(self, metadata: Mapping[bytes, bytes]) -> None:
        with self._file:
            if not self._broken and (metadata or self._footer is None):
                whole = self._description(metadata)
                whole.append_row_groups(self._groups)
                self._write(b"", _footer_of(whole))

    def _write(self, data: bytes, footer: bytes | None) -> None:
        data, self._broken = (b"" if self._end else MAGIC) + data, True
        if self._footer is None or footer is None:
            self._put(data + (footer or b""))
        else:
            self._move_footer(self._footer, self._end + max(len(data) + len(footer), len(self._footer)))
            self._put(data + footer, self._end)
            self._file.truncate()
        self._end, self._footer, self._broken = self._end + len(data), footer, False

    def _move_footer(self, footer: bytes, to: int) -> None:
        """Only a write of a few bytes cannot be torn, so the new tail first points back at the old place."""
        tail = to + len(footer) - TAIL_BYTES
        try:
            self._put(struct.pack("<I", tail - self._end) + MAGIC, tail)
            self._put(footer[:-TAIL_BYTES], to)
        except OSError:
            self._file.truncate(self._end + len(footer))
            raise
        self._put(footer[-TAIL_BYTES:], tail)

    def _put(self, data: bytes, at: int | None = None) -> None:
        if at is not None:
            self._file.seek(at)
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) or 0 :]

    def _encode(self, table: pa.Table) -> tuple[bytes, pq.FileMetaData]:
        target, described = _Skipping(), list[pq.FileMetaData]()
        stream, filler = pa.PythonFile(target, "w"), pa.allocate_buffer(min(self._end, _FILLER_BYTES))
        with pq.ParquetWriter(stream, self._schema, metadata_collector=described, **self._options) as writer:
            while (behind := self._end - stream.tell()) > 0:
                stream.write(filler[:behind])
            target.skipping = False
            writer.write_table(table)
        data = b"".join(target.pieces)
        (footer_bytes,) = struct.unpack_from("<I", data, len(data) - TAIL_BYTES)
        return data[: -footer_bytes - TAIL_BYTES], described[0]

    def _description(self, metadata: Mapping[bytes, bytes]) -> pq.FileMetaData:
        with pq.ParquetWriter(empty := io.BytesIO(), self._schema, **self._options) as writer:
            writer.add_key_value_metadata(metadata)
        return pq.read_metadata(empty)


class _Skipping(io.RawIOBase):
    def __init__(self) -> None:
        self.skipping = True
        self.pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if not self.skipping:
            self.pieces.append(bytes(data))
        return len(data)


def _footer_of(description: pq.FileMetaData) -> bytes:
    description.write_metadata_file(alone := io.BytesIO())
    return alone.getvalue().removeprefix(MAGIC)
