"""How much of an image has changed since the last: a camera at rest, one that moves, or a cut."""

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image

GRID = (32, 24)  # pixels that are compared
CHANGED = 14  # grey levels
STILL = 0.15  # the share of them that a person alone may change
CUT, USUAL = 0.22, 2.5  # a cut changes this share, and so many times the usual share besides
MEMORY = 0.3  # seconds
BLANK = 10  # grey levels by which the pixels of a covered camera vary at most


class ChangeDetector:
    def __init__(self) -> None:
        self.cut = False  # whether the latest image is of another scene than the one before
        self._usual: float | None = None
        self._last: tuple[Array, float] | None = None

    @property
    def still(self) -> bool:
        return (self._usual or 0.0) < STILL

    @property
    def blank(self) -> bool:
        return self._last is None or bool(self._last[0].std() < BLANK)

    def see(self, image: Image, time: float) -> None:
        grey = cv2.cvtColor(cv2.resize(image, GRID, interpolation=cv2.INTER_LINEAR), cv2.COLOR_BGR2GRAY)
        last, self._last = self._last, (grey, time)
        if last is None:
            return
        gain = (cv2.mean(last[0])[0] + 1) / (cv2.mean(grey)[0] + 1)  # a change of light is no cut
        share = min(np.count_nonzero(cv2.absdiff(last[0], now) > CHANGED)
                    for now in (grey, cv2.convertScaleAbs(grey, alpha=gain))) / grey.size
        usual = share if self._usual is None else self._usual
        self.cut = bool(share > CUT + USUAL * usual)
        self._usual = usual + min(abs(time - last[1]) / MEMORY, 0.5) * (share - usual)
