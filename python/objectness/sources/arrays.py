"""Pictures that the user's own program has: any iterable of arrays, or an OpenCV capture."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from threading import Event
from typing import Any

import numpy as np

from objectness.errors import ObjectnessError
from objectness.media.picture import Picture
from objectness.sources.base import Captured, Source
from objectness.sources.options import DEFAULT_FPS, SourceOptions

RETRY_SECONDS = 0.02


class Arrays(Source):
    """RGB arrays or PyAV frames. The iterable is advanced on the reader's thread."""

    label = "the iterable"

    def __init__(self, images: Iterable[Any], options: SourceOptions) -> None:
        if isinstance(images, np.ndarray) and (images.ndim < 3 or images.shape[2:] in ((1,), (3,), (4,))):
            raise ObjectnessError("the source is one picture: put it in a list, or give it to a Proposer")
        self._images = images
        self.live, self.period = bool(options.live), 1 / (options.fps or DEFAULT_FPS)
        self.replays = isinstance(images, Sequence | np.ndarray)
        self.report_unused(options.input_options)

    def read(self, stop: Event) -> Iterator[Captured]:
        for number, image in enumerate(self._images):
            # A generator may fill the same array again while this frame is still waiting.
            is_reused = isinstance(image, np.ndarray) and not self.replays
            try:
                picture = Picture.of(image.copy() if is_reused else image)
            except ObjectnessError as error:
                raise ObjectnessError(f"item {number} of {self.label}: {error}") from None
            yield Captured(picture, getattr(image, "time", None))


class Capture(Source):
    """A `cv2.VideoCapture`, from where it stands. It stays open for its owner."""

    label, replays = "the capture", False

    def __init__(self, capture: Any, options: SourceOptions) -> None:
        import cv2

        if not capture.isOpened():
            raise ObjectnessError(
                "the capture is not open: OpenCV could not read its file, camera or address"
            )
        self._capture, self._patience = capture, options.stall_timeout
        self._is_file = capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0
        self.live = not self._is_file if options.live is None else options.live
        rate = options.fps or capture.get(cv2.CAP_PROP_FPS)
        self.period = 1 / (rate if 0 < rate < math.inf else DEFAULT_FPS)
        self._clock = cv2.CAP_PROP_POS_MSEC if self._is_file and not options.fps else None
        self.report_unused(options.input_options)

    def read(self, stop: Event) -> Iterator[Captured]:
        for number in itertools.count():
            started = time.monotonic()
            while not (result := self._capture.read())[0]:
                if self._is_file or not (self.live and self._capture.isOpened()) or stop.wait(RETRY_SECONDS):
                    return
                if time.monotonic() - started > self._patience:
                    raise ObjectnessError(
                        f"the capture has given no frame for {self._patience:g} s: open it again"
                    )
            seconds = None if self._clock is None else self._capture.get(self._clock) / 1000
            # Some back ends give zero for the last frames, or for all.
            yield Captured(Picture.of(result[1], "bgr"), seconds if seconds or not number else None)
