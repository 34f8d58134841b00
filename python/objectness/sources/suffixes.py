"""The files that count as images and as videos when a folder is searched."""

import re

IMAGE_SUFFIXES = {".bmp", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIX = re.compile(
    r"\.(h?26[45]|3g[p2]|asf|avi|dav|dv|flv|gif|hevc|ivf|m2ts|m[24]v|mjpe?g|mkv|mov|mp4|mpe?g|mts|mxf|ogv|ts"
    r"|vob|webm|wmv|y4m)",
    re.IGNORECASE,
)
