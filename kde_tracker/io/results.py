"""The result file: a CSV table with a row per frame and person. `io.tracks` reads it back."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic
from types import TracebackType

import numpy as np

from kde_tracker.body.skeleton import BONE_NAMES, JOINT_BONES, JOINT_NAMES, N_STATE, STATE_NAMES, TYPICAL_JOINT_OFFSETS
from kde_tracker.tracking.person import Person

# Most bones start at a named joint. The offsets of the rest are stored, so that a row holds the whole skeleton.
JOINT_AT_BONE = {int(bone): joint for joint, bone in enumerate(JOINT_BONES) if not TYPICAL_JOINT_OFFSETS[joint].any()}
INNER_BONES = [bone for bone in range(len(BONE_NAMES)) if bone not in JOINT_AT_BONE]

JOINT_COLUMNS = [f"{joint}_{axis}" for joint in JOINT_NAMES for axis in "xyz"]
STATE_COLUMNS = [*STATE_NAMES[:3], *(f"{name}_deg" for name in STATE_NAMES[3:])]
DEVIATION_COLUMNS = [*(f"{name}_sd" for name in STATE_NAMES[:3]), *(f"{name}_sd_deg" for name in STATE_NAMES[3:])]
SEEN_COLUMNS = [f"{joint}_seen" for joint in JOINT_NAMES]
OFFSET_COLUMNS = [f"{BONE_NAMES[bone]}_offset_{axis}" for bone in INNER_BONES for axis in "xyz"]
COLUMNS = ["frame", "time", "person", *JOINT_COLUMNS, *STATE_COLUMNS, *DEVIATION_COLUMNS, *SEEN_COLUMNS,
           *OFFSET_COLUMNS, "settled"]
PIXEL_COLUMNS = [f"{joint}_{axis}" for joint in JOINT_NAMES for axis in "uv"]  # filled if there is one camera
FILE_UNITS = np.where(np.arange(N_STATE) < 3, 1, 180 / np.pi)  # metres stay, radians become degrees

FLUSH_SECONDS = 0.5
_NO_PIXELS = np.full((len(JOINT_NAMES), 2), np.nan)
_HEADER = ",".join([*COLUMNS, *PIXEL_COLUMNS, "doubt"]) + "\n"
_ROW = ",".join(["%d,%.6f,%d", *["%.4f"] * (len(JOINT_COLUMNS) + 3), *["%.3f"] * (N_STATE - 3), *["%.4f"] * 3,
                 *["%.2f"] * (N_STATE - 3), *["%d"] * len(SEEN_COLUMNS), *["%.4f"] * len(OFFSET_COLUMNS), "%d",
                 *["%.1f"] * len(PIXEL_COLUMNS), "%.2f"]) + "\n"


class ResultWriter:
    """Writes straight to `path`, which always ends with a whole row, even on a full disk. A context manager."""

    def __init__(self, path: str | Path, mirrored_width: int = 0) -> None:
        """`mirrored_width` is that of a lone camera's images if they were flipped back, since pixels are as shown."""
        self._mirrored_width = mirrored_width
        self._file = open(path, "wb", buffering=0)  # noqa: SIM115
        self._pending = [_HEADER]
        self._size, self._flushed = 0, monotonic()
        try:
            self.flush()
        except OSError:
            self._file.close()
            raise

    def write(self, frame: int, people: Sequence[Person]) -> None:
        """Add the people of frame number `frame`."""
        self._pending += [_row(frame, person, self._mirrored_width) for person in people]
        if len(self._pending) >= 64 or monotonic() - self._flushed > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        data, self._pending, written = "".join(self._pending).encode(), [], 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            written = data.rfind(b"\n", 0, written) + 1
            with suppress(OSError):
                self._file.truncate(self._size + written)
                self._file.seek(self._size + written)
            raise OSError(error.errno, error.strerror, self._file.name) from None
        finally:
            self._size, self._flushed = self._size + written, monotonic()

    def close(self) -> None:
        with self._file:
            self.flush()

    def __enter__(self) -> "ResultWriter":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()


def has_rows(path: Path) -> bool:
    """Whether a `ResultWriter` got further than the header."""
    return path.stat().st_size > len(_HEADER)


def is_result(path: str | Path) -> bool:
    """Whether the file has a result's header near its top."""
    with open(path, "rb") as file:
        top = file.read(1 << 16).lower()
    return all(column.encode() in top for column in ("person", JOINT_COLUMNS[0], STATE_COLUMNS[-1]))


def _row(frame: int, person: Person, mirrored_width: int) -> str:
    state, deviation = (person.state * FILE_UNITS).tolist(), (person.deviation * FILE_UNITS).tolist()
    if not person.placed:
        state[:3] = deviation[:3] = [np.nan] * 3
    pixels = next(iter(person.image_joints.values())) if len(person.image_joints) == 1 else _NO_PIXELS
    if mirrored_width:
        pixels = pixels * (-1, 1) + (mirrored_width - 1, 0)
    row = _ROW % (frame, person.time, person.id, *person.joints.ravel().tolist(), *state, *deviation,
                  *person.seen.tolist(), *person.proportions.bone_offsets[INNER_BONES].ravel().tolist(), person.settled,
                  *pixels.ravel().tolist(), person.doubt)
    return row.replace("nan", "")
