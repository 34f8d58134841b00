"""From a picture to its boxes, and from those to a frame."""
