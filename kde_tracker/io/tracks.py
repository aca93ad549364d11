"""Reading a result file back, as one `Track` per person."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import bone_frames, pose_of
from kde_tracker.body.pose import Motion, Proportions
from kde_tracker.body.skeleton import JOINT_BONES, N_BONES, N_JOINTS, PARENTS, TYPICAL_BONE_OFFSETS
from kde_tracker.errors import InputError
from kde_tracker.io import results
from kde_tracker.io.outputs import check_outputs
from kde_tracker.io.results import FILE_UNITS, INNER_BONES, JOINT_AT_BONE
from kde_tracker.io.source import DEFAULT_FPS
from kde_tracker.io.tables import open_table
from kde_tracker.tracking.person import Person

SAME_LENGTH = 0.0003  # metres; offsets that differ by less differ only by the file's rounding
BRIDGED_GAP = 0.5  # seconds; across a longer gap `Track.evenly` holds the last pose instead of interpolating
MAX_EVEN_FRAMES = 10**7
LARGEST = 1e12  # of any number in a file
CLOCK_TIME = 1e6  # seconds; later times are dates, as in a bag


@dataclass(frozen=True, eq=False)
class Track:
    """One person's rows, in order of time. Units are those of `Person`: metres, radians and seconds."""

    id: int
    frames: Array  # (rows,)
    times: Array  # (rows,)
    joints: Array  # (rows, N_JOINTS, 3)
    states: Array  # (rows, N_STATE)
    deviations: Array  # (rows, N_STATE)
    seen: Array  # (rows, N_JOINTS), bool
    inner_offsets: Array  # (rows, len(INNER_BONES), 3)
    settled: Array  # (rows,), bool
    placed: bool
    doubts: Array  # (rows,); 0 if the file has none

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def time_origin(self) -> float:
        """What plots and TRC files take off the times: the first one if they are dates, and otherwise 0."""
        return float(self.times[0]) if self.times[0] > CLOCK_TIME else 0.0

    @cached_property
    def fps(self) -> float:
        """The rate of the frames, or their usual rate if they are uneven."""
        if len(self) < 2:
            return DEFAULT_FPS
        usual = np.median(np.diff(self.times) / np.diff(self.frames))
        steps = np.concatenate([[0], np.rint(np.diff(self.times) / usual).clip(1).cumsum()])
        period = (self.times[-1] - self.times[0]) / steps[-1]
        even = np.abs(self.times - self.times[0] - steps * period).max() < 0.4 * period
        return float(1 / (period if even else usual))

    @cached_property
    def steps(self) -> Array:
        """Each row's time in frames at `fps`, from 0. They are whole numbers unless the frames are uneven."""
        steps = (self.times - self.times[0]) * self.fps
        return np.rint(steps) if np.abs(steps - np.rint(steps)).max() < 0.4 and np.diff(np.rint(steps)).all() else steps

    @cached_property
    def stretches(self) -> list[slice]:
        """The runs of rows between gaps, in which the person was lost or the cameras sent nothing."""
        gaps = (np.diff(self.frames) > 1) | (np.diff(self.times) > max(BRIDGED_GAP, 1.5 / self.fps))
        edges = [0, *(np.flatnonzero(gaps) + 1).tolist(), len(self)]
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @cached_property
    def proportions(self) -> list[Proportions]:
        """Each row's skeleton. Rows share an object for as long as the lengths stay the same."""
        rotations = np.array([bone_frames(pose_of(state), TYPICAL_BONE_OFFSETS).rotations for state in self.states])
        origins, offsets = np.empty((len(self), N_BONES, 3)), np.zeros((len(self), N_BONES + N_JOINTS, 3))
        offsets[:, INNER_BONES] = self.inner_offsets
        origins[:, 0] = self.joints[:, JOINT_AT_BONE[0]]
        for bone, parent in enumerate(PARENTS[1:], 1):
            if bone in JOINT_AT_BONE:
                origins[:, bone] = self.joints[:, JOINT_AT_BONE[bone]]
                offsets[:, bone] = np.einsum("nji,nj->ni", rotations[:, parent], origins[:, bone] - origins[:, parent])
            else:
                origins[:, bone] = origins[:, parent] + np.einsum("nij,nj->ni", rotations[:, parent], offsets[:, bone])
        offsets[:, N_BONES:] = np.einsum("nbji,nbj->nbi", rotations[:, JOINT_BONES],
                                         self.joints - origins[:, JOINT_BONES])
        shared: list[Proportions] = []
        for row in range(1, len(self) + 1):
            if row == len(self) or np.abs(offsets[row] - offsets[len(shared)]).max() > SAME_LENGTH:
                mean = offsets[len(shared):row].mean(axis=0)
                shared += [Proportions(mean[:N_BONES], mean[N_BONES:])] * (row - len(shared))
        return shared

    def evenly(self, values: Array) -> tuple[Array, Array, Array]:
        """Per-row `values`, (rows, ...), at every frame at `fps` from the first row to the last.

        Also returns, per frame, the last row at or before it, and whether it lies in a gap.
        """
        if self.steps[-1] > MAX_EVEN_FRAMES:
            raise InputError(f"person {self.id} spans {self.steps[-1]:.0f} frames, and the limit is {MAX_EVEN_FRAMES}; "
                             "check the time column, or cut the file into parts")
        wanted = np.arange(int(self.steps[-1] + 1e-6) + 1)
        before = np.searchsorted(self.steps, wanted, side="right") - 1
        after = np.minimum(before + 1, len(self) - 1)
        span = np.maximum(self.steps[after] - self.steps[before], 1e-9)
        share = ((wanted - self.steps[before]) / span).clip(0, 1)
        in_gap = (share > 0) & np.isin(after, [stretch.start for stretch in self.stretches])
        share[in_gap & (span > BRIDGED_GAP * self.fps)] = 0
        share = share.reshape(-1, *[1] * (values.ndim - 1))
        return values[before] * (1 - share) + values[after] * share, before, in_gap

    def motion(self) -> Motion:
        """The whole track at an even rate, with its gaps bridged."""
        return self._motion_of(self.evenly(self._continuous_states)[0])

    def motions(self) -> list[Motion]:
        """The track at an even rate, cut at its gaps: nothing in them is made up."""
        states, _, in_gap = self.evenly(self._continuous_states)
        tracked = np.flatnonzero(~in_gap)
        return [self._motion_of(states[run]) for run in np.split(tracked, np.flatnonzero(np.diff(tracked) > 1) + 1)]

    def people(self) -> list[Person]:
        """The rows as the tracker gave them, but with velocities from differences and no image points."""
        velocities = np.zeros_like(self.states)
        for rows in self.stretches:
            if rows.stop - rows.start > 1:
                velocities[rows] = np.gradient(self._continuous_states[rows], self.times[rows] - self.times[0], axis=0)
        return [Person(self.id, float(self.times[row]), self.states[row], velocities[row], self.deviations[row],
                       self.joints[row], self.seen[row], self.proportions[row], bool(self.settled[row]), self.placed,
                       image_joints={}, doubt=float(self.doubts[row])) for row in range(len(self))]

    @cached_property
    def _continuous_states(self) -> Array:
        """A track that starts again after a gap may count the root's turns from another multiple of a full turn."""
        states = self.states.copy()
        states[:, 3:6] = np.unwrap(states[:, 3:6], axis=0)
        return states

    def _motion_of(self, states: Array) -> Motion:
        positions, rotations, angles = map(np.array, zip(*map(pose_of, states), strict=True))
        return Motion(positions, rotations, angles, self.fps)


