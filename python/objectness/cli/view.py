"""`objectness view`."""

from typing import Annotated

from typer import Option

from objectness._support.logs import log
from objectness.bus import DEFAULT_ENDPOINT
from objectness.cli.common_options import Endpoint, Keys, Sources


def view(
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    source: Sources = None,
    port: Annotated[
        int, Option(min=0, max=65535, help="The page's port on loopback; 0 picks a free one.")
    ] = 8555,
    keys: Keys = None,
) -> None:
    """Serve a page with each camera's boxes and health, and its picture if the publisher has --previews."""
    from objectness.viewer.server import serving
    from objectness.viewer.wall import Wall

    wall = Wall(endpoint, source or None, keys)
    with serving(wall, port) as address:
        log.info("open %s", address)
        wall.watch()
