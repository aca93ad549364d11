"""What a hypothesis claims of itself: which joints an image has lately placed, and how sure each coordinate is."""

from collections.abc import Sequence

import numpy as np

from kde_tracker.appearance.parts import JOINT_SEGMENTS
from kde_tracker.arrays import Array
from kde_tracker.body.posture import REST_PRECISION
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS, N_STATE, STATE_NAMES
from kde_tracker.fitting.algebra import inverse
from kde_tracker.fitting.optimiser import Posed, System
from kde_tracker.fitting.terms.depth import DepthTerm
from kde_tracker.fitting.terms.votes import Vote, split_misses
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import sees
from kde_tracker.tracking.track import TrackHypothesis

PLACED = 0.11  # metres: a vote places a joint that is within this of it, its deviation included
UNPLACED, UNPLACED_JOINTS = 0.12, 2  # metres likewise; and so many joints beyond it make a pose wholly doubtful
TELLING = np.array([not name.endswith(("hand", "toe", "head")) for name in JOINT_NAMES])
DISPUTED = 2.5  # deviations by which a vote must miss a joint to overrule the silhouette
# No term measures these. They are reported at rest, with their spread over people (radians).
UNMEASURED = np.array([name.endswith(("forearm_pronation", "wrist_flexion")) for name in STATE_NAMES])
UNMEASURED_SPREAD = np.radians([45.0 if "pronation" in name else 25.0 for name in STATE_NAMES])
# The filter takes each frame's errors for independent, which they are not, and the mesh for exact. So a deviation is
# what the images of one frame leave open, with a floor for the mismatch of body and mesh (metres or radians).
MISMATCH = np.array([0.006 if name[-2:] in ("_x", "_y", "_z") else np.radians(1.0) for name in STATE_NAMES])
# One camera errs in depth in ways that last, above all for the arms.
LONE_MISMATCH = np.array([6.0 if "elbow" in name else 2.5 for name in STATE_NAMES])
FRAMES = 1.5  # whose evidence is as good as that of all
ANY_POSE = np.diag(np.r_[np.full(6, 1.0), np.zeros(N_STATE - 6)]) + np.pad(REST_PRECISION, (6, 0))


def seen_joints(track: TrackHypothesis, cameras: Sequence[Camera]) -> Array:
    """Flags, (N_JOINTS,): placed by a vote, or by a silhouette that no vote disputes; in a rig, in two views."""
    views = np.zeros(N_JOINTS)
    if track.hidden:
        return views > 0
    joints, votes = track.now.posed.joints, track.vote_terms
    for sight, segments in zip(track.silhouette.sights, track.agreement.seen_segments, strict=True):
        placed = segments[JOINT_SEGMENTS] & (track.identity.in_view[sight.view] > 0.5)
        if vote := votes.get(sight.view):
            miss, deviation = split_misses(vote.points, joints, vote.origin)[:, 0], vote.deviations[:, 0]
            placed = (placed & (miss < np.minimum(DISPUTED * deviation, PLACED))) | (np.hypot(miss, deviation) < PLACED)
        views += (placed & sees(cameras[sight.view], joints)) * (2 if sight.evidence.depth.size else 1)
    return views >= min(len(track.silhouette.sights), 2)


def doubt(vote: Vote, posed: Posed) -> float:
    """From 0 to 1: how many of the joints in view a look fails to place where the pose has them."""
    unplaced = np.hypot(vote.misses(posed)[:, 0], vote.deviations[:, 0]) > UNPLACED
    return min(float(np.count_nonzero(unplaced & (vote.in_view > 0.8) & TELLING)) / UNPLACED_JOINTS, 1.0)


def covariance(track: TrackHypothesis) -> Array:
    """Of a step from the pose, (N_STATE, N_STATE), given only the latest frame's images."""
    system = System.empty()
    if not track.hidden:
        track.silhouette.add_pulls(system, track.now.posed)
        DepthTerm(track.silhouette).add(system, track.now.posed)
        for vote in track.vote_terms.values():
            vote._replace(share=1 / FRAMES).add(system, track.now.posed)
    return inverse(FRAMES * system.hessian + ANY_POSE)


def variances(track: TrackHypothesis, measured: Array) -> Array:
    """Of each coordinate of a step from the pose, (N_STATE,). `measured` is the track's `covariance`."""
    lone = len(track.silhouette.sights) < 2 and not DepthTerm(track.silhouette)
    floor = (MISMATCH * track.identity.roughness * (LONE_MISMATCH if lone else 1)) ** 2
    return np.where(UNMEASURED, UNMEASURED_SPREAD**2,
                    np.maximum(track.now.belief.pose_covariance.diagonal(), measured.diagonal()) + floor)
