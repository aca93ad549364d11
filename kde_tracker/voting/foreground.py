"""Voting with no network: what differs from one camera's background goes to the silhouette voter."""

import itertools
import math
from dataclasses import replace

import cv2
import numpy as np

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.appearance.clutter import Sieve
from kde_tracker.appearance.foreground import grid_shape, sample_foreground
from kde_tracker.appearance.palette import Palettes
from kde_tracker.arrays import Array, Image
from kde_tracker.geometry.camera import Camera
from kde_tracker.voting.hypothesis import Hypothesis

VOTING_POINTS = 240 * 180
SMALLEST_BLOB = 80  # of those points
ON_FOREGROUND = 0.55  # the share of a hypothesis's joints that must lie on or beside foreground
# Radians by which people are taken to lean in the image. Looks take these in turn.
ROLLS = ((0.0,), (0.0, math.pi), (0.0,), (0.0, math.pi / 2, -math.pi / 2))


class ForegroundVoter:
    """Keeps the camera's background up to date from the images that it is shown."""

    def __init__(self, camera: Camera, background: Image | None) -> None:
        self._state, self._sieve = CameraState(camera, background, 0, Palettes(1, 1)), Sieve()
        self._rolls = itertools.cycle(ROLLS)

    def propose(self, image: Image, time: float, mask: Array | None = None) -> list[Hypothesis]:
        state = self._state
        evidence, shape = state.see(image, time, mask), grid_shape(state.camera.size, VOTING_POINTS)
        hypotheses = [] if state.blind else self._vote(self._sieve.sift(*sample_foreground(evidence, *shape), time))
        occupied = np.zeros(state.survey.shape, np.uint8)
        for hypothesis in hypotheses:
            points = hypothesis.pixels * occupied.shape[1] / state.camera.size[0]
            cv2.fillConvexPoly(occupied, cv2.convexHull(points.astype(np.int32)), 1)
        state.learn({}, occupied=cv2.dilate(occupied, np.ones((5, 5), np.uint8)) > 0)
        return hypotheses

    def _vote(self, foreground: Array) -> list[Hypothesis]:
        from kde_tracker.voting.body import BodyVoter

        camera = self._state.camera
        solid = cv2.morphologyEx((foreground > 127).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        if cv2.connectedComponentsWithStats(solid)[2][1:, cv2.CC_STAT_AREA].max(initial=0) < SMALLEST_BLOB:
            return []
        rolled = [replace(camera, rotation=cv2.Rodrigues(np.array([0, 0, roll]))[0] @ camera.rotation)
                  for roll in next(self._rolls)]
        voted = [hypothesis for turned in rolled for hypothesis in BodyVoter.default().propose(foreground, turned)]
        near, scale = cv2.dilate(solid, np.ones((3, 3), np.uint8)), foreground.shape[1] / camera.size[0]
        return [found for found in voted if share_on(near, scale * found.pixels) > ON_FOREGROUND]


def share_on(mask: Array, points: Array) -> float:
    """Of the `points` (column, row) that lie within `mask`, the share at which it is set."""
    columns, rows = points[((points >= 0) & (points < mask.shape[::-1])).all(1)].astype(int).T
    return np.count_nonzero(mask[rows, columns]) / max(len(rows), len(points) / 3)
