"""One person's recent poses, and the prior's forecast of the next."""

from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import N_ANGLES
from kde_tracker.compiled import kernel
from kde_tracker.density.mixture import Mixture
from kde_tracker.errors import InputError
from kde_tracker.motion.matching import match
from kde_tracker.motion.prediction import absolute_mixture, continuations, relative_step
from kde_tracker.motion.prior import BLOCK_ROWS, BLOCK_SNIPPETS, MotionPrior
from kde_tracker.motion.snippets import (
    CHANNELS,
    HISTORY_SIZE,
    HISTORY_WEIGHTS,
    LAGS,
    LONGEST_STEP,
    RATE,
    ROOT,
    cubic_weights,
    root_twist,
    spin,
)

LONGEST_GAP = 1.0  # seconds; a history starts afresh after a longer gap, and no forecast reaches farther
_CAPACITY = 512  # poses; the older half is dropped when it is full
_UNKNOWN = 1e6  # the variance of a lag that the history does not reach
_NO_DEVIATION = np.zeros(N_ANGLES)


class Forecast(NamedTuple):
    """Vectors are (6 + N_ANGLES,): the root's translation (metres) and rotation vector (radians) since the last pose,
    both in that pose's pelvis frame, then the joint angles."""

    pose: Pose  # the relative density's prediction
    mean: Array  # the same as a vector
    variance: Array  # of each of its coordinates, if the last pose is exact
    mixture: Mixture  # the absolute density, given the history
    familiarity: float  # 0 to 1: how like the training data the history is


@kernel
def _record(times: Array, rows: Array, doubts: Array, root: Array, count: int, time: float, position: Array,
            rotation: Array, angles: Array, deviation: Array) -> bool:
    """Add a pose as row `count`, unless it is not finite. `root`, (4, 3), holds the last rotation and position."""
    total = time
    for i in range(3):
        total += position[i] + rotation[i, 0] + rotation[i, 1] + rotation[i, 2]
    for a in range(N_ANGLES):
        total += angles[a]
    if not abs(total - time) < 1e9:
        return False
    times[count], common, weight = time, 0.0, 0.0
    root_twist(root[3], root[:3], position, rotation, rows[count])
    for i in range(3):
        root[3, i] = position[i]
        for j in range(3):
            root[i, j] = rotation[i, j]
    for c in range(ROOT):
        rows[count, c] = rows[count - 1, c] + rows[count, c] if count else 0.0
    for c in range(ROOT, CHANNELS):
        rows[count, c], doubts[count, c] = angles[c - ROOT], deviation[c - ROOT] ** 2 if deviation[c - ROOT] < 3 else 9
        common += HISTORY_WEIGHTS[0, c] ** 2 / (doubts[count, c] + 1e-4)
        weight += HISTORY_WEIGHTS[0, c] ** 2
    for c in range(ROOT, CHANNELS):  # doubt that all angles share says nothing about which to match by
        doubts[count, c] = max(doubts[count, c] - 2 * weight / common, 0.0)
    return True


@kernel
def _interpolate(times: Array, rows: Array, count: int, at: float, row: Array) -> int:
    """Write the row at a time within the history, and return the nearest recorded one."""
    after = count - 1
    while after > 0 and times[after - 1] >= at:
        after -= 1
    before = max(after - 1, 0)
    first, stop, span = before, after + 1, times[after] - times[before]
    if first > 0 and times[first] - times[first - 1] > 0.45 * span:  # a close pair would blow noise up across a gap
        first -= 1
    if stop < count and times[stop] - times[after] > 0.45 * span:
        stop += 1
    shares = np.empty(4)
    cubic_weights(times, first, stop - first, max(at, times[0]), shares)
    for c in range(CHANNELS):
        row[c] = 0.0
        for i in range(stop - first):
            row[c] += shares[i] * rows[first + i, c]
    return before if at - times[before] < times[after] - at else after


