"""How a command behaves as a process: its log, its signals and its exit status."""

import contextlib
import io
import itertools
import logging
import os
import signal
import sys
import time
from types import FrameType

import typer

from objectness._support.logs import log
from objectness._support.redaction import redact
from objectness.errors import ObjectnessError, one_line

DAMAGED = 3
"""The status of a run that has done all that it could of a damaged input."""
SIGNALLED = 128
STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
GRACE_SECONDS = 10
"""How long files have for closing before a further signal ends the process at once."""


class Terminated(BaseException):
    """A signal, by its number. It unwinds like Ctrl-C, so that files are closed."""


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
    stopping = _Stopping()
    for number in STOPS:
        # As under `nohup`.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stopping.handle)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's or a class's name need not fit the locale.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    status = _outcome(app)
    if status > SIGNALLED:
        # Every file is closed by now. Python's own shutdown would abort a thread that is still compiling.
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        if status != SIGNALLED + signal.SIGINT:
            _die_of(status - SIGNALLED)
        os._exit(status)
    sys.exit(status)


def _outcome(app: typer.Typer) -> int:
    """The exit status. Returning lets go of the traceback, and so ends a progress bar that it holds."""
    status = 1
    try:
        # The ROS node reads those itself.
        arguments = list(itertools.takewhile(lambda word: word != "--ros-args", sys.argv[1:]))
        return app(arguments, prog_name="objectness", standalone_mode=False) or 0
    except Terminated as stop:
        return SIGNALLED + int(stop.args[0])
    except ObjectnessError as error:
        why = str(error)
    except OSError as error:
        # What could not be printed would be tried again at exit, and fail with a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        why = f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error)
    except MemoryError:
        why = "out of memory"
    except typer.TyperException as error:
        # A usage error can quote an argument, password and all.
        why, status = redact(error.format_message()), 2
    print(f"objectness: error: {one_line(why)}", file=sys.stderr)
    return status


class _Stopping:
    def __init__(self) -> None:
        self._since: float | None = None

    def handle(self, number: int, frame: FrameType | None) -> None:
        if self._since is None:
            self._since = time.monotonic()
            raise KeyboardInterrupt if number == signal.SIGINT else Terminated(number)
        if time.monotonic() - self._since > GRACE_SECONDS:
            _die_of(number)


def _die_of(number: int) -> None:
    """That tells a script that work was cut short, and systemd that all is well."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
