"""A result in other tools' formats: BVH for Blender, TRC for OpenSim, and a ROS 2 bag of joint states."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS
from kde_tracker.errors import InputError
from kde_tracker.io.bags.joint_states import write_joint_states
from kde_tracker.io.tracks import BRIDGED_GAP, Track, choose_tracks, paths_for
from kde_tracker.io.upright import rotation_for, turned
from kde_tracker.tracking.person import Person

log = logging.getLogger(__name__)

FORMATS = {".bvh": "bvh", ".trc": "trc", "": "bag"}
WORLD_TO_OPENSIM = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # x forward, y up, z right


def export_result(result: str | Path, out: str | Path, *, kind: str | None = None, people: Sequence[int] = (),
                  fixed_lengths: bool = False, world_frame: str = "world", up: str | None = None,
                  calibration: str | Path | None = None) -> list[Path]:
    """Convert the file `result` to `kind` (bvh, trc or bag; by default as `out` ends), and return what was written.

    `people` are ids, by default all. BVH and TRC hold one person, so several get a file each, as `walk_person1.bvh`.
    They stand upright in the format's own axes; `up` and `calibration` are as for `upright.rotation_for`.
    """
    out = Path(out)
    kind = kind or FORMATS.get(out.suffix.lower())
    if kind not in FORMATS.values():
        raise InputError(f"cannot tell the format of {out}; end its name in .bvh or .trc, or give a bag's folder a "
                         "name with no ending")
    if fixed_lengths and kind != "bvh":
        raise InputError(f"fixed lengths are for BVH, and {out} is a {kind}; leave out --fixed-lengths")
    if world_frame != "world" and kind != "bag":
        raise InputError(f"only a bag names its world frame, and {out} is a {kind}; leave out --world-frame")
    tracks = choose_tracks(result, people)
    rotation = rotation_for(result, choose_tracks(result) if people else tracks, up, calibration)
    tracks = [turned(track, rotation) for track in tracks]
    if not all(track.placed for track in tracks):
        log.warning("%s has no world positions, so the hips stay at the origin", result)
    if kind == "bag":
        write_joint_states(out, _by_frame(tracks), world_frame)
        return [out]
    paths = paths_for(tracks, out, result)
    for path, track in zip(paths, tracks, strict=True):
        if kind == "bvh":
            _write_bvh(path, track, fixed_lengths)
        else:
            write_trc(path, track)
    return paths


def write_trc(path: Path, track: Track) -> None:
    """A marker per joint centre, in metres and OpenSim's axes, at an even rate. Frames in a gap have empty cells."""
    joints, _, in_gap = track.evenly(track.joints)
    markers = (joints @ WORLD_TO_OPENSIM.T).reshape(len(joints), -1)
    start, first = track.times[0] - track.time_origin, track.frames[0] + 1
    rate, count = f"{track.fps:.6g}", len(markers)
    header: list[list[object]] = [
        ["PathFileType", 4, "(X/Y/Z)", re.sub(r"\s", "_", path.name)],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units", "OrigDataRate", "OrigDataStartFrame",
         "OrigNumFrames"],
        [rate, rate, count, N_JOINTS, "m", rate, first, count],
        ["Frame#", "Time", *(cell for name in JOINT_NAMES for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number}" for number in range(1, N_JOINTS + 1) for axis in "XYZ")],
        []]
    cells = "\t%.5f" * markers.shape[1]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines("\t".join(map(str, line)) + "\n" for line in header)
        for i, row in enumerate(markers):
            # OpenSim drops a row's last cell if it is empty, so a gap has one more.
            values = "\t" * (len(row) + 1) if in_gap[i] else cells % tuple(row.tolist())
            file.write(f"{first + i}\t{start + i / track.fps:.6f}{values}\n")


def _write_bvh(path: Path, track: Track, fixed_lengths: bool) -> None:
    from kde_tracker.io.mocap import write_bvh

    _, rows, in_gap = track.evenly(track.times)
    lengths = track.proportions
    write_bvh(path, track.motion(), lengths[-1] if fixed_lengths else [lengths[row] for row in rows])
    if track.frames[0]:
        log.info("%s starts at frame %d of the footage, the person's first", path, track.frames[0])
    if in_gap.any():
        log.warning("person %d was not tracked in %d frames of %s. BVH cannot leave them out, so gaps up to %g s are "
                    "interpolated and longer ones hold the last pose", track.id, in_gap.sum(), path, BRIDGED_GAP)


def _by_frame(tracks: Sequence[Track]) -> list[list[Person]]:
    """The people of each frame that has any, the one who has been tracked longest first."""
    frames = defaultdict(list)
    for track in sorted(tracks, key=lambda track: track.frames[0]):
        for frame, person in zip(track.frames, track.people(), strict=True):
            frames[frame].append(person)
    return [frames[frame] for frame in sorted(frames)]
