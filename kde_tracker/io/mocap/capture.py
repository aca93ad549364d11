"""A motion file's own skeleton in motion, and what the readers share."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError

MAX_FILE_BYTES = 512 << 20
MAX_JOINTS = 2000
MAX_POSED_JOINTS = 20_000_000  # frames times joints: 45 minutes of 60 joints at 120 fps

Line = tuple[int, str]  # a line's number, from 1, and its text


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


def damage(path: Path, line: int, what: str) -> InputError:
    return InputError(f"{path}, line {line}: {what}; mend that line or export the file again")


def read_lines(path: Path) -> list[Line]:
    """The lines that are neither blank nor comments, stripped."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB; split it into shorter takes")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), 1))
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_numbers(path: Path, lines: Sequence[Line], count: int) -> Array:
    """(len(lines), count) finite numbers; the first line that has anything else is reported."""
    def parse(texts: list[str]) -> Array | None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about empty lines, which the shape reveals
                table = np.loadtxt(texts, ndmin=2, comments=None)
        except ValueError:
            return None
        return table if table.shape == (len(texts), count) and (np.abs(table) < 1e12).all() else None

    table = parse([text for _, text in lines]) if count else np.zeros((len(lines), 0))
    if table is not None:
        return table
    number, text = next(line for line in lines if parse([line[1]]) is None)
    found = len(text.split())
    raise damage(path, number, f"expected {count} numbers but found {found}" if found != count else
                 f"expected finite numbers with decimal points in '{text[:60]}'")


def check_size(path: Path, frames: int, joints: int) -> None:
    if not frames:
        raise InputError(f"{path} holds no frames; export it again with its animation")
    if joints > MAX_JOINTS or frames * joints > MAX_POSED_JOINTS:
        raise InputError(f"{path} has {frames} frames of {joints} joints, but at most {MAX_JOINTS} joints and "
                         f"{MAX_POSED_JOINTS:,} frames times joints are read; split it into shorter takes")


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
