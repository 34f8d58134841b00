"""How a command behaves as a process: its log, its signals and its exit status."""

import logging
import signal
import sys
from types import FrameType

import typer

from objectness.errors import ObjectnessError
from objectness.logs import log
from objectness.redaction import redact


class Terminated(BaseException):
    """SIGTERM, which unwinds like Ctrl-C so that files are closed."""


class _StandardError(logging.Handler):
    """Looks the stream up each time, since a progress bar swaps it to keep its own line."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(f"objectness: {record.getMessage()}\n")
        except OSError:
            self.handleError(record)


def run_as_process(app: typer.Typer) -> None:
    log.addHandler(_StandardError())
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, _terminate)
    try:
        sys.exit(app(prog_name="objectness", standalone_mode=False))
    except ObjectnessError as error:
        sys.exit(f"objectness: error: {error}")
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
        print(message if is_help else f"objectness: error: {redact(message)}", file=sys.stderr)
        sys.exit(2)


def _terminate(number: int, frame: FrameType | None) -> None:
    raise Terminated
