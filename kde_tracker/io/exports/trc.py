"""TRC, the table of marker positions that OpenSim reads."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.io.exports.timeline import Timeline

WORLD_TO_OPENSIM = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # x forward, y up, z right


def write_trc(path: Path, timeline: Timeline, names: Sequence[str], points: Array) -> None:
    """`points` is (frames, names, 3), metres, world frame. Frames in a gap have empty cells."""
    fps, numbers, times, in_gap = timeline
    markers = (points @ WORLD_TO_OPENSIM.T).reshape(len(points), -1)
    rate, count = f"{fps:.6g}", len(markers)
    header: list[list[object]] = [
        ["PathFileType", 4, "(X/Y/Z)", re.sub(r"\s", "_", path.name)],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units", "OrigDataRate", "OrigDataStartFrame",
         "OrigNumFrames"],
        [rate, rate, count, len(names), "m", rate, numbers[0], count],
        ["Frame#", "Time", *(cell for name in names for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number}" for number in range(1, len(names) + 1) for axis in "XYZ")],
        []]
    cells = "\t%.5f" * markers.shape[1]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines("\t".join(map(str, line)) + "\n" for line in header)
        for i, row in enumerate(markers):
            # OpenSim drops a row's last cell if it is empty, so a gap has one more.
            values = "\t" * (len(row) + 1) if in_gap[i] else cells % tuple(row.tolist())
            file.write(f"{numbers[i]}\t{times[i]:.6f}{values}\n")
