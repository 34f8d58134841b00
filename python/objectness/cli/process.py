"""How a command behaves as a process: its log, its signals and its exit status."""

import io
import logging
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

import typer

from objectness.errors import ObjectnessError, one_line
from objectness.logs import log
from objectness.redaction import redact


class Terminated(BaseException):
    """SIGTERM, which unwinds like Ctrl-C so that files are closed."""


class _StandardError(logging.Handler):
    """Looks the stream up each time, since a progress bar swaps it to keep its own line."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(f"objectness: {one_line(record.getMessage())}\n")
        except OSError:
            self.handleError(record)


def run_as_process(app: typer.Typer) -> None:
    log.addHandler(_StandardError())
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, _terminate)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's or a class's name need not fit the locale.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        sys.exit(app(prog_name="objectness", standalone_mode=False))
    except ObjectnessError as error:
        _fail(str(error))
    except OSError as error:
        # What could not be printed would be tried again at exit, and fail with a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error))
    except MemoryError:
        _fail("out of memory")
    except Terminated:
        # Dying of the signal tells a script that work was cut short, and systemd that all is well.
        sys.stdout.flush()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    except Exception as error:
        # Typer's versions differ in the class of a usage error. It can quote an argument, password and all.
        if not hasattr(error, "format_message"):
            raise
        message = error.format_message()
        is_help = type(error).__name__ == "NoArgsIsHelpError"
        print(message if is_help else f"objectness: error: {one_line(redact(message))}", file=sys.stderr)
        sys.exit(2)


def _fail(why: str) -> NoReturn:
    sys.exit(f"objectness: error: {one_line(why)}")


def _terminate(number: int, frame: FrameType | None) -> None:
    raise Terminated
