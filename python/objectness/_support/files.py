"""Reading and writing whole files, with one-line errors."""

import contextlib
import os
import stat
from collections.abc import Iterator

from objectness._support.checks import StrPath, path_text
from objectness._support.redaction import redact
from objectness.errors import ObjectnessError


def read_file(path: StrPath, most_bytes: int, role: str = "") -> bytes:
    """A file's or a pipe's contents. `role`, such as "the model", precedes its name in errors."""
    name = path_text(role or "a file's name", path)
    try:
        about = os.stat(name)  # noqa: PTH116 (a URL given by mistake must keep its slashes, to be redacted)
        if stat.S_ISCHR(about.st_mode):
            why = "it is a device, not a file"
        else:
            why = f"it is over the limit of {most_bytes >> 20} MiB"
            if about.st_size <= most_bytes:
                with open(name, "rb") as file:  # noqa: PTH123
                    data = file.read(-1 if stat.S_ISREG(about.st_mode) else most_bytes + 1)
                if len(data) <= most_bytes:
                    return data
    except OSError as error:
        why = str(error.strerror)
    raise ObjectnessError(f"cannot read {f'{role} {redact(name)}'.lstrip()}: {why}")


def read_text(path: StrPath, most_bytes: int) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        # UTF-16 without a byte-order mark is valid UTF-8, with a NUL after each letter.
        if "\0" not in (text := read_file(path, most_bytes).decode("utf-8-sig")):
            return text
    raise ObjectnessError(f"cannot read {os.fspath(path)}: it is not UTF-8 text: save it as UTF-8")


@contextlib.contextmanager
def writing(what: StrPath) -> Iterator[None]:
    """Turns an OSError into one line that names `what`."""
    try:
        yield
    except OSError as error:
        raise write_error(what, error) from None


def write_error(what: StrPath, error: OSError) -> ObjectnessError:
    return ObjectnessError(f"cannot write {os.fspath(what)}: {error.strerror or error}")
