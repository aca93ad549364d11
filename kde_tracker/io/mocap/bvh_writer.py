"""Writes our skeleton as BVH: centimetres, y up, facing z, and joints named as in a tracking result."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.pose import Motion, Proportions
from kde_tracker.errors import InputError
from kde_tracker.motion.clips import clip_frames

_FILE_AXES = [1, 2, 0]  # the file's x, y and z are our y, z and x
_TURNS = "Zrotation Yrotation Xrotation"
_STILL = 0.02  # centimetres; an offset that moves less counts as fixed


def _block(title: str, offset: Array, body: list[str]) -> list[str]:
    x, y, z = offset
    return [title, "{", *("\t" + line for line in (f"OFFSET {x:.4f} {y:.4f} {z:.4f}", *body)), "}"]


class _Sheet:
    """Writes the hierarchy, and collects each joint's channels in the same order."""

    def __init__(self, motion: Motion, proportions: Sequence[Proportions]) -> None:
        self.rotations = clip_frames(motion).rotations[..., _FILE_AXES, :][..., _FILE_AXES]
        self.positions = 100 * motion.positions[:, _FILE_AXES]
        self.bone_offsets = 100 * np.array([person.bone_offsets for person in proportions])[..., _FILE_AXES]
        self.joint_offsets = 100 * np.array([person.joint_offsets for person in proportions])[..., _FILE_AXES]
        self.columns: list[Array] = []

    def _channels(self, offsets: Array, degrees: Array, root: bool = False) -> str:
        if root or np.abs(offsets - offsets[-1]).max() > _STILL:
            self.columns += [offsets, degrees]
            return f"CHANNELS 6 Xposition Yposition Zposition {_TURNS}"
        self.columns.append(degrees)
        return f"CHANNELS 3 {_TURNS}"

    def _degrees(self, bone: int) -> Array:
        from scipy.spatial.transform import Rotation

        local = self.rotations[:, bone]
        if bone:
            local = self.rotations[:, skeleton.PARENTS[bone]].transpose(0, 2, 1) @ local
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # in gimbal lock the angles are not unique, but they are right
            return np.degrees(np.unwrap(Rotation.from_matrix(local).as_euler("ZYX"), axis=0))

    def lines(self, bone: int) -> list[str]:
        """The block of one bone and all below it. It takes the name of the joint centre at its origin, if any."""
        own = np.flatnonzero(bone == skeleton.JOINT_BONES).tolist()
        centre = next((joint for joint in own if np.abs(self.joint_offsets[:, joint]).max() <= _STILL), None)
        name = skeleton.BONE_NAMES[bone] + "_bone" * bool(own) if centre is None else skeleton.JOINT_NAMES[centre]
        body = [self._channels(self.bone_offsets[:, bone] if bone else self.positions, self._degrees(bone), not bone)]
        for child in np.flatnonzero(bone == skeleton.PARENTS).tolist():
            body += self.lines(child)
        for joint in own:
            if joint != centre:
                offsets = self.joint_offsets[:, joint]
                body += _block(f"JOINT {skeleton.JOINT_NAMES[joint]}", offsets[-1], [
                    self._channels(offsets, np.zeros_like(self.positions)), *_block("End Site", offsets[-1] / 2, [])])
        return _block(f"{'JOINT' if bone else 'ROOT'} {name}", self.bone_offsets[-1, bone] * bool(bone), body)


def write_bvh(path: str | Path, motion: Motion, proportions: Proportions | Sequence[Proportions] | None = None) -> None:
    """Write `motion` for a person of these proportions, by default a typical one.

    With proportions for each frame, the rest pose has the last, and joints whose offsets move get position channels.
    """
    each = proportions if isinstance(proportions, Sequence) else [proportions or Proportions()]
    if not len(motion) or len(each) not in (1, len(motion)):
        raise InputError(f"cannot write {len(motion)} poses with {len(each)} sets of proportions to {path}; give at "
                         "least one pose, and one set for all or one for each")
    sheet = _Sheet(motion, each)
    header = ["HIERARCHY", *sheet.lines(0), "MOTION", f"Frames: {len(motion)}", f"Frame Time: {1 / motion.fps:.8f}"]
    with replacing(path) as draft:
        np.savetxt(draft, np.hstack(sheet.columns), fmt="%.4f", header="\n".join(header), comments="")
