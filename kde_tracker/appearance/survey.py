"""A look over a whole image a few times a second: for newcomers, local light, and things that have been moved."""

import math

import cv2
import numpy as np

from kde_tracker.appearance.background import Background
from kde_tracker.appearance.colours import Evidence
from kde_tracker.appearance.foreground import grid_shape, sample_foreground
from kde_tracker.appearance.light import follow_local_light
from kde_tracker.arrays import Array

POINTS = 3600
INTERVAL = 0.25  # seconds
SAME_COLOUR = 20  # grey levels
NEWS_TIME = 2.0  # seconds for which unmoving foreground may be a newcomer
FURNITURE_TIME = 10.0  # seconds after which unmoving foreground that is nobody becomes the room
SMALLEST_NEWCOMER = 7  # grid points
STEADY_SHARE = 0.3
BLOCK = np.ones((2, 2), np.uint8)


class Survey:
    def __init__(self, size: tuple[int, int], phase: float) -> None:
        """`phase`, from 0 to 1, staggers the cameras so that their surveys fall on different frames."""
        self.shape = grid_shape(size, POINTS)
        self.news = False  # whether there is recent foreground that no person explains
        self.busy = False  # whether there is any, however old, in the part that is watched
        self._colours = np.zeros((3, *self.shape), np.uint8)
        self._since = np.full(self.shape, np.inf)  # when each point turned to unexplained foreground of its colour
        self._phase, self._last, self._confirming = phase, -math.inf, False

    def _watch(self, unexplained: Array, before: Array, time: float) -> None:
        """A blob is news if much of it keeps its colour from one frame to the next, which flicker does not."""
        if np.count_nonzero(unexplained) < SMALLEST_NEWCOMER:
            self.news = self._confirming = False
            self._since.fill(np.inf)
            return
        same = np.abs(self._colours.astype(np.int16) - before).max(0) <= SAME_COLOUR
        steady = unexplained & same & (self._since < time)
        self._since = np.where(steady, self._since, np.where(unexplained, time, np.inf))
        recent = unexplained & (self._since > time - NEWS_TIME)
        large = _blob_area(recent)
        if self._confirming or large < SMALLEST_NEWCOMER:
            self.news = large >= SMALLEST_NEWCOMER and int(np.count_nonzero(steady & recent)) >= max(
                SMALLEST_NEWCOMER, STEADY_SHARE * large)
        self._confirming = large >= SMALLEST_NEWCOMER and not self._confirming

    def due(self, time: float) -> bool:
        return self._confirming or self._last < (time // INTERVAL + self._phase) * INTERVAL <= time or (
            time - self._last > INTERVAL)

    def look(self, evidence: Evidence, background: Background, occupied: Array, time: float, learn: bool,
             watched: Array | bool = True) -> None:
        """`occupied` marks the grid points on or beside people. With `learn`, the background follows the image."""
        foreground, colours = sample_foreground(evidence, *self.shape)
        unexplained = (foreground > 127) & ~occupied
        before, self._colours, self._last = self._colours, colours, time
        self._watch(unexplained, before, time)
        self.busy = _blob_area(unexplained & watched) >= SMALLEST_NEWCOMER
        if not learn:
            return
        follow_local_light(colours, occupied, background.pixels, background.light, background.local_light,
                           not occupied.any())
        furniture = self._since < time - FURNITURE_TIME
        if furniture.any():
            around = cv2.dilate(furniture.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
            background.absorb(evidence.image, around & ~occupied)
            self._since[around] = np.inf


def _blob_area(flags: Array) -> int:
    """How many are set, leaving out specks."""
    return int(np.count_nonzero(cv2.morphologyEx(flags.view(np.uint8), cv2.MORPH_OPEN, BLOCK)))