def read_result(path: str | Path) -> list[Track]:
    """The people in a file written by `results.ResultWriter`, by id. Rows and columns may be in any order."""
    table = _numbers(path)
    index = {name: i for i, name in enumerate(results.COLUMNS)}

    def columns(rows: Array, names: list[str]) -> Array:
        return rows[:, index[names[0]]:index[names[-1]] + 1]

    tracks = []
    table = table[np.lexsort((table[:, index["frame"]], table[:, index["person"]]))]
    for person in np.unique(table[:, index["person"]]):
        rows = table[table[:, index["person"]] == person]
        frames, times = rows[:, index["frame"]].astype(int), rows[:, index["time"]]
        for row in np.flatnonzero((np.diff(frames) == 0) | (np.diff(times) <= 0))[:1] + 1:
            fault = ("has two rows; remove one" if frames[row] == frames[row - 1] else
                     "is no later than in the frame before; if a spreadsheet rounded the times, use the original file")
            raise InputError(f"{path}: person {person:g} in frame {frames[row]} {fault}")
        states, deviations = (columns(rows, names) / FILE_UNITS
                              for names in (results.STATE_COLUMNS, results.DEVIATION_COLUMNS))
        joints = columns(rows, results.JOINT_COLUMNS).reshape(len(rows), -1, 3)
        placed = not np.isnan(states[:, :3]).any()
        states[:, :3] = joints[:, JOINT_AT_BONE[0]]
        tracks.append(Track(int(person), frames, times, joints, states, deviations,
                            columns(rows, results.SEEN_COLUMNS) > 0,
                            columns(rows, results.OFFSET_COLUMNS).reshape(len(rows), -1, 3),
                            rows[:, index["settled"]] > 0, placed, rows[:, -1]))
    return tracks


def _numbers(path: str | Path) -> Array:
    """The file's cells, each checked: a column for each of `results.COLUMNS`, and then the doubt."""
    with open_table(path, required=("frame", "person")) as table:
        cells, _, lines = table.read(results.COLUMNS + ["doubt"] * ("doubt" in table.columns))
    numbers = cells[:, :len(results.COLUMNS)]
    names = np.array(results.COLUMNS)
    optional = np.isin(names, [*results.STATE_COLUMNS[:3], *results.DEVIATION_COLUMNS])
    counting = np.isin(names, ["frame", "person"])
    wrong = ~((numbers < LARGEST) & (numbers > -LARGEST) | optional)
    wrong[:, counting] |= numbers[:, counting] != np.rint(np.abs(numbers[:, counting]))
    for row, column in np.argwhere(wrong)[:1]:
        found = "empty" if np.isnan(numbers[row, column]) else f"{numbers[row, column]:g}"
        raise InputError(f"{path}, line {lines[row]}: '{names[column]}' is {found}; mend the row, or delete it")
    return np.column_stack([numbers, np.nansum(cells[:, len(results.COLUMNS):], axis=1)])


def choose_tracks(path: str | Path, ids: Sequence[int] = ()) -> list[Track]:
    """The people with these `ids` in a result file, or all of them; at least one."""
    tracks = read_result(path)
    if not tracks:
        raise InputError(f"{path} has no rows: nobody was tracked; 'kde-tracker check' tests the set-up")
    known = [track.id for track in tracks]
    if missing := set(ids) - set(known):
        raise InputError(f"{path} has no person {min(missing)}; its people are {', '.join(map(str, known))}")
    return [track for track in tracks if track.id in (ids or known)]


def paths_for(tracks: Sequence[Track], out: Path, result: str | Path) -> list[Path]:
    """A file for each track, none of which is the file `result`: `out` for one, or names like `walk_person1.bvh`."""
    check_outputs([out], [result])
    paths = [out if len(tracks) == 1 else out.with_stem(f"{out.stem}_person{track.id}") for track in tracks]
    check_outputs(paths, [result])
    return paths
