"""The `objectness` command.

Each command is a module here, registered below. A module imports anything heavy (NumPy, PyAV, the
rest of the package) inside its command, so that one command does not pay for the others.
"""

import typer

from objectness.cli import batch, demo, keys, listen, propose, proxy, segment, stream, view
from objectness.cli.bench import bench
from objectness.cli.evaluate import evaluate
from objectness.cli.process import run_as_process
from objectness.cli.train_bing import train_bing
from objectness.cli.train_edges import train_edges
from objectness.cli.train_ranked import train_ranked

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
):
    app.command()(command)
train = typer.Typer(help="Fit a model to your own data.", no_args_is_help=True)
app.add_typer(train, name="train")
train.command("ranked")(train_ranked)
train.command("bing")(train_bing)
train.command("edges")(train_edges)
app.command()(evaluate)
app.command()(bench)


def main() -> None:
    run_as_process(app)
