"""Keeping passwords and tokens out of everything that is shown.

Cameras take credentials before the host, in the query and in the path, so only a URL's scheme and
host are ever shown.
"""

import os
import re

URL = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
# The host follows the last "@". If a "/", "?" or "#" comes first, nothing tells host from password.
HOST = re.compile(r"(?:[^/?#]*@)?((?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d+)?)(?:[/?#][^@]*)?", re.IGNORECASE)
WORD = re.compile(r"[^\s'\"(]+")
QUERY = re.compile(r"[?&]\w+=")


def host_of(url: str) -> str | None:
    """A URL's `host` or `host:port`, where it can be told for certain."""
    parts = URL.fullmatch(url)
    host = parts and HOST.fullmatch(parts[2])
    return host[1] if host else None


def redact(text: str) -> str:
    """The text up to its first URL, and that URL's scheme and host. The scheme may be mistyped or missing."""
    if os.path.lexists(text):
        return text
    for word in WORD.finditer(text):
        if "://" in word[0] or ":" in word[0].rpartition("@")[0] or QUERY.search(word[0]):
            rest = text[word.start() :]
            url = URL.fullmatch(rest)
            return text[: word.start()] + (f"{url[1]}://{host_of(rest) or '***'}" if url else "***")
    return text
