"""Any motion file as clips on our skeleton."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from kde_tracker.body.pose import Motion
from kde_tracker.errors import InputError
from kde_tracker.io.mocap.acclaim import read_acclaim
from kde_tracker.io.mocap.bvh import read_bvh
from kde_tracker.io.mocap.naming import match_joints

SUFFIXES = (".bvh", ".amc", ".csv")
FPS_LIMITS = (5.0, 2000.0)


def motion_files(given: Sequence[Path]) -> list[Path]:
    """The files `given`, and the motion files in and below the folders among them; each once."""
    from kde_tracker.io.results import is_result

    paths = []
    for path in given:
        if not path.exists():
            raise InputError(f"there is no motion file at {path}; check the path")
        paths += [path] if not path.is_dir() else [
            file for file in sorted(path.rglob("[!.]*")) if file.is_file() and file.suffix.lower() in SUFFIXES
            and (file.suffix.lower() != ".csv" or is_result(file))]
    if not paths:
        raise InputError("there is no motion among the inputs; give .bvh or .amc files or tracking results")
    return list({path.resolve(): path for path in paths}.values())


def _tracked(path: Path, up: str | None) -> list[Motion]:
    """A result's stretches, without the frames in which most joints were inferred: those came from a prior."""
    from kde_tracker.io.tracks import choose_tracks
    from kde_tracker.io.upright import rotation_for, turned

    motions, tracks = [], choose_tracks(path)
    rotation = rotation_for(path, tracks, up)
    for track in (turned(track, rotation) for track in tracks):
        seen = track.seen.mean(axis=1) >= 0.5
        rows = {field.name: getattr(track, field.name) for field in fields(track)}
        if seen.any():
            motions += replace(track, **{name: values[seen] if isinstance(values, np.ndarray) else values
                                         for name, values in rows.items()}).motions()
    if not motions:
        raise InputError(f"nobody in {path} is seen well enough to learn from; give another result")
    return motions


def read_motions(path: str | Path, *, fps: float | None = None, up: str | None = None, unit: str | None = None,
                 joint_map: Mapping[str, str] | None = None, skeleton: str | Path | None = None) -> list[Motion]:
    """The clips in a file: one for BVH or AMC, and one per person and unbroken stretch for a tracking result.

    fps: replaces the rate of a BVH file, or the 120 assumed for AMC.
    up, unit: keys of `retarget.UP_AXES` and `retarget.UNITS`; by default they are guessed, and the guess is logged.
    joint_map: from some of `naming.ROLES` to the file's joint names.
    skeleton: an AMC file's ASF, by default found beside it.
    """
    from kde_tracker.io.mocap.retarget import UNITS, UP_AXES, retarget

    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} is not a motion file; give a .bvh, an .amc with its .asf beside it, or a result .csv")
    if suffix == ".csv":
        return _tracked(path, up)
    for name, value, choices in (("up axis", up, UP_AXES), ("unit", unit, UNITS)):
        if value is not None and value not in choices:
            raise InputError(f"the {name} is '{value}'; choose one of {', '.join(choices)}")
    capture = read_bvh(path) if suffix == ".bvh" else read_acclaim(path, Path(skeleton) if skeleton else None)
    fps = capture.fps if fps is None else fps
    if not FPS_LIMITS[0] <= fps <= FPS_LIMITS[1]:
        raise InputError(f"{path} would play at {fps:.4g} fps; give its true rate, from {FPS_LIMITS[0]:g} to "
                         f"{FPS_LIMITS[1]:g}, with --fps")
    return [retarget(capture, match_joints(capture, joint_map or {}), fps, up, unit)]


def read_motion(path: str | Path, **options: Any) -> Motion:
    """The longest of `read_motions`, which explains the options."""
    return max(read_motions(path, **options), key=len)
