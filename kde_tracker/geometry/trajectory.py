"""The latest poses of a camera that moves, and its pose at any time between them."""

from bisect import bisect_left
from collections import deque

import cv2
import numpy as np

from kde_tracker.arrays import Array

KEPT = 1000  # poses
LONGEST_GAP, REACH = 0.5, 0.1  # seconds: between two poses that are interpolated, and beyond the first or the last


class Trajectory:
    """A pose is a 4x4 matrix from the optical frame to the world."""

    def __init__(self) -> None:
        self._poses: deque[tuple[float, Array]] = deque(maxlen=KEPT)

    @property
    def latest(self) -> float:
        return self._poses[-1][0] if self._poses else -np.inf

    def add(self, time: float, pose: Array) -> None:
        """A time far before the latest starts the trajectory again, as when a bag loops."""
        if time < self.latest - LONGEST_GAP:
            self._poses.clear()
        if time > self.latest:
            self._poses.append((time, pose))

    def at(self, time: float) -> Array | None:
        """At a steady speed and rate of turn from the two nearest poses; None if there are none near."""
        after = min(max(bisect_left(self._poses, time, key=lambda entry: entry[0]), 1), len(self._poses) - 1)
        if after < 0:
            return None
        (start, first), (end, last) = self._poses[max(after - 1, 0)], self._poses[after]
        if not 0 < end - start <= LONGEST_GAP:
            return first if abs(time - start) < REACH else last if abs(time - end) < REACH else None
        if not start - REACH < time < end + REACH:
            return None
        share, pose = (time - start) / (end - start), first.copy()
        pose[:3, 3] += share * (last[:3, 3] - first[:3, 3])
        pose[:3, :3] = first[:3, :3] @ cv2.Rodrigues(share * cv2.Rodrigues(first[:3, :3].T @ last[:3, :3])[0])[0]
        return pose
