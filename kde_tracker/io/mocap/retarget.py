"""Moves a capture onto our skeleton.

Limbs are posed from joint positions, so their directions and flexion are kept whatever the file's rest pose. Pelvis,
chest, head and hands follow their joints' rotations, counted from an upright reference pose.
"""

import logging
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.pose import Motion
from kde_tracker.errors import InputError
from kde_tracker.io.mocap.capture import Capture
from kde_tracker.motion.clips import BONE, SIDES, angles_of, clip_frames, joint_angles, soles

logger = logging.getLogger(__name__)

UP_AXES = {sign + name: way * axis for sign, way in (("", 1), ("-", -1))
           for name, axis in zip("xyz", np.eye(3), strict=True)}
UNITS = {"m": 1.0, "dm": 0.1, "cmu": 0.0254 / 0.45, "inch": 0.0254, "cm": 0.01, "mm": 0.001}  # metres
_LEG_LENGTH = -skeleton.TYPICAL_BONE_OFFSETS[[BONE["left_shin"], BONE["left_foot"]], 2].sum()
_STRAIGHT = np.radians(10)  # below this flexion, joint positions say little about a hinge's axis


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _dot(first: Array, second: Array) -> Array:
    return (first * second).sum(axis=-1, keepdims=True)


def _frame(left: Array, up: Array) -> Array:
    """Rotations whose z is along `up` and whose y is as near `left` as can be."""
    forward = _unit(np.cross(left, up))
    return np.stack([forward, np.cross(_unit(up), forward), _unit(up)], axis=-1)


def _swing(start: Array, end: Array) -> Array:
    """The least rotations that take the directions `start` to `end`."""
    axis = np.cross(start, end)
    angle = np.arctan2(np.linalg.norm(axis, axis=-1, keepdims=True), _dot(start, end))
    return Rotation.from_rotvec(_unit(axis) * angle).as_matrix()


def _within(frames: Array, vectors: Array) -> Array:
    return np.einsum("...ji,...j->...i", frames, vectors)


class _Upright(NamedTuple):
    """The reference pose."""

    positions: Array  # (joints, 3)
    rotations: Array  # (joints, 3, 3)
    body: Array  # (3, 3), our axes in the file's


class _Source:
    def __init__(self, capture: Capture, roles: dict[str, int]) -> None:
        self.capture, self.roles = capture, roles
        self.upright = self._find_upright()

    def between(self, start: str, end: str, positions: Array | None = None) -> Array:
        positions = self.capture.positions if positions is None else positions
        return positions[..., self.roles[end], :] - positions[..., self.roles[start], :]

    def both(self, start: str, end: str, positions: Array | None = None) -> Array:
        """The mean direction, over both sides, from one joint to another."""
        return _unit(sum(self.between(side + start, side + end, positions) for side in SIDES))  # type: ignore[arg-type]

    def fork(self, role: str) -> int:
        """The joint that carries both the left and the right one."""
        right = self.capture.ancestors(self.roles["right_" + role])
        return next((joint for joint in self.capture.ancestors(self.roles["left_" + role]) if joint in right), 0)

    def _straightness(self, positions: Array) -> Array:
        """1 for straight legs in line with the trunk and shoulders square to the hips; less otherwise."""
        trunk = self.both("hip", "shoulder", positions)
        hips, shoulders = (_unit(self.between("right_" + role, "left_" + role, positions))
                           for role in ("hip", "shoulder"))
        cosines = [_dot(trunk, self.both("knee", "hip", positions)), _dot(hips, shoulders),
                   _dot(trunk, self.both("ankle", "knee", positions))]
        return np.mean(cosines, axis=0)[..., 0]

    def _find_upright(self) -> _Upright:
        """The rest pose if that is a standing person, and otherwise the clip's straightest frame."""
        positions, rotations = self.capture.rest, np.tile(np.eye(3), (len(self.capture.names), 1, 1))
        if self._straightness(positions) < 0.95:
            frame = self._straightness(self.capture.positions).argmax()
            positions, rotations = self.capture.positions[frame], self.capture.rotations[frame]
        up = self.both("ankle", "shoulder", positions)
        up = next((axis for axis in UP_AXES.values() if axis @ up > 0.99), up)
        return _Upright(positions, rotations, _frame(self.between("right_hip", "left_hip", positions), up))

    def carried(self, joint: int) -> Array:
        """The rotations, (frames, 3, 3), of a frame fixed to the joint that is square to the upright body."""
        return self.capture.rotations[:, joint] @ self.upright.rotations[joint].T @ self.upright.body

    def guess_up(self) -> str:
        """The axis along which the person mostly stands; for one who mostly lies, that of the reference pose."""
        standing = self.both("ankle", "shoulder").mean(axis=0)
        along = standing if np.abs(standing).max() > 0.6 else self.upright.body[:, 2]
        return max(UP_AXES, key=lambda name: UP_AXES[name] @ along)

    def hinged(self, top: str, middle: str, end: str, parent: Array, bends: int) -> tuple[Array, Array]:
        """Rotations of a limb's two bones. `bends` is the sign of the hinge's axis along y."""
        upper, lower = _unit(self.between(top, middle)), _unit(self.between(middle, end))
        normal, carrier = bends * np.cross(upper, lower), self.capture.rotations[:, self.roles[top]]
        sine = np.linalg.norm(normal, axis=1, keepdims=True)
        untwisted = (_swing(-parent[..., 2], upper) @ parent)[..., 1]
        clear = _unit(normal) * np.maximum(sine - _STRAIGHT, 0) ** 2
        usual = carrier @ _unit(_within(carrier, clear + 1e-3 * untwisted).sum(axis=0))
        overstretched = (_dot(normal, usual) < 0) & (_dot(upper, lower) > np.cos(2 * _STRAIGHT))
        axis = _unit(usual + np.where(overstretched, -1, 1) * _unit(normal) * (sine / _STRAIGHT) ** 4)
        return _frame(axis, -upper), _frame(axis, -lower)

    def foot(self, side: str, shin: Array, up: Array) -> Array:
        """The foot's rotations. It counts as level at the slope that it has when the ankle is lowest."""
        if side + "toe" not in self.roles or not self.between(side + "ankle", side + "toe").any():
            return shin
        toe = _unit(self.between(side + "ankle", side + "toe"))
        height = self.capture.positions[:, self.roles[side + "ankle"]] @ up
        slope = np.median(np.arcsin((toe @ up).clip(-1, 1))[height <= np.quantile(height, 0.25)]).clip(-0.7, 0)
        along = _frame(shin[..., 1], toe)[..., [2, 1, 0]] * [1, 1, -1]
        return along @ Rotation.from_rotvec([0, slope, 0]).as_matrix()