@kernel
def _resampled(times: Array, rows: Array, count: int, start: float) -> Array:
    """`BLOCK_ROWS` rows at `RATE` from the time `start`, lightly smoothed by a parabola through five."""
    raw, block = np.empty((BLOCK_ROWS, CHANNELS)), np.empty((BLOCK_ROWS, CHANNELS))
    for i in range(BLOCK_ROWS):
        _interpolate(times, rows, count, start + i / RATE, raw[i])
    for i in range(BLOCK_ROWS):
        for c in range(CHANNELS):
            block[i, c] = raw[i, c] - (raw[0, c] if c < ROOT else 0.0)
            if 2 <= i < BLOCK_ROWS - 2:
                block[i, c] -= 3 / 35 * (raw[i - 2, c] + raw[i + 2, c] - 4 * (raw[i - 1, c] + raw[i + 1, c])
                                         + 6 * raw[i, c])
    return block


@kernel
def _recall(times: Array, rows: Array, doubts: Array, count: int) -> tuple[Array, Array]:
    """The weighted history that ends at the last pose, and each coordinate's variance."""
    history, doubt, row = np.empty(HISTORY_SIZE, np.float32), np.empty(HISTORY_SIZE), np.empty(CHANNELS)
    for d in range(HISTORY_SIZE):
        history[d], doubt[d] = 0, _UNKNOWN
    last = count - 1
    for lag in range(len(LAGS)):
        at = times[last] - LAGS[lag] / RATE
        if at < times[0] - (1e-3 if lag != 1 or last == 0 else 1.0):
            break
        nearest = _interpolate(times, rows, count, at, row)
        reached = (times[last] - at) / (times[last] - times[0]) if lag == 1 and at < times[0] else 1.0
        guessed = 4 * max(abs(times[nearest] - at) - 1 / RATE, 0.0) ** 2  # between dropped frames
        for c in range(CHANNELS):
            weight = HISTORY_WEIGHTS[lag, c]
            history[lag * CHANNELS + c] = weight * ((row[c] - rows[last, c]) * min(reached, 10.0) if lag else row[c])
            doubt[lag * CHANNELS + c] = weight**2 * (max(doubts[last, c], doubts[nearest, c]) + guessed)
    return history, doubt


@kernel
def advance(root: Array, last: Array, step: Array) -> tuple[Array, Array]:
    """The position and rotation after a step in a row's channels, which becomes `Forecast.mean` in place."""
    position, rotation = np.empty(3), np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            rotation[i, j] = root[i, j]
    spin(rotation, step[3] / 2, step[4] / 2, step[5] / 2)
    for i in range(3):
        position[i] = root[3, i] + rotation[i, 0] * step[0] + rotation[i, 1] * step[1] + rotation[i, 2] * step[2]
    spin(rotation, step[3] / 2, step[4] / 2, step[5] / 2)
    for i in range(3):
        step[i] = 0.0
        for m in range(3):
            step[i] += root[m, i] * (position[m] - root[3, m])
    for c in range(ROOT, CHANNELS):
        step[c] += last[c]
    return position, rotation


