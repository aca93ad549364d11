"""The one score: the log odds that a hypothesis is a person in that pose, against "nobody here".

Evidence for a person adds to all their hypotheses alike. Evidence for a pose sets those apart. A rate is in log odds a
second.
"""

import math
from typing import TYPE_CHECKING

from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.fitting.optimiser import Posed

if TYPE_CHECKING:
    from kde_tracker.tracking.track import TrackHypothesis

CONFIRM, DROP = 3.0, -1.5  # a person is published from the first, and given up below the second
SWITCH = 2.0  # the lead from which a rival takes over
BEAM = 7.0  # a rival that trails by more is dropped
SURE = 9.0  # no leader's score is higher, so that somebody who has gone is soon given up
MOVE = -1.0  # the prior log odds of a move against the hypothesis that it leaves
MOVE_SECONDS, FIRST_SECONDS = 0.1, 0.25  # for which one frame counts: that of a move, and a newcomer's first

# Evidence for a person.
DOUBT, PRESENCE_RANGE = 0.5, (-3.0, 4.0)  # a look gives the voter's own log odds, less the first and within the second
MISS = -3.5  # a close look that finds nobody where all of somebody should show
LIKENESS_RATE, THING_LIKENESS = 150.0, 0.47  # below `CONFIRM`: for `SilhouetteTerm.likeness` above a thing's
OUTLINE_RATE, NO_OUTLINE = 60.0, 0.12  # after that: for the outline's share on edges, above that of a body on nothing
ANY_OUTLINE = 0.28  # a thing can fit as well, so a greater share says no more

# Evidence for a pose.
LOOK_SAY, SILHOUETTE_SAY = 6.0, 0.7  # the most from one look: of the network, and of a voter that sees only outlines
REGION_RATE, EDGE_RATE = 400.0, 150.0  # in each view: per square metre of log ratio; for the outline's share on edges
FAMILIAR_RATE, FORWARDS_RATE, SIDEWAYS_RATE = 10.0, 8.0, -6.0
# Striding, an arm swings against the leg of its own side. From the side, little else tells one leg from the other.
COUNTERSWING_RATE, STRIDE, SWING = 40.0, 0.3, 0.2  # and metres between the knees, and between the elbows
_KNEES, _ELBOWS = ([JOINT_NAMES.index(f"{side}_{name}") for side in ("left", "right")] for name in ("knee", "elbow"))


def counterswing(posed: Posed) -> float:
    """From 1 for a full stride with the arms against the legs, to -1 with the arms along with them."""
    ahead = (posed.joints @ posed.pose.rotation[:, 0]).tolist()
    stride, swing = (ahead[left] - ahead[right] for left, right in (_KNEES, _ELBOWS))
    return -math.tanh(stride / STRIDE) * math.tanh(swing / SWING)


def of_presence(presence: float) -> float:
    """For a person, from a look that found them. A voter that cannot tell people from things gives 0."""
    return min(max(presence - DOUBT, PRESENCE_RANGE[0]), PRESENCE_RANGE[1]) if presence else 0.0


def of_votes(log_ratio: float, views: int, presence: float) -> float:
    """For a pose against the leader's, from one look. A look can be wholly wrong, so its say is bounded."""
    most = (LOOK_SAY if presence else SILHOUETTE_SAY) / views**0.5
    return most * math.tanh(log_ratio / most)


def of_silhouette(track: "TrackHypothesis") -> float:
    """For a person, a rate, from the latest frame of their leading hypothesis."""
    if track.identity.id is None and track.score < CONFIRM:
        return LIKENESS_RATE * (track.silhouette.likeness(track.now.posed) - THING_LIKENESS)
    return OUTLINE_RATE * (min(track.agreement.outline, ANY_OUTLINE) - NO_OUTLINE)


def of_images(track: "TrackHypothesis") -> float:
    """For a pose, a rate, from the frame that it was just fitted to."""
    agreement, belief = track.agreement, track.now.belief
    forwards, sideways = map(math.tanh, (belief.velocity[:2] @ belief.pose.rotation[:2, :2]).tolist())
    images = REGION_RATE * float(agreement.log_ratios.sum()) + EDGE_RATE * agreement.outline * len(agreement.areas)
    return (images / track.identity.roughness + FAMILIAR_RATE * track.predictor.familiarity
            + COUNTERSWING_RATE * counterswing(track.now.posed)
            + FORWARDS_RATE * forwards + SIDEWAYS_RATE * abs(sideways))
