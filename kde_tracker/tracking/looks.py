"""What a voter saw in one image, person by person."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import MIRROR_JOINTS
from kde_tracker.fitting.optimiser import Posed
from kde_tracker.fitting.terms.votes import CHEST, Vote
from kde_tracker.geometry.camera import Camera
from kde_tracker.voting.hypothesis import Hypothesis

SAME_PERSON = 0.3  # metres between the chests of two rivals, across the line of sight, if the voter does not say


class Detection(NamedTuple):
    """One person in one image."""

    view: int
    time: float  # seconds, of the image
    rivals: list[Vote]  # strongest first; the weights add up to 1
    presence: float

    @property
    def offset(self) -> Array:
        """From the camera to the chest of a person of typical height."""
        return self.rivals[0].points[CHEST] - self.rivals[0].origin

    def distance(self, posed: Posed) -> float:
        """Metres from a body: across the line of sight, whichever side its limbs are called, and a little along it."""
        vote = self.rivals[0]
        mirrored = vote._replace(points=vote.points[MIRROR_JOINTS])
        across = np.minimum(vote.misses(posed)[:, 0], mirrored.misses(posed)[:, 0])
        nearer = math.log(math.dist(posed.joints[CHEST], vote.origin) / np.linalg.norm(self.offset))
        return math.hypot(np.average(across, weights=1 / vote.deviations[:, 0]), 0.5 * nearer)


def detections_of(hypotheses: Sequence[Hypothesis], camera: Camera, view: int, time: float) -> list[Detection]:
    """A voter's `hypotheses` for an image, grouped by person."""
    groups: list[list[Hypothesis]] = []
    for hypothesis in sorted(hypotheses, key=lambda hypothesis: (hypothesis.person, -hypothesis.weight)):
        if np.isfinite(hypothesis.pixels).all() and hypothesis.points[CHEST, 2] > 0:
            home = next((group for group in groups if _same_person(hypothesis, group[0])), None)
            if home is None:
                groups.append(home := [])
            home.append(hypothesis)
    return [Detection(view, time, [Vote.of(rival, camera)._replace(weight=rival.weight / total) for rival in group],
                      group[0].presence)
            for group in groups for total in [sum(rival.weight for rival in group) + 1e-9]]


def _same_person(hypothesis: Hypothesis, other: Hypothesis) -> bool:
    if min(hypothesis.person, other.person) >= 0:
        return hypothesis.person == other.person
    chests = hypothesis.points[CHEST], other.points[CHEST]
    return min(chest[2] for chest in chests) * math.dist(*(chest / chest[2] for chest in chests)) < SAME_PERSON
