"""A motion file's own skeleton in motion."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kde_tracker.arrays import Array


@dataclass(frozen=True)
class Capture:
    """Joints in the file's own axes and unit. A parent comes before its children."""

    path: Path
    names: list[str]
    parents: list[int]  # -1 for the root
    rest: Array  # (joints, 3), positions with every rotation zero
    positions: Array  # (frames, joints, 3)
    rotations: Array  # (frames, joints, 3, 3), from the rest pose to the world
    fps: float

    def ancestors(self, joint: int) -> list[int]:
        """From the joint's parent up to the root."""
        chain = [self.parents[joint]]
        while chain[-1] >= 0:
            chain.append(self.parents[chain[-1]])
        return chain[:-1]


def chained_turns(axes: Sequence[str], radians: Array) -> Array:
    """The product, left to right, of turns about the axes "x", "y" or "z" by (frames, len(axes)) angles."""
    product = np.tile(np.eye(3), (len(radians), 1, 1))
    for axis, angle in zip(axes, radians.T[..., None], strict=True):
        first, second = ("yzx".index(axis) + 2) % 3, "yzx".index(axis)
        a, b, cosine, sine = product[..., first].copy(), product[..., second].copy(), np.cos(angle), np.sin(angle)
        product[..., first], product[..., second] = a * cosine + b * sine, b * cosine - a * sine
    return product


def assemble(path: Path, names: list[str], parents: list[int], offsets: Sequence[Array], slides: Sequence[Array],
             turns: Sequence[Array], fps: float) -> Capture:
    """Forward kinematics. Per joint, in its parent's frame: rest offset, (frames, 3) offsets, and rotations."""
    shape = (len(turns[0]), len(names), 3)
    rest, positions, rotations = np.array(offsets, float), np.empty(shape), np.empty((*shape, 3), np.float32)
    for joint, parent in enumerate(parents):
        if parent < 0:
            positions[:, joint], rotations[:, joint] = slides[joint], turns[joint]
        else:
            rest[joint] += rest[parent]
            positions[:, joint] = positions[:, parent] + (rotations[:, parent] @ slides[joint][..., None])[..., 0]
            rotations[:, joint] = rotations[:, parent] @ turns[joint]
    return Capture(path, names, parents, rest, positions, rotations, fps)
