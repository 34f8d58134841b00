"""Where frames come from."""

from objectness.sources.images import read_image

__all__ = ["read_image"]
