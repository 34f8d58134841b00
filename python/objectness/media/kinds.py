"""What a file is, by its first bytes, so that one that cannot be read is named and not called damaged."""

from typing import NamedTuple

HEAD_BYTES = 1 << 16


class Kind(NamedTuple):
    name: str
    suffix: str
    media_type: str


def kind_of(data: bytes) -> Kind | None:
    import puremagic

    try:
        best = puremagic.magic_string(data[:HEAD_BYTES])[0]
    except (puremagic.PureError, ValueError, IndexError):
        return None
    return Kind(best.name or best.extension, best.extension, best.mime_type)
