"""Reads BVH: any channels, in any order, on any joint."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.io.mocap.capture import Capture, assemble, chained_turns
from kde_tracker.io.mocap.text import Line, check_size, damage, read_lines, read_numbers


@dataclass
class _Joint:
    name: str
    parent: int
    offset: Array = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)  # such as "xposition" and "zrotation"


def _hierarchy(path: Path, lines: list[Line]) -> list[_Joint]:
    joints: list[_Joint] = []
    opened = [-1]
    statements = ((number, part.strip()) for number, line in lines
                  for part in re.split(r"([{}]|\s(?=OFFSET\s|CHANNELS\s|JOINT\s|End Site))", line) if part.strip())
    for number, statement in statements:
        keyword, *words = statement.split()
        keyword = keyword.upper()
        if keyword == "ROOT" and joints:
            raise InputError(f"{path}, line {number}: a second skeleton begins; export one person per file")
        if keyword == "ROOT" or (keyword in ("JOINT", "END") and opened[-1] >= 0):
            name = joints[opened[-1]].name + " end" if keyword == "END" else " ".join(words)
            joints.append(_Joint(name, opened[-1]))
        elif keyword == "{" and len(joints) - 1 > opened[-1]:
            opened.append(len(joints) - 1)
        elif keyword == "}" and opened[-1] >= 0:
            opened.pop()
        elif keyword == "OFFSET" and opened[-1] >= 0:
            joints[opened[-1]].offset = read_numbers(path, [(number, " ".join(words))], 3)[0]
        elif keyword == "CHANNELS" and opened[-1] >= 0:
            channels = joints[opened[-1]].channels = [word.lower() for word in words[1:]]
            if words[:1] != [str(len(channels))] or not all(re.fullmatch("[xyz](position|rotation|scale)", channel)
                                                            for channel in channels):
                raise damage(path, number, "expected a count and that many channels such as Xposition or Zrotation")
        elif keyword != "HIERARCHY":
            raise damage(path, number, f"'{statement[:40]}' does not belong here in a BVH hierarchy")
    if len(opened) > 1 or not joints:
        raise InputError(f"{path} has no complete ROOT block before MOTION; export it again")
    return joints


def _header_value(path: Path, line: Line, label: str) -> float:
    name, _, value = line[1].partition(":")
    if name.lower().split() != label.lower().split():
        raise damage(path, line[0], f"expected '{label}:'")
    return float(read_numbers(path, [(line[0], value)], 1)[0, 0])


def read_bvh(path: Path) -> Capture:
    lines = read_lines(path)
    start = next((index for index, (_, line) in enumerate(lines[:-2]) if line.upper() == "MOTION"), None)
    if start is None:
        raise InputError(f"{path} has no MOTION section; export it again as BVH with its animation")
    joints, rows = _hierarchy(path, lines[:start]), lines[start + 3:]
    declared = _header_value(path, lines[start + 1], "Frames")
    frame_time = _header_value(path, lines[start + 2], "Frame Time")
    check_size(path, len(rows), len(joints))
    table = read_numbers(path, rows, sum(len(joint.channels) for joint in joints))
    if abs(len(rows) - declared) > 1:  # exporters differ on whether the first frame counts
        raise damage(path, lines[start + 1][0], f"{declared:g} frames are declared but {len(rows)} follow")
    slides, turns = [], []
    for joint, values in zip(joints, np.split(table, np.cumsum([len(joint.channels) for joint in joints]), axis=1),
                             strict=False):
        slides.append(np.tile(joint.offset, (len(rows), 1)))
        for channel, column in zip(joint.channels, values.T, strict=True):
            if channel.endswith("position"):
                slides[-1][:, "xyz".index(channel[0])] = column
        if joint.parent >= 0 and np.median(np.linalg.norm(slides[-1], axis=1)) < np.linalg.norm(joint.offset) / 2:
            slides[-1] += joint.offset  # this exporter counts positions from the offset, not from the parent
        turning = [index for index, channel in enumerate(joint.channels) if channel.endswith("rotation")]
        turns.append(chained_turns([joint.channels[index][0] for index in turning], np.radians(values[:, turning])))
    return assemble(path, [joint.name for joint in joints], [joint.parent for joint in joints],
                    [joint.offset for joint in joints], slides, turns, 1 / frame_time if frame_time > 0 else 0.0)
