"""How a command behaves as a process: its log, its signals and its exit status."""

import logging
import signal
import sys

import typer

from objectness.errors import ObjectnessError


def run_as_process(app: typer.Typer) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("objectness: %(message)s"))
    logger = logging.getLogger("objectness")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="objectness")
    except ObjectnessError as error:
        sys.exit(f"objectness: error: {error}")
