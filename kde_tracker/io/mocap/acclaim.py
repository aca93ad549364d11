"""Reads Acclaim's pair of files: an ASF skeleton and an AMC trial."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.io.mocap.capture import Capture, assemble, chained_turns
from kde_tracker.io.mocap.text import Line, check_size, damage, read_lines, read_numbers

USUAL_FPS = 120.0  # AMC declares no rate; this is that of most CMU trials
_FREEDOMS = {"tx", "ty", "tz", "rx", "ry", "rz", "l"}


@dataclass
class _Bone:
    direction: Array = field(default_factory=lambda: np.zeros(3))
    length: float = 0.0
    axis: Array = field(default_factory=lambda: np.eye(3))  # its own axes in the rest pose's world
    freedoms: list[str] = field(default_factory=list)
    children: list[str] = field(default_factory=list)


def find_skeleton(trial: Path, given: Sequence[Path] = ()) -> Path:
    """Of the ASF files `given`, or else beside the trial: that of its name or subject (07 for 07_01), or the one."""
    beside = {path.stem.lower(): path for path in given or trial.parent.iterdir() if path.suffix.lower() == ".asf"}
    stem = trial.stem.lower()
    subject = stem.split("_")[0]
    if stem in beside or subject in beside:
        return beside.get(stem) or beside[subject]
    if len(beside) == 1 and not (subject.isdigit() and min(beside).isdigit()):  # not another numbered subject's
        return beside[min(beside)]
    raise InputError(f"{trial} needs its skeleton; put {subject}.asf beside it or name the file with --skeleton")


def _read_skeleton(path: Path) -> tuple[dict[str, _Bone], float]:
    """The bones by name, and radians per unit of angle."""
    bones, bone = {"root": _Bone()}, _Bone()
    section, to_radians = "", np.pi / 180
    for number, line in read_lines(path):
        keyword, *words = line.lower().split()
        if keyword.startswith(":"):
            section, bone = keyword, bones["root"]
        elif section == ":units" and keyword == "angle":
            to_radians = 1.0 if words == ["rad"] else np.pi / 180
        elif (section, keyword) in ((":root", "order"), (":bonedata", "dof")):
            if not _FREEDOMS.issuperset(words):
                raise damage(path, number, "expected freedoms such as tx or rz")
            bone.freedoms = words
        elif section == ":bonedata":
            if keyword == "begin":
                bone = _Bone()
            elif keyword == "name":
                bones[" ".join(words)] = bone
            elif keyword == "direction":
                bone.direction = read_numbers(path, [(number, " ".join(words))], 3)[0]
            elif keyword == "length":
                bone.length = read_numbers(path, [(number, " ".join(words))], 1)[0, 0]
            elif keyword == "axis":
                angles, order = read_numbers(path, [(number, " ".join(words[:3]))], 3), "".join(words[3:]) or "xyz"
                if sorted(order) != list("xyz"):
                    raise damage(path, number, "expected three angles and an order such as XYZ")
                bone.axis = chained_turns(order[::-1], to_radians * angles[:, ::-1])[0]
        elif section == ":hierarchy" and keyword not in ("begin", "end"):
            if unknown := [name for name in (keyword, *words) if name not in bones]:
                raise damage(path, number, f"there is no bone '{unknown[0]}' in :bonedata")
            bones[keyword].children += words
    if not bones["root"].children:
        raise InputError(f"{path} has no :hierarchy below its root; give a complete ASF skeleton")
    return bones, to_radians


def _read_trial(path: Path, bones: dict[str, _Bone], to_radians: float) -> tuple[dict[str, Array], float]:
    """Each bone's values, (frames, its freedoms), and radians per unit of angle."""
    rows: dict[str, list[Line]] = {name: [] for name in bones}
    starts: list[int] = []
    for number, line in read_lines(path):
        name, *values = line.lower().split(None, 1)
        if name.startswith(":"):
            to_radians = {":degrees": np.pi / 180, ":radians": 1.0}.get(name, to_radians)
        elif name.isdigit() and not values:
            starts.append(number)
        elif name not in rows or not starts:
            raise damage(path, number, f"'{name[:40]}' is neither a frame number nor a bone of the skeleton in a frame")
        elif len(rows[name]) != len(starts) - 1:
            raise damage(path, number, f"'{name}' is repeated here, or missing from the frame before")
        else:
            rows[name].append((number, "".join(values)))
    check_size(path, len(starts), len(bones))
    if short := [name for name, lines in rows.items() if len(lines) < len(starts) and (lines or name == "root")]:
        raise damage(path, starts[len(rows[short[0]])], f"this frame lacks '{short[0]}'")
    return {name: read_numbers(path, lines, len(bones[name].freedoms)) if lines else
            np.zeros((len(starts), len(bones[name].freedoms))) for name, lines in rows.items()}, to_radians


def read_acclaim(trial: Path, skeleton: Path | None = None) -> Capture:
    """Each bone becomes a joint of its name, at the bone's near end."""
    if not trial.is_file():
        raise InputError(f"there is no motion file at {trial}; check the path")
    skeleton = skeleton or find_skeleton(trial)
    bones, to_radians = _read_skeleton(skeleton)
    values, to_radians = _read_trial(trial, bones, to_radians)
    frames = len(values["root"])
    names, parents, offsets, slides, turns = ["root"], [-1], [np.zeros(3)], [], []
    for joint, name in enumerate(names):  # the list grows as children are found
        slides.append(np.tile(offsets[joint], (frames, 1)))
        bone, columns = bones.get(name, _Bone()), values.get(name, np.zeros((frames, 0)))
        for freedom, column in zip(bone.freedoms, columns.T, strict=True):
            if freedom[0] == "t":
                slides[-1][:, "xyz".index(freedom[1])] += column
        turning = [index for index, freedom in enumerate(bone.freedoms) if freedom[0] == "r"][::-1]
        own = chained_turns([bone.freedoms[index][1] for index in turning], to_radians * columns[:, turning])
        turns.append(bone.axis @ own @ bone.axis.T)
        for child in bone.children or [name + " end"] * (name in bones):
            if child in names:
                raise InputError(f"{skeleton} gives '{child}' two places in its :hierarchy; mend it")
            names.append(child)
            parents.append(joint)
            offsets.append(bone.length * bone.direction)
    return assemble(trial, names, parents, offsets, slides, turns, USUAL_FPS)
