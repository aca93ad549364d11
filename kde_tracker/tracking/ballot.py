"""Putting one view's unexplained foreground to the voter."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.appearance.colours import FEW_SHADOWS, SHADOWS, Evidence
from kde_tracker.appearance.foreground import grid_shape, sample_foreground
from kde_tracker.appearance.layers import Layers
from kde_tracker.arrays import Array
from kde_tracker.tracking.view import View
from kde_tracker.voting.hypothesis import Hypothesis

VOTING_POINTS = 240 * 180
SMALLEST_BLOB = 80  # of those points
ON_FOREGROUND = 0.55  # the share of a hypothesis's joints that must lie on or beside foreground


class Guise(NamedTuple):
    """What one search takes people to look like."""

    shadows: float
    rolls: tuple[float, ...]  # radians by which they lean in the image

    def applied(self, evidence: Evidence) -> Evidence:
        return evidence._replace(shadows=min(self.shadows, evidence.shadows))


# Searches that fail take these in turn: also somebody upside down, in grey before a grey room, or lying.
GUISES = (Guise(SHADOWS, (0.0,)), Guise(SHADOWS, (0.0, math.pi)), Guise(FEW_SHADOWS, (0.0,)),
          Guise(SHADOWS, (0.0, math.pi / 2, -math.pi / 2)))


def vote(view: View, people: Sequence[Layers] = (), guise: Guise = GUISES[0], patient: bool = False
         ) -> list[Hypothesis]:
    """Poses from the view's latest image, less what these `people` explain. `patient` is `Sieve.sift`'s."""
    from kde_tracker.voting.body import BodyVoter

    if view.evidence is None:
        return []
    camera, shape = view.camera, grid_shape(view.camera.size, VOTING_POINTS)
    foreground = view.sieve.sift(*sample_foreground(guise.applied(view.evidence), *shape), view.time, patient)
    foreground[view.occupied(shape, people, clearance=1.5)] = 0
    solid = cv2.morphologyEx((foreground > 127).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    if cv2.connectedComponentsWithStats(solid)[2][1:, cv2.CC_STAT_AREA].max(initial=0) < SMALLEST_BLOB:
        return view.sighted
    rolled = [replace(camera, rotation=cv2.Rodrigues(np.array([0, 0, roll]))[0] @ camera.rotation)
              for roll in (guise.rolls if view.sieve.colours is None else guise.rolls[:1])]
    voted = [hypothesis for turned in rolled for hypothesis in BodyVoter.default().propose(foreground, turned)]
    near, scale = cv2.dilate(solid, np.ones((3, 3), np.uint8)), shape[1] / camera.size[0]
    return view.sighted + [found for found in voted if _share_on(near, scale * found.pixels) > ON_FOREGROUND]


def _share_on(mask: Array, points: Array) -> float:
    """Of the `points` (column, row) that lie within `mask`, the share at which it is set."""
    columns, rows = points[((points >= 0) & (points < mask.shape[::-1])).all(1)].astype(int).T
    return np.count_nonzero(mask[rows, columns]) / max(len(rows), len(points) / 3)
