"""C3D, the binary marker format of gait laboratories: millimetres, z up."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import c3d
import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.io.exports.timeline import Timeline

LAST_FRAME = 65535  # that the header can count; readers disagree about longer files


def write_c3d(path: Path, timeline: Timeline, names: Sequence[str], points: Array) -> None:
    """`points` is (frames, names, 3), metres, world frame. In a gap they are marked as invalid."""
    if len(points) >= LAST_FRAME:
        raise InputError(f"{path} would have {len(points)} frames, and a C3D file holds under {LAST_FRAME}; "
                         "export a TRC file, or track the recording in parts with --start and --end")
    rows = np.zeros((*points.shape[:2], 5), np.float32)  # the place, a residual, and which cameras saw it
    rows[..., :3] = 1000 * points
    rows[timeline.in_gap, :, 3] = -1
    writer = c3d.Writer(point_rate=timeline.fps, point_units="mm")
    writer.set_point_labels(names)
    writer.set_screen_axis("+X", "+Z")
    writer.set_start_frame(int(timeline.numbers[0]) if timeline.numbers[-1] < LAST_FRAME else 1)
    frames = np.empty((len(rows), 2), object)
    for frame, row in zip(frames, rows, strict=True):
        frame[0], frame[1] = row, np.empty((0, 0))
    writer.add_frames(frames)
    with replacing(path) as draft, draft.open("wb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*analog", UserWarning)  # there are no analog channels
        writer.write(file)
