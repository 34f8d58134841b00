"""A window for each source, through OpenCV."""

import os
import sys

from objectness.drawing import draw_frame
from objectness.errors import ObjectnessError, require_extra
from objectness.results.frame import Frame

QUIT_KEYS = (ord("q"), 27)
LONGEST_SIDE = 1280


class Windows:
    """Make it before PyAV is imported, or OpenCV's windows hang. Any thread may `put`; the main one shows."""

    def __init__(self, proposals: int | None) -> None:
        require_extra("opencv", "cv2")
        import cv2

        self._cv2, self._proposals = cv2, proposals
        self._newest: dict[str, Frame] = {}
        self._open: set[str] = set()
        # Without a display, Qt ends the process.
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise ObjectnessError(
                "--show needs a display, and DISPLAY is not set: `objectness view` works without"
            )
        try:
            cv2.destroyAllWindows()
        except cv2.error:
            raise ObjectnessError(
                "--show needs an OpenCV with windows: replace its headless distribution by opencv-python, "
                "or use `objectness view`"
            ) from None

    def __enter__(self) -> "Windows":
        return self

    def __exit__(self, *exception: object) -> None:
        self._cv2.destroyAllWindows()

    def put(self, frame: Frame) -> None:
        self._newest[frame.source] = frame

    def show(self) -> bool:
        """False once the user has pressed Q or Escape, or closed a window."""
        cv2 = self._cv2
        for source in list(self._newest):
            frame = self._newest.pop(source)
            if source not in self._open:
                self._open.add(source)
                zoom = min(1, LONGEST_SIDE / max(frame.width, frame.height))
                cv2.namedWindow(source, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
                cv2.resizeWindow(
                    source, max(1, round(zoom * frame.width)), max(1, round(zoom * frame.height))
                )
            cv2.imshow(source, draw_frame(frame, self._proposals, "bgr"))
        if not self._open:
            return True
        if cv2.waitKey(1) in QUIT_KEYS:
            return False
        try:
            return all(cv2.getWindowProperty(source, cv2.WND_PROP_VISIBLE) != 0 for source in self._open)
        except cv2.error:
            return False
