"""The people of a generated scene, and where their motions take them."""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Motion, Pose, Proportions, standing
from kde_tracker.body.skeleton import BONE_NAMES
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.motion.clips import sample_motion
from kde_tracker.synthetic.costume import Anatomy, Costume, Look
from kde_tracker.synthetic.mesh import Lighting, Mesh, Subdivision

ARM_BONES = np.array([name.endswith(("arm", "hand")) for name in BONE_NAMES])
HEADING_SECONDS = 0.5  # over which a walk's direction is averaged


def _yaws(angles: Array) -> Array:
    """Rotations about z, (n, 3, 3)."""
    return np.array([cv2.Rodrigues(np.array([0, 0, angle], float))[0] for angle in angles])


def placed(motion: Motion, at: Sequence[float] = (0, 0), yaw: float = 0.0) -> Motion:
    """The motion turned by `yaw` radians, with the middle of its path `at` (x, y) metres."""
    turn = _yaws(np.array([yaw]))[0]
    positions = motion.positions @ turn.T
    positions[:, :2] += np.asarray(at) - (positions[:, :2].min(0) + positions[:, :2].max(0)) / 2
    return Motion(positions, turn @ motion.rotations, motion.angles, motion.fps)


def steered(motion: Motion, path: Array) -> Motion:
    """A walk or run led along a smooth `path` of (n, 2) points in metres. It ends where the path does."""
    def smooth(values: Array) -> Array:
        return cv2.GaussianBlur(values, (1, 0), 0, sigmaY=HEADING_SECONDS * motion.fps)

    steps = smooth(np.gradient(motion.positions[:, :2], axis=0))
    covered = np.cumsum(np.linalg.norm(steps, axis=1))
    lengths = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))])
    kept = covered <= lengths[-1]
    x, y, dx, dy = (np.interp(covered[kept], lengths, part) for part in (*path.T, *np.gradient(path, axis=0).T))
    turns = _yaws(np.arctan2(dy, dx) - np.arctan2(steps[kept, 1], steps[kept, 0]))
    return Motion(np.column_stack([x, y, motion.positions[kept, 2]]), turns @ motion.rotations[kept],
                  motion.angles[kept], motion.fps)


@cache
def _subdivision() -> Subdivision:
    return Subdivision(surface_model().faces, len(surface_model().bones), 2)


def dress(body: Body, look: Look) -> Costume:
    model, upright = surface_model(), standing()
    anatomy = Anatomy(body.vertices(upright), ARM_BONES[model.bones[:, 0]], joint_centres(upright, body.proportions))
    return Costume(look, anatomy, model.faces, _subdivision())


class Shape(Protocol):
    """What a scene needs of a `Body`."""

    @property
    def proportions(self) -> Proportions: ...

    def vertices(self, pose: Pose) -> Array: ...


def leg_scale(body: Shape) -> float:
    """The height of the body's hips, as a multiple of a typical person's."""
    return float(1 - body.vertices(standing())[:, 2].min() / standing().position[2])


class Performer:
    """A dressed body that is in the scene during each of its `acts`: a start in seconds, and a motion.

    The motions are those of a typical person; the hips are raised or lowered to suit this body's legs.
    """

    def __init__(self, body: Shape, costume: Costume, acts: Sequence[tuple[float, Motion]]) -> None:
        self.body, self.acts, self._costume, self._leg_scale = body, acts, costume, leg_scale(body)

    def pose(self, time: float) -> Pose | None:
        """The pose at `time` seconds, or None between acts."""
        for start, motion in self.acts:
            frame = (time - start) * motion.fps
            if -0.5 < frame < len(motion) - 0.5:
                if abs(frame - round(frame)) < 1e-6:
                    pose = motion.pose(round(frame))
                else:
                    pose = sample_motion(np.arange(len(motion)), motion.positions, motion.rotations, motion.angles,
                                         np.array([frame]), motion.fps).pose(0)
                return pose._replace(position=pose.position * (1, 1, self._leg_scale))
        return None

    def joints(self, time: float) -> Array | None:
        pose = self.pose(time)
        return None if pose is None else joint_centres(pose, self.body.proportions)

    def mesh(self, time: float, lighting: Lighting) -> Mesh | None:
        pose = self.pose(time)
        return None if pose is None else self._costume.on(self.body.vertices(pose), lighting, time)
