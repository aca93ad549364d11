"""TRC, the table of marker positions that OpenSim reads."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.io.tracks import Track

WORLD_TO_OPENSIM = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # x forward, y up, z right


def even_times(track: Track) -> tuple[Array, Array]:
    """The seconds of every frame of `Track.evenly`, and whether each lies in a gap."""
    in_gap = track.evenly(track.times)[2]
    return track.times[0] - track.time_origin + np.arange(len(in_gap)) / track.fps, in_gap


def write_trc(path: Path, track: Track, names: Sequence[str], points: Array) -> None:
    """`points` is (frames of `Track.evenly`, names, 3), metres, world frame. Frames in a gap have empty cells."""
    (times, in_gap), first = even_times(track), track.frames[0] + 1
    markers = (points @ WORLD_TO_OPENSIM.T).reshape(len(points), -1)
    rate, count = f"{track.fps:.6g}", len(markers)
    header: list[list[object]] = [
        ["PathFileType", 4, "(X/Y/Z)", re.sub(r"\s", "_", path.name)],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units", "OrigDataRate", "OrigDataStartFrame",
         "OrigNumFrames"],
        [rate, rate, count, len(names), "m", rate, first, count],
        ["Frame#", "Time", *(cell for name in names for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number}" for number in range(1, len(names) + 1) for axis in "XYZ")],
        []]
    cells = "\t%.5f" * markers.shape[1]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines("\t".join(map(str, line)) + "\n" for line in header)
        for i, row in enumerate(markers):
            # OpenSim drops a row's last cell if it is empty, so a gap has one more.
            values = "\t" * (len(row) + 1) if in_gap[i] else cells % tuple(row.tolist())
            file.write(f"{first + i}\t{times[i]:.6f}{values}\n")