class MotionHistory:
    """Feed it a track's poses, at any rate and with any gaps, and ask it for the next.

    exhaustive: compare the history with every snippet's key, not only those in the nearest cells.
    """

    def __init__(self, prior: MotionPrior, exhaustive: bool = False) -> None:
        self.prior, self._exhaustive = prior, exhaustive
        self._times = np.zeros(_CAPACITY)  # seconds from `_origin`
        self._rows, self._doubts = np.zeros((_CAPACITY, CHANNELS)), np.zeros((_CAPACITY, CHANNELS))
        self._root = np.eye(4, 3)
        self._count, self._origin, self._last = 0, 0.0, -np.inf
        self._next_block: float | None = None  # when the rows that join the prior next begin

    def __len__(self) -> int:
        return self._count

    def copy(self) -> "MotionHistory":
        """An independent history of the same poses, with the same prior."""
        other = MotionHistory.__new__(MotionHistory)
        vars(other).update({name: value.copy() if isinstance(value, np.ndarray) else value
                            for name, value in vars(self).items()})
        return other

    def append(self, time: float, pose: Pose, deviation: Array | None = None, confident: bool = False) -> None:
        """Add the pose at `time`, in seconds. At the time of the last pose, it takes that one's place.

        deviation: (N_ANGLES,), radians; angles that are less sure than the rest count less in matching.
        confident: whether it may join the prior, which takes about 0.7 s of confident poses in a row.
        """
        gap = time - self._last
        if not gap >= 0 or len(pose.angles) != N_ANGLES:
            raise InputError(f"cannot add a pose of {len(pose.angles)} angles at {time} s after one at {self._last} s; "
                             f"give {N_ANGLES} angles, in order of time")
        if gap > LONGEST_GAP:
            self._count, self._origin = 0, time
        elif self._count == _CAPACITY:
            self._count //= 2
            for array in (self._times, self._rows, self._doubts):
                array[:self._count] = array[self._count:]
        now = float(time - self._origin)
        if not _record(self._times, self._rows, self._doubts, self._root, self._count, now, *pose,
                       _NO_DEVIATION if deviation is None else deviation):
            raise InputError(f"the pose at {time} s is not finite; leave out frames that have no pose")
        if gap < 1e-6:
            for array in (self._times, self._rows, self._doubts):
                array[self._count - 1] = array[self._count]
        else:
            self._count += 1
        self._last = time
        if not confident or gap > 1.5 * LONGEST_STEP or self._next_block is None:
            self._next_block = now if confident else None
        elif now >= self._next_block + (BLOCK_ROWS - 1) / RATE:
            self.prior.grow(_resampled(self._times, self._rows, self._count, self._next_block))
            self._next_block += BLOCK_SNIPPETS / RATE

    def forecast(self, time: float) -> Forecast:
        """The pose at `time`, which is no earlier than the last one added."""
        dt = time - self._last
        if not self._count or not dt >= 0:
            raise InputError(f"cannot forecast for {time} s; add a pose at or before that time first")
        if dt > 1.05 * LONGEST_STEP:
            return self._roll_out(min(dt, LONGEST_GAP))
        library, last, dt = self.prior.library, self._rows[self._count - 1], max(float(dt), 1e-4)
        history, doubt = _recall(self._times, self._rows, self._doubts, self._count)
        kernels, found = match(library, history, doubt, self._exhaustive)
        steps, targets, spreads = continuations(library.rows, library.anchors, library.ends, library.lengths, kernels,
                                                found.latents, dt)
        mean, variance, familiarity = relative_step(found.weights, found.residual, steps, history, doubt, last, dt)
        position, rotation = advance(self._root, last, mean)
        mixture = Mixture(*absolute_mixture(*found, targets, spreads, mean, variance, doubt))
        return Forecast(Pose(position, rotation, mean[ROOT:]), mean, variance, mixture, familiarity)

    def _roll_out(self, dt: float) -> Forecast:
        """Cross a long gap in steps, each forecast from the one before. Their errors are taken to add up."""
        ahead, count = self.copy(), int(dt / LONGEST_STEP) + 1
        forecasts = []
        for time in np.linspace(self._last, self._last + dt, count + 1)[1:].tolist():
            forecasts.append(ahead.forecast(time))
            ahead.append(time, forecasts[-1].pose)
        pose, mean, _, (log_weights, means, precisions), _ = forecasts[-1]
        variance = np.sqrt([forecast.variance for forecast in forecasts]).sum(axis=0) ** 2
        root_twist(self._root[3], self._root[:3], pose.position, pose.rotation, mean)
        mean[:3] = (pose.position - self._root[3]) @ self._root[:3]
        means[:, :ROOT] = mean[:ROOT]
        widened = np.linalg.inv(np.linalg.inv(precisions) + np.diag(variance - forecasts[-1].variance))
        log_weights += (np.linalg.slogdet(widened)[1] - np.linalg.slogdet(precisions)[1]) / 2
        return Forecast(pose, mean, variance, Mixture(log_weights, means, widened), forecasts[0].familiarity)
