"""`objectness proxy`."""

from typing import Annotated

from typer import Option

from objectness._support.logs import log
from objectness.bus import DEFAULT_ENDPOINT
from objectness.cli.common_options import Insecure, Keys


def proxy(
    collect: Annotated[
        str, Option(metavar="ENDPOINT", help="Where publishers connect, with `stream --connect`.")
    ] = "tcp://127.0.0.1:5556",
    publish: Annotated[str, Option(metavar="ENDPOINT", help="Where subscribers connect.")] = DEFAULT_ENDPOINT,
    keys: Keys = None,
    insecure: Insecure = False,
) -> None:
    """Join many publishers into one endpoint."""
    from objectness.bus.proxy import Proxy

    with Proxy(collect, publish, keys=keys, insecure=insecure) as joint:
        log.info("publishers connect to %s, subscribers to %s", joint.collects_on, joint.publishes_on)
        joint.run()
