"""The output folder. Each part lists the files that it holds, so the parts alone say what is done.

A part is written under a hidden name, which Parquet readers pass over, and renamed once it is whole.
"""

import os
import re
import sys
import uuid
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import msgspec

from objectness.batch.fingerprint import Fingerprint
from objectness.batch.inputs import Input
from objectness.errors import ObjectnessError
from objectness.sinks.parquet import Parquet

# isort: split
# After the sink, which says what to install if these are missing.
import pyarrow as pa
import pyarrow.parquet as pq

MANIFEST_KEY, VERSION = b"objectness.batch", 2
PART = re.compile(r"part-([0-9]{6,})\.parquet")
DRAFT_PREFIX = ".draft-"


class Done(msgspec.Struct, frozen=True):
    file: str
    source: str
    size: int
    modified: int
    damage: str | None = None

    @staticmethod
    def of(given: Input, damage: str | None) -> "Done":
        return Done(given.file, given.source, given.size, given.modified, damage)


class Manifest(msgspec.Struct):
    settings: str
    files: list[Done]
    version: int = VERSION
    model: str | None = None

    @staticmethod
    def of(fingerprint: Fingerprint, files: list[Done]) -> "Manifest":
        return Manifest(fingerprint.settings, files, model=fingerprint.model)

    def differs(self, now: Fingerprint) -> str | None:
        """Says how, if it does."""
        if self.settings in now.in_version_1 or (self.settings, self.model) == (now.settings, now.model):
            return None
        if self.settings in (now.settings, *now.in_version_1_with_its_model):
            return "the model has changed"
        return "the method, its options or the model has changed"


class Draft(Parquet):
    """A part being written."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{DRAFT_PREFIX}{uuid.uuid4().hex}"
        super().__init__(self.path)

    def finish(self, manifest: Manifest) -> None:
        self.annotate({MANIFEST_KEY: msgspec.json.encode(manifest)})
        self.close()
        # Else a power cut could leave a part's name without its contents.
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())


class Folder:
    """Locked while it is open, since two runs would each do every file."""

    def __init__(self, path: Path) -> None:
        if path.is_file():
            raise ObjectnessError(f"{path} is a file: a batch writes a folder of Parquet parts")
        path.mkdir(parents=True, exist_ok=True)
        self.path = path.absolute()
        self._lock = (path / ".lock").open("a")
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._lock.close()
                raise ObjectnessError(f"another batch is writing to {path}") from None

    def close(self) -> None:
        with self._lock:
            for draft in self.path.glob(f"{DRAFT_PREFIX}*"):
                draft.unlink(missing_ok=True)

    def next_number(self) -> int:
        return max((number for number, _ in self._parts()), default=-1) + 1

    def commit(self, draft: Path, number: int) -> None:
        draft.replace(self.path / f"part-{number:06}.parquet")

    def clear(self) -> None:
        for _, part in self._parts():
            part.unlink()

    def resume(self, fingerprint: Fingerprint, inputs: Sequence[Input]) -> list[Done]:
        """The files that are done, once the rows of those that have changed since are taken out."""
        manifests = {(number, part): _manifest(part) for number, part in self._parts()}
        for manifest in manifests.values():
            if change := manifest.differs(fingerprint):
                raise ObjectnessError(f"{change} since {self.path} was made: choose a new folder")
        now = {each.file: (each.size, each.modified) for each in inputs}
        # Version 1 spelt all names alike that differ only where they are not UTF-8, so those are done again.
        now = {os.fsencode(each.path).decode(errors="replace"): (-1, -1) for each in inputs} | now
        done = []
        for (number, part), manifest in manifests.items():
            kept = [
                f for f in manifest.files if now.get(f.file, (f.size, f.modified)) == (f.size, f.modified)
            ]
            if not kept:
                part.unlink()
            elif len(kept) < len(manifest.files):
                draft = self._copy_of(part, {each.file for each in kept})
                draft.finish(Manifest.of(fingerprint, kept))
                self.commit(draft.path, number)
            done += kept
        return done

    def _copy_of(self, part: Path, files: Collection[str]) -> Draft:
        draft = Draft(self.path)
        with part.open("rb") as file:
            table = pq.ParquetFile(file).read()
        draft.write_table(table.filter([file in files for file in table["file"].to_pylist()]))
        return draft

    def _parts(self) -> Iterator[tuple[int, Path]]:
        return (
            (int(name[1]), path)
            for path in sorted(self.path.iterdir())
            if (name := PART.fullmatch(path.name))
        )


def _manifest(part: Path) -> Manifest:
    try:
        with part.open("rb") as file:
            manifest = msgspec.json.decode(
                (pq.read_metadata(file).metadata or {})[MANIFEST_KEY], type=Manifest
            )
    except (pa.ArrowException, KeyError, msgspec.DecodeError):
        raise ObjectnessError(f"{part} is damaged or is not from a batch: move it away") from None
    if not 1 <= manifest.version <= VERSION:
        raise ObjectnessError(
            f"{part} has version {manifest.version}, and this release reads up to {VERSION}"
        )
    return manifest