def _bone_rotations(source: _Source, up: Array) -> dict[str, Array]:
    roles, upright = source.roles, source.upright
    pelvis, chest = source.carried(source.fork("hip")), source.carried(source.fork("shoulder"))
    bend = Rotation.from_matrix(pelvis.transpose(0, 2, 1) @ chest).as_rotvec()
    bones = {"pelvis": pelvis, "abdomen": pelvis @ Rotation.from_rotvec(0.55 * bend).as_matrix(), "chest": chest,
             "head": source.carried(roles["head"]) if "head" in roles else chest}
    for side in SIDES:
        shoulder, elbow, wrist = side + "shoulder", side + "elbow", side + "wrist"
        shrug = _within(chest, source.capture.positions[:, roles[shoulder]]
                        - source.capture.positions[:, source.fork("shoulder")])
        shrug -= _within(upright.body, upright.positions[roles[shoulder]] - upright.positions[source.fork("shoulder")])
        collar = _within(upright.body, source.between("right_shoulder", "left_shoulder", upright.positions))
        collar *= 0.43 if side == "left_" else -0.43  # a collar bone's share of the shoulders' width
        bones[side + "clavicle"] = chest @ _swing(np.tile(collar, (len(shrug), 1)), collar + shrug)
        bones[side + "upper_arm"], bones[side + "forearm"] = source.hinged(shoulder, elbow, wrist, chest, -1)
        forearm = _within(upright.body, source.between(elbow, wrist, upright.positions))
        bones[side + "hand"] = source.carried(roles[wrist]) @ _swing(np.array([0, 0, -1.0]), forearm)
        bones[side + "thigh"], bones[side + "shin"] = source.hinged(side + "hip", side + "knee", side + "ankle",
                                                                    pelvis, 1)
        bones[side + "foot"] = source.foot(side, bones[side + "shin"], up)
    return bones


def retarget(capture: Capture, roles: dict[str, int], fps: float, up: str | None, unit: str | None) -> Motion:
    """The capture on a typical person. With no `unit`, its travel is scaled by the ratio of the legs' lengths."""
    lengths = [np.median(np.linalg.norm(capture.positions[:, roles[side + start]]
                                        - capture.positions[:, roles[side + end]], axis=1)) for side in SIDES
               for start, end in (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"))]
    hips = capture.positions[:, [roles["left_hip"], roles["right_hip"]]]
    if min(*lengths, np.linalg.norm(hips[0, 0] - hips[0, 1])) <= 1e-3 * max(lengths):
        raise InputError(f"{capture.path}: two matched joints lie at the same point; check its offsets and the --map")
    source = _Source(capture, roles)
    scale = UNITS[unit] if unit else _LEG_LENGTH / (lengths[0] + lengths[1])
    upward = up or source.guess_up()
    guess = next((name for name, metres in UNITS.items() if 0.8 < metres / scale < 1.2), "unusual")
    logger.info("%s: %d frames at %.4g fps, %s up%s, unit %s", capture.path.name, len(hips), fps, upward,
                "" if up else " (guessed)", unit or f"{guess} (guessed: {scale:.3g} m on our skeleton)")
    bones = _bone_rotations(source, UP_AXES[upward])
    to_world = _frame(np.roll(np.abs(UP_AXES[upward]), -1), UP_AXES[upward]).T
    motion = Motion(scale * hips.mean(axis=1) @ to_world.T, to_world @ bones["pelvis"],
                    np.zeros((len(hips), skeleton.N_ANGLES)), fps)
    for bone in skeleton.BONES[1:]:
        own = angles_of(bone.name)
        motion.angles[:, own] = joint_angles(bone.name, bones[bone.parent].transpose(0, 2, 1) @ bones[bone.name])
        if bone.name.endswith("clavicle"):  # it has no twist, so the arm must start from where it really ends up
            first, second = (Rotation.from_rotvec(np.outer(motion.angles[:, index], skeleton.AXES[index]))
                             for index in range(own.start, own.stop))
            bones[bone.name] = bones["chest"] @ (first * second).as_matrix()
    motion.positions[:, 2] -= np.quantile(soles(clip_frames(motion))[..., 2].min(axis=(1, 2)), 0.2)
    return motion
