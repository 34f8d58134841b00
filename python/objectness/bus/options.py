"""Where and how frames are published."""

from typing import Annotated

from msgspec import Meta

from objectness._support.options import Insecure, Keys, Options, Text
from objectness.bus import DEFAULT_ENDPOINT


class PublishOptions(Options, kw_only=True):
    endpoint: Text = DEFAULT_ENDPOINT
    connect: Annotated[bool, Meta(description="Connect to a proxy at --publish; do not bind.")] = False
    previews: Annotated[
        float, Meta(ge=0, le=1000, description="JPEG previews a second to publish for each source.")
    ] = 0
    keys: Keys | None = None
    insecure: Insecure = False
