"""Pixels as they come: arrays, decoded frames and image files."""
