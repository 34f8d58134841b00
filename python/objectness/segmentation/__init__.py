"""Edges, nested regions and superpixels."""
