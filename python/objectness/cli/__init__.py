"""The `objectness` command.

Each command is a module here, registered below. A module imports anything heavy (PyAV, the bus, the
pipeline) inside its command, so that one command does not pay for the others.
"""

from typing import Annotated

import typer

from objectness import __version__
from objectness.cli import (
    batch,
    bench,
    demo,
    evaluate,
    keys,
    listen,
    propose,
    proxy,
    segment,
    stream,
    train,
    view,
)
from objectness.cli.process import run_as_process

app = typer.Typer(
    help="Class-agnostic object proposals for live video, on a CPU.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    stream.stream,
    stream.run,
    listen.listen,
    listen.status,
    view.view,
    proxy.proxy,
    batch.batch,
    propose.propose,
    segment.segment,
    keys.keys,
    evaluate.evaluate,
    bench.bench,
):
    app.command()(command)
training = typer.Typer(help="Fit a model to your own data.", no_args_is_help=True)
app.add_typer(training, name="train")
training.command("ranked")(train.train_ranked)
training.command("bing")(train.train_bing)
training.command("edges")(train.train_edges)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"objectness {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    run_as_process(app)
