"""Cameras on this computer."""

import logging
import re
import time
from itertools import count

import cv2

from kde_tracker.errors import InputError
from kde_tracker.io.pictures import Size, check_size
from kde_tracker.io.source import DEFAULT_FPS, NumberedFrames, Source

log = logging.getLogger(__name__)

USUAL_FORMAT = "MJPG"  # USB 2 is too slow for raw frames


class Device(Source):
    """A camera by number or path. Frames are timed as they arrive."""

    live = True

    def __init__(self, device: int | str) -> None:
        self._device, self.label = device, f"camera device {device}"
        self.size: Size | None = None  # what is asked for
        self._rate, self._format = 0.0, ""
        self._refusals: list[str] = []

    def _set_rate(self, fps: float) -> None:
        self.fps = self._rate = fps

    def set_mode(self, size: Size | None, pixel_format: str | None) -> None:
        self.size = size and check_size(size, f"the size asked of {self.label}")
        self._format = (pixel_format or "").upper().replace("MJPEG", "MJPG")
        if not re.fullmatch(r"([A-Z0-9]{3,4})?", self._format):
            raise InputError(f"the pixel format is '{pixel_format}'; give a code such as MJPG or YUYV, from those that "
                             "`v4l2-ctl --list-formats-ext` lists")

    def _read(self, grey: bool, threads: int) -> NumberedFrames:
        capture = cv2.VideoCapture(self._device)
        try:
            if not capture.isOpened():
                raise InputError(f"cannot open {self.label}; check that it is plugged in, that no other program "
                                 "is using it, and that you are in the 'video' group")
            self._configure(capture)
            start = None
            for position in count():
                if (image := capture.read()[1]) is None:
                    raise InputError(f"{self.label} stopped sending images; check its cable")
                now = time.perf_counter()
                start = start or now
                yield position, now - start, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if grey else image
        finally:
            capture.release()

    def _configure(self, capture: cv2.VideoCapture) -> None:
        """Ask for the mode, in the order that V4L2 needs. A driver takes its nearest one without a word."""
        code = cv2.VideoWriter.fourcc(*(self._format or USUAL_FORMAT).ljust(4))
        capture.set(cv2.CAP_PROP_FOURCC, code)
        if self.size:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self.size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self.size[1])
        if self._rate:
            capture.set(cv2.CAP_PROP_FPS, self._rate)
        self.fps = max(capture.get(cv2.CAP_PROP_FPS), 0) or DEFAULT_FPS
        size = round(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), round(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        refusals = []
        if self._format and capture.get(cv2.CAP_PROP_FOURCC) != code:
            refusals.append(f"another pixel format than {self._format}")
        if self.size and size != self.size:
            refusals.append(f"{size[0]}x{size[1]}, not {self.size[0]}x{self.size[1]}")
        if self._rate and abs(self.fps / self._rate - 1) > 0.01:
            refusals.append(f"{self.fps:.4g} fps, not {self._rate:g}")
        if refusals and refusals != self._refusals:
            log.warning("%s gives %s; `v4l2-ctl --list-formats-ext` lists its modes", self.label,
                        ", and ".join(refusals))
        self._refusals = refusals
