"""What a voter saw in one image, person by person."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.depth import depths_at
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import MIRROR_JOINTS, TYPICAL_HEIGHT
from kde_tracker.fitting.optimiser import Posed
from kde_tracker.fitting.terms.silhouette import Sight
from kde_tracker.fitting.terms.votes import CHEST, Vote
from kde_tracker.voting.hypothesis import Hypothesis

SAME_PERSON = 0.3  # metres between the chests of two rivals, across the line of sight, if the voter does not say
CLEAR, LEAST_CLEAR = 0.07, 4  # metres of deviation of a joint whose depth is read; and how many are needed
UNDER_SURFACE, SURFACE_GAP = 0.06, 0.3  # metres: of a joint; and by which its measured depth may miss the voted one
ON_SURFACE = 0.6  # the share of the joints that must not, in depth that is aligned
SCALE_RANGE = (0.35, 2.2)  # of anybody, even through a lens that is only guessed


class Detection(NamedTuple):
    """One person in one image."""

    view: int
    time: float  # seconds, of the image
    rivals: list[Vote]  # strongest first; the weights add up to 1
    presence: float
    # From a depth image, or else NaN: the share of their clear joints that lie on one surface, and their size against
    # the typical one if they do.
    on_surface: float = math.nan
    scale: float = math.nan

    @property
    def measured(self) -> bool:
        return self.on_surface >= ON_SURFACE and SCALE_RANGE[0] < self.scale < SCALE_RANGE[1]

    @property
    def offset(self) -> Array:
        """From the camera to the chest of a person of typical height."""
        return self.rivals[0].points[CHEST] - self.rivals[0].origin

    def distance(self, posed: Posed) -> float:
        """Metres from a body: across the line of sight, whichever side its limbs are called, and a little along it."""
        vote = self.rivals[0]
        mirrored = vote._replace(points=vote.points[MIRROR_JOINTS])
        across = np.minimum(vote.misses(posed)[:, 0], mirrored.misses(posed)[:, 0])
        nearer = math.log(math.dist(posed.joints[CHEST], vote.origin) / np.linalg.norm(self.offset)
                          * TYPICAL_HEIGHT / posed.body.height)
        return math.hypot(np.average(across, weights=1 / vote.deviations[:, 0]), 0.5 * nearer)


def detections_of(hypotheses: Sequence[Hypothesis], sight: Sight, time: float) -> list[Detection]:
    """A voter's `hypotheses` for the image of a `sight`, grouped by person."""
    groups: list[list[Hypothesis]] = []
    for hypothesis in sorted(hypotheses, key=lambda hypothesis: (hypothesis.person, -hypothesis.weight)):
        if np.isfinite(hypothesis.pixels).all() and hypothesis.points[CHEST, 2] > 0:
            home = next((group for group in groups if _same_person(hypothesis, group[0])), None)
            if home is None:
                groups.append(home := [])
            home.append(hypothesis)
    return [Detection(sight.view, time,
                      [Vote.of(rival, sight.camera)._replace(weight=rival.weight / total) for rival in group],
                      group[0].presence, *_against_depth(group[0], sight))
            for group in groups for total in [sum(rival.weight for rival in group) + 1e-9]]


def _against_depth(hypothesis: Hypothesis, sight: Sight) -> tuple[float, ...]:
    if not sight.depth.size:
        return ()
    measured = depths_at(sight.evidence._replace(depth=sight.depth), np.ascontiguousarray(hypothesis.pixels, float))
    clear = (measured > 0) & (hypothesis.in_view > 0.5) & (hypothesis.deviations[:, 0] < CLEAR)
    if np.count_nonzero(clear) < LEAST_CLEAR:
        return ()
    voted = hypothesis.points[clear, 2] - UNDER_SURFACE
    scale = float(np.median(measured[clear] / voted))
    return float(np.mean(np.abs(measured[clear] / scale - voted) < SURFACE_GAP)), scale


def _same_person(hypothesis: Hypothesis, other: Hypothesis) -> bool:
    if min(hypothesis.person, other.person) >= 0:
        return hypothesis.person == other.person
    chests = hypothesis.points[CHEST], other.points[CHEST]
    return min(chest[2] for chest in chests) * math.dist(*(chest / chest[2] for chest in chests)) < SAME_PERSON
