"""Moves make rivals.

Where a vote disagrees with a pose, the limbs in question, or the whole body, are set as voted. A pose that moves as
people seldom do is challenged by its look-alike: the same silhouette, facing the other way or with the legs exchanged.
"""

from collections.abc import Sequence

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.inverse import pose_through
from kde_tracker.body.skeleton import JOINT_NAMES, MIRROR_ANGLES, MIRROR_JOINTS, N_STATE, STATE_NAMES
from kde_tracker.fitting.kalman import Belief
from kde_tracker.fitting.terms.votes import Vote
from kde_tracker.tracking import score
from kde_tracker.tracking.track import State

DISAGREEING = 2.5  # deviations by which a joint misses its vote
LEAST_MISS = (0.07, 0.16)  # metres across and along the line of sight; the fit itself closes a smaller gap
MOST_MISS = np.array([0.16, 0.45])  # and a larger one is worth a move however vague the vote, if the joint is in view
KEPT_ERROR = 0.02  # metres, of a joint that stays where it is


def _by_limb(names: Sequence[str], arm: Sequence[str], leg: Sequence[str]) -> Array:
    """Flags, (4, len(names)): the names with these words, for the left and the right arm, and then the legs."""
    return np.array([[name.startswith(tuple(side + word for word in words)) for name in names]
                     for words in (arm, leg) for side in ("left_", "right_")])


TELLING = _by_limb(JOINT_NAMES, ("elbow", "wrist"), ("knee", "ankle"))  # the joints that tell whether a limb is right
MOVING = TELLING | _by_limb(JOINT_NAMES, ("hand",), ("toe",))
COORDINATES = _by_limb(STATE_NAMES, ("clavicle", "shoulder", "elbow", "forearm", "wrist"), ("hip", "knee", "ankle"))
TRUNK, LEGS = ~MOVING.any(0), COORDINATES[2:].any(0)
EXCHANGE = np.where(LEGS, np.r_[np.arange(6), 6 + MIRROR_ANGLES], np.arange(N_STATE))  # of the legs' coordinates
BACKWARDS, SWINGING_ALONG = -0.4, -0.2  # metres a second, and a `score.counterswing`, below which a look-alike is tried
TURNED_ERROR = np.array([1.0 if name.endswith(("toe", "head")) else 0.04 for name in JOINT_NAMES])  # metres


def disagreement(vote: Vote, state: State) -> Array:
    """Flags for the four limbs that disagree with a vote, and one for the trunk."""
    tolerances = np.clip(DISAGREEING * vote.deviations, LEAST_MISS, MOST_MISS / vote.in_view[:, None].clip(1e-3))
    wrong = (np.abs(vote.misses(state.posed)) > tolerances).any(1)
    return np.append((TELLING & wrong).any(1), np.count_nonzero(wrong & TRUNK) > 1)


def move_toward(vote: Vote, state: State) -> Belief:
    """The belief of `state` with all that disagrees with the vote set as voted."""
    posed, belief, wrong = state.posed, state.belief, disagreement(vote, state)
    limbs, whole = wrong[:-1], wrong[-1]
    moving, free = MOVING[limbs].any(0) | whole, COORDINATES[limbs].any(0) | whole
    points = np.where(moving[:, None], vote.beside(posed.joints, posed.body.height), posed.joints)
    pose = pose_through(points, posed.body, np.where(moving, vote.deviations.mean(1), KEPT_ERROR))
    if not whole:
        pose = belief.pose._replace(angles=np.where(free[6:], pose.angles, belief.pose.angles))
    return belief.released(free, pose)


def look_alike(state: State, viewpoint: Array | None) -> Belief | None:
    """Turned round, if `state` goes backwards; or with the legs exchanged, if they swing with their own arms.

    A lone camera at `viewpoint` cannot tell a body from its mirror image in depth.
    """
    posed, belief = state.posed, state.belief
    if belief.velocity[:2] @ belief.pose.rotation[:2, 0] < BACKWARDS:
        points = posed.joints[MIRROR_JOINTS]
        if viewpoint is not None:
            distances = np.linalg.norm(points - viewpoint, axis=1, keepdims=True)
            points = points + 2 * (distances[0] / distances - 1) * (points - viewpoint)
        return belief.released(np.ones(N_STATE, bool), pose_through(points, posed.body, TURNED_ERROR))
    if score.counterswing(posed) < SWINGING_ALONG:
        both = np.ix_(EXCHANGE, EXCHANGE)
        return Belief(belief.pose._replace(angles=belief.pose.angles[EXCHANGE[6:] - 6]), belief.velocity[EXCHANGE],
                      *(covariance[both] for covariance in belief[2:]))
    return None
