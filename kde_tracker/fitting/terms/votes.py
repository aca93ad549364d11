"""The votes' term: each joint is pulled to its voted line of sight, and to its voted depth beyond the chest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pulls import PULL_COLUMNS, add_pulls, set_pull
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS, TYPICAL_HEIGHT
from kde_tracker.body.surface import surface_model
from kde_tracker.compiled import kernel
from kde_tracker.fitting.optimiser import Posed, System
from kde_tracker.geometry.camera import Camera
from kde_tracker.voting.hypothesis import Hypothesis

CHEST = JOINT_NAMES.index("chest")
MISMATCH = np.array([0.015, 0.06])  # metres across and along: between the voter's joints and the body's, in real people
DISTANCE_ERROR = 0.12  # of a voted distance, as a share of it
UNSEEN = 0.08  # the weight of a vote for a joint that is out of view
TAILS = 5.0  # degrees of freedom of each joint's Student distribution
CORRELATION = 0.4  # the share of a joint's log likelihood that counts, since neighbouring joints err together


class Vote(NamedTuple):
    """A `Hypothesis` in the world frame."""

    origin: Array  # (3,), the camera's centre
    points: Array  # (N_JOINTS, 3), for a person of typical height
    deviations: Array  # (N_JOINTS, 2), metres across and along the line of sight
    in_view: Array  # (N_JOINTS,)
    weight: float

    @classmethod
    def of(cls, hypothesis: Hypothesis, camera: Camera) -> "Vote":
        rays = camera.rays(hypothesis.pixels) @ camera.rotation
        rays *= (np.linalg.norm(hypothesis.points, axis=1) / np.linalg.norm(rays, axis=1))[:, None]
        weights = UNSEEN + hypothesis.in_view.clip(0, 1 - UNSEEN)
        deviations = np.hypot(hypothesis.deviations, MISMATCH) / np.sqrt(weights)[:, None]
        return cls(camera.centre, camera.centre + rays, deviations, hypothesis.in_view, hypothesis.weight)

    def beside(self, joints: Array, height: float) -> Array:
        """The voted joints of somebody so tall, with the chest as far away as that of `joints`."""
        rays = self.points - self.origin
        distances = np.linalg.norm(rays, axis=1, keepdims=True)
        depths = (distances - distances[CHEST]) * height / TYPICAL_HEIGHT
        return self.origin + rays / distances * np.maximum(math.dist(joints[CHEST], self.origin) + depths, 0.1)

    def misses(self, posed: Posed) -> Array:
        """Metres, (N_JOINTS, 2), by which each joint misses this vote across and along the line of sight."""
        return split_misses(self.beside(posed.joints, posed.body.height), posed.joints, self.origin)

    def log_likelihood(self, posed: Posed) -> float:
        across, along = ((self.misses(posed) / self.deviations) ** 2).T
        costs = (TAILS + 2) * np.log1p(across / TAILS) + (TAILS + 1) * np.log1p(along / TAILS)
        return math.log(max(self.weight, 1e-3)) - CORRELATION * float(costs.sum()) / 2


def likeliest(rivals: Sequence[Vote], posed: Posed) -> tuple[Vote, float]:
    """The rival that best explains a pose, and the log likelihood of their mixture."""
    logs = [vote.log_likelihood(posed) for vote in rivals]
    return rivals[int(np.argmax(logs))], float(np.logaddexp.reduce(logs))


class VotesTerm(NamedTuple):
    """One view's vote, carried forward to the time of the fit."""

    origin: Array  # (3,), the camera's centre
    points: Array  # (N_JOINTS, 3)
    deviations: Array  # (N_JOINTS, 2)
    distance: float  # metres to the chest, for a person of typical height
    share: float  # of the vote that counts in this frame

    @classmethod
    def of(cls, vote: Vote, posed: Posed) -> "VotesTerm":
        """For a pose in the vote's own image."""
        return cls(vote.origin, vote.beside(posed.joints, posed.body.height), vote.deviations,
                   math.dist(vote.points[CHEST], vote.origin), 1.0)

    def add(self, system: System, posed: Posed) -> None:
        body = posed.body
        pulls = _vote_pulls(posed.joints, self.points, self.deviations, self.origin,
                            self.distance * body.height / TYPICAL_HEIGHT, self.share)
        add_pulls(system.hessian, system.gradient, pulls, posed.frames, body.joint_skin, surface_model().joint_basis)


@kernel
def split_misses(points: Array, joints: Array, origin: Array) -> Array:
    """How far, (n, 2), each joint is from its point across the line of sight, and along it relative to the chest."""
    misses = np.empty((len(points), 2))
    for joint in range(len(points)):
        square = along = distance2 = 0.0
        for i in range(3):
            gap, ray = points[joint, i] - joints[joint, i], points[joint, i] - origin[i]
            square, along, distance2 = square + gap * gap, along + gap * ray, distance2 + ray * ray
        misses[joint, 0] = math.sqrt(max(square - along * along / distance2, 0.0))
        misses[joint, 1] = along / math.sqrt(distance2)
    at_chest = misses[CHEST, 1]
    for joint in range(len(points)):
        misses[joint, 1] -= at_chest
    return misses


@kernel
def _vote_pulls(joints: Array, points: Array, deviations: Array, origin: Array, distance: float, share: float) -> Array:
    """Pulls on the `Body.joint_skin`: two across each line of sight, and one along it."""
    pulls, misses = np.empty((3 * N_JOINTS, PULL_COLUMNS)), split_misses(points, joints, origin)
    for joint in range(N_JOINTS):
        x, y, z = points[joint, 0] - origin[0], points[joint, 1] - origin[1], points[joint, 2] - origin[2]
        length = math.sqrt(x * x + y * y + z * z)
        x, y, z = x / length, y / length, z / length
        level = math.sqrt(x * x + y * y) + 1e-9
        across, along = deviations[joint, 0], deviations[joint, 1]
        weight = share * (TAILS + 2) / (TAILS * across**2 + misses[joint, 0] ** 2)
        for row, way in enumerate(((-y / level, x / level, 0.0), (-x * z / level, -y * z / level, level))):
            gap = (way[0] * (points[joint, 0] - joints[joint, 0]) + way[1] * (points[joint, 1] - joints[joint, 1])
                   + way[2] * (points[joint, 2] - joints[joint, 2]))
            set_pull(pulls, 3 * joint + row, joint, way, gap, weight)
        if joint == CHEST:
            now = (x * (joints[joint, 0] - origin[0]) + y * (joints[joint, 1] - origin[1])
                   + z * (joints[joint, 2] - origin[2]))
            set_pull(pulls, 3 * joint + 2, joint, (x, y, z), distance - now, share / (DISTANCE_ERROR * distance) ** 2)
        else:
            set_pull(pulls, 3 * joint + 2, N_JOINTS + joint, (x, y, z), misses[joint, 1],
                     share * (TAILS + 1) / (TAILS * along**2 + misses[joint, 1] ** 2))
    return pulls
