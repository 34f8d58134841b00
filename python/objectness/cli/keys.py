"""`objectness keys`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def keys(
    folder: Annotated[Path, Argument(help="Where to keep the keys.")] = Path("keys"),
    clients: Annotated[list[str] | None, Argument(help="A name for each client; by default, client.")] = None,
) -> None:
    """Make CURVE keys for a publisher and the clients that it admits. Run it again to add clients."""
    from objectness._support.keys import SERVER, make_keys

    for made in make_keys(folder, clients or ["client"]):
        command = "stream" if made.name == SERVER else "listen"
        print(f"{made}: for `objectness {command} --keys {made}`")
