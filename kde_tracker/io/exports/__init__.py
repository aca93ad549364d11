"""A result in other tools' formats: for OpenSim, gait laboratories, Blender, spreadsheets and ROS 2."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from kde_tracker.body.pose import Motion, Proportions
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.errors import InputError
from kde_tracker.io.bags.joint_states import write_joint_states
from kde_tracker.io.exports.angles import write_angles
from kde_tracker.io.exports.bodies import body_of
from kde_tracker.io.exports.guards import refuse_results
from kde_tracker.io.exports.markers import MARKER_NAMES, marker_paths
from kde_tracker.io.exports.timeline import Timeline
from kde_tracker.io.exports.trc import write_trc
from kde_tracker.io.mocap import write_bvh
from kde_tracker.io.outputs import check_outputs
from kde_tracker.io.tracks import BRIDGED_GAP, Track, choose_tracks, paths_for
from kde_tracker.io.upright import rotation_for, turned
from kde_tracker.tracking.person import Person

log = logging.getLogger(__name__)

FORMATS = {".bvh": "bvh", ".trc": "trc", ".mot": "mot", ".c3d": "c3d", ".glb": "glb", ".csv": "angles", "": "bag"}
MASS_RANGE = (5.0, 400.0)  # kg
_SURFACE = "trc with --surface-markers"
# The formats to which each option applies.
_APPLIES = {"--fixed-lengths": ("bvh", "glb"), "--t-pose": ("bvh",), "--world-frame": ("bag",),
            "--surface-markers": (_SURFACE,), "--model": (_SURFACE,), "--mass": (_SURFACE,),
            "--body": ("mot", "c3d", "glb", _SURFACE)}


def export_result(result: str | Path, out: str | Path, *, kind: str | None = None, people: Sequence[int] = (),
                  fixed_lengths: bool = False, world_frame: str = "world", up: str | None = None,
                  calibration: str | Path | None = None, t_pose: bool = False, surface_markers: bool = False,
                  model: str | Path | None = None, mass: float | None = None, body: str | Path | None = None
                  ) -> list[Path]:
    """Convert the file `result` to `kind`, one of `FORMATS`, by default as `out` ends. Returns what was written.

    `people` are ids, by default all. Only a bag holds several, so otherwise each gets a file, as `walk_person1.bvh`.
    They stand upright in the format's own axes; `up` and `calibration` are as for `upright.rotation_for`. The other
    arguments are the options of `kde-tracker export`.
    """
    out = Path(out)
    kind = kind or FORMATS.get(out.suffix.lower())
    if kind is None or kind not in FORMATS.values():
        raise InputError(f"cannot tell the format of {out}; end its name in .bvh or .trc, .mot, .c3d, .glb or .csv, "
                         "or give a bag's folder a name with no ending")
    _check_options(_SURFACE if kind == "trc" and surface_markers else kind, out, {
        "--fixed-lengths": fixed_lengths, "--t-pose": t_pose, "--world-frame": world_frame != "world",
        "--surface-markers": surface_markers, "--model": model is not None, "--mass": mass is not None,
        "--body": body is not None})
    if mass is not None and not MASS_RANGE[0] <= mass <= MASS_RANGE[1]:
        raise InputError(f"the mass is {mass:g}; give one from {MASS_RANGE[0]:g} to {MASS_RANGE[1]:g} kg")
    tracks = choose_tracks(result, people)
    if len(tracks) > 1 and (body is not None or mass is not None):
        raise InputError(f"--body and --mass describe one person, and {result} has {len(tracks)}; choose with --person")
    rotation = rotation_for(result, choose_tracks(result) if people else tracks, up, calibration)
    tracks = [turned(track, rotation) for track in tracks]
    if kind != "angles" and not all(track.placed for track in tracks):
        log.warning("%s has no world positions, so the hips stay at the origin", result)
    if kind == "bag":
        write_joint_states(out, _by_frame(tracks), world_frame)
        return [out]
    written = paths = paths_for(tracks, out, result)
    if surface_markers:
        from kde_tracker.io.exports.opensim import companions

        written = [file for path in paths for file in (path, *companions(path, model is not None))]
    check_outputs(written, [result, *filter(None, [calibration, model, body])])
    refuse_results(written)
    for path, track in zip(paths, tracks, strict=True):
        if kind == "bvh":
            _write_animation(path, track, fixed_lengths, partial(write_bvh, humanoid=t_pose))
        elif kind == "glb":
            from kde_tracker.io.exports.gltf import write_glb

            _write_animation(path, track, fixed_lengths, partial(write_glb, body=body_of(track, body)))
        elif kind == "c3d":
            from kde_tracker.io.exports.c3d import write_c3d

            points = np.hstack([marker_paths(track, body_of(track, body)), track.evenly(track.joints)[0]])
            write_c3d(path, Timeline.of(track), MARKER_NAMES + JOINT_NAMES, points)
        elif kind == "mot":
            from kde_tracker.io.exports.opensim import write_mot

            write_mot(path, track, body_of(track, body))
        elif kind == "angles":
            write_angles(path, track)
        elif surface_markers:
            from kde_tracker.io.exports.opensim import write_marker_trial

            write_marker_trial(path, track, body_of(track, body), model, mass)
        else:
            write_trc(path, Timeline.of(track), JOINT_NAMES, track.evenly(track.joints)[0])
    return written


def _check_options(kind: str, out: Path, given: dict[str, bool]) -> None:
    for option, kinds in _APPLIES.items():
        if given[option] and kind not in kinds:
            raise InputError(f"{option} is for {' or '.join(kinds)}, and the format of {out} is {kind}; leave out "
                             f"{option}")


def _write_animation(path: Path, track: Track, fixed_lengths: bool,
                     write: Callable[[Path, Motion, list[Proportions]], None]) -> None:
    """`write` gets the track at an even rate and with no gaps, and its lengths in each frame or for all."""
    _, rows, in_gap = track.evenly(track.times)
    write(path, track.motion(), [track.proportions[row] for row in ([-1] if fixed_lengths else rows)])
    if track.frames[0]:
        log.info("%s starts at frame %d of the footage, the person's first", path, track.frames[0])
    if in_gap.any():
        log.warning("person %d was not tracked in %d frames of %s. An animation cannot leave them out, so gaps up to "
                    "%g s are interpolated and longer ones hold the last pose", track.id, in_gap.sum(), path,
                    BRIDGED_GAP)


def _by_frame(tracks: Sequence[Track]) -> list[list[Person]]:
    """The people of each frame that has any, the one who has been tracked longest first."""
    frames = defaultdict(list)
    for track in sorted(tracks, key=lambda track: track.frames[0]):
        for frame, person in zip(track.frames, track.people(), strict=True):
            frames[frame].append(person)
    return [frames[frame] for frame in sorted(frames)]
