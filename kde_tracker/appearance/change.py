"""How much of an image has changed since the last: a camera at rest, one that moves, or a cut."""

from collections.abc import Sequence

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image

GRID = (32, 24)  # pixels that are compared
CHANGED = 14  # grey levels
STILL = 0.15  # the share of them that a person alone may change
CUT, USUAL = 0.22, 2.5  # a cut changes this share, and so many times the usual share besides
MEMORY = 0.3  # seconds
BLANK = 10  # grey levels by which the pixels of a covered camera vary at most
PROBES = 300
PROBED_SIDE, STEADY = 320, 2.0  # pixels: of an image that is probed, and by which a fixed camera's may shift
OTHER_VIEW = 0.4  # the share of an image that only a move of the camera changes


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
        grey = _coarse(image)
        last, self._last = self._last, (grey, time)
        if last is None:
            return
        share = _changed_share(last[0], grey)
        usual = share if self._usual is None else self._usual
        self.cut = bool(share > CUT + USUAL * usual)
        self._usual = usual + min(abs(time - last[1]) / MEMORY, 0.5) * (share - usual)


def is_fixed(frames: Sequence[Image]) -> bool:
    """Whether frames that are spread over a recording come from a camera that stays where it is."""
    first, *later = (cv2.resize(frame, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
                     for frame in frames for shrink in [PROBED_SIDE / max(frame.shape)])
    return all(scene_shift(first, frame) < STEADY and _changed_share(_coarse(first), _coarse(frame)) < OTHER_VIEW
               for frame in later)


def scene_shift(first: Image, second: Image) -> float:
    """How many pixels the scene moved from one image to the other; 0 if they do not show one scene."""
    before, after = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (first, second))
    after = cv2.convertScaleAbs(after, alpha=before.mean() / max(after.mean(), 1))
    start = cv2.goodFeaturesToTrack(before, PROBES, 0.01, max(before.shape) / 30)
    if start is None or len(start) < 20:
        return 0.0
    end, _, _ = cv2.calcOpticalFlowPyrLK(before, after, start, start.copy(), maxLevel=4)
    homography, agree = cv2.findHomography(start, end, cv2.RANSAC, 1.0)
    if homography is None or agree.mean() < 0.5:  # most of the scene must move as one, which a person is not
        return 0.0
    return float(np.median(np.linalg.norm(end - start, axis=-1).ravel()[agree.ravel() > 0]))


def _coarse(image: Image) -> Array:
    return cv2.cvtColor(cv2.resize(image, GRID, interpolation=cv2.INTER_LINEAR), cv2.COLOR_BGR2GRAY)


def _changed_share(before: Array, after: Array) -> float:
    gain = (cv2.mean(before)[0] + 1) / (cv2.mean(after)[0] + 1)  # a change of light is none
    return min(np.count_nonzero(cv2.absdiff(before, now) > CHANGED)
               for now in (after, cv2.convertScaleAbs(after, alpha=gain))) / after.size
