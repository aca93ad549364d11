"""Writes our skeleton as BVH: centimetres, y up, facing z."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.body.pose import Motion, Proportions
from kde_tracker.errors import InputError
from kde_tracker.io.mocap.armature import Node, armature

_TURNS = "Zrotation Yrotation Xrotation"


def write_bvh(path: str | Path, motion: Motion, proportions: Proportions | Sequence[Proportions] | None = None,
              humanoid: bool = False) -> None:
    """Write `motion` for a person of these proportions, by default a typical one.

    With proportions for each frame, the rest pose has the last, and joints whose offsets move get position channels.
    Joints are named as in a tracking result, unless it is a `humanoid` (see `armature`).
    """
    each = proportions if isinstance(proportions, Sequence) else [proportions or Proportions()]
    if not len(motion) or len(each) not in (1, len(motion)):
        raise InputError(f"cannot write {len(motion)} poses with {len(each)} sets of proportions to {path}; give at "
                         "least one pose, and one set for all or one for each")
    nodes = armature(motion, each, humanoid)
    header = ["HIERARCHY", *_hierarchy(nodes, 0), "MOTION", f"Frames: {len(motion)}",
              f"Frame Time: {1 / motion.fps:.8f}"]
    with replacing(path) as draft:
        np.savetxt(draft, np.hstack([_channels(node) for node in nodes]), fmt="%.4f", header="\n".join(header),
                   comments="")


def _hierarchy(nodes: Sequence[Node], index: int) -> list[str]:
    """The block of one node and all below it."""
    node = nodes[index]
    channels = f"CHANNELS 6 Xposition Yposition Zposition {_TURNS}" if node.slides else f"CHANNELS 3 {_TURNS}"
    below = [line for child, other in enumerate(nodes) if other.parent == index for line in _hierarchy(nodes, child)]
    return _block(f"{'JOINT' if index else 'ROOT'} {node.name}", node.offsets[-1] if index else np.zeros(3),
                  [channels, *(below or _block("End Site", node.offsets[-1] / 2, []))])


def _block(title: str, offset: Array, body: list[str]) -> list[str]:
    x, y, z = 100 * offset
    return [title, "{", *("\t" + line for line in (f"OFFSET {x:.4f} {y:.4f} {z:.4f}", *body)), "}"]


def _channels(node: Node) -> Array:
    from scipy.spatial.transform import Rotation

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # in gimbal lock the angles are not unique, but they are right
        degrees = np.degrees(np.unwrap(Rotation.from_matrix(node.rotations).as_euler("ZYX"), axis=0))
    return np.hstack([100 * node.offsets, degrees]) if node.slides else degrees
