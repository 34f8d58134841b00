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
training = typer.Typer(help="Fit a model to your own data.")
app.add_typer(training, name="train")
training.command("ranked")(train.train_ranked)
training.command("bing")(train.train_bing)
training.command("edges")(train.train_edges)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"objectness {__version__}")
        raise typer.Exit


@training.callback(invoke_without_command=True)
def _require_command(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(2)


@app.callback(invoke_without_command=True)
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    _require_command(context)


def main() -> None:
    run_as_process(app)
