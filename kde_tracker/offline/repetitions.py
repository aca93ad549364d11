"""Repetitions of an exercise: one angle that goes out from its rest and comes back, again and again."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from kde_tracker.arrays import Array
from kde_tracker.io.tracks import Track

# The angles that may lead an exercise. The legs count for more, so that a squat is not named after its arm swing.
LEADS = {"knee_flexion": 1.6, "hip_flexion": 1.2, "hip_abduction": 1.2, "elbow_flexion": 1.0, "arm_elevation": 1.0}
BOTH_SIDES = 1.15  # how much more the mean of left and right counts than either
SMOOTHING = 0.08  # seconds, a standard deviation
LEAST_RANGE, LONE_RANGE = 25.0, 80.0  # degrees, of a repetition; and weighted, of one that stands alone
ALIKE = 0.5  # the share of the largest repetition's range that the others reach
RESTING = 0.1  # the share of its range within which an angle is back at rest
LONGEST = 20.0  # seconds, of a repetition
MOST_SETS = 8
Value = TypeVar("Value", float, Array)


class Repetition(NamedTuple):
    """In the result's seconds less `Track.time_origin`, and degrees."""

    start: float
    turn: float  # where it is farthest from rest
    end: float
    left_range: float
    right_range: float


class Exercise(NamedTuple):
    angle: str  # one of `LEADS`
    side: str  # left, right or both
    repetitions: list[Repetition]


def find_exercises(track: Track, degrees: Mapping[str, Array], busy: Sequence[tuple[float, float]] = ()
                   ) -> list[Exercise]:
    """The clearest exercise, then the clearest in the time that is left, and so on; in order of time.

    `degrees` has each angle's value in every row. The spans in `busy`, such as walking, are left out.
    """
    times, taken = track.times - track.time_origin, list(busy)
    found: list[Exercise] = []
    candidates = [(Exercise(angle, side, repetitions), weight * (BOTH_SIDES if side == "both" else 1))
                  for angle, weight in LEADS.items() for side in ("both", "left", "right")
                  if (repetitions := _repetitions(track, times, degrees[f"left_{angle}"], degrees[f"right_{angle}"],
                                                  side))]
    while candidates and len(found) < MOST_SETS:
        starts, ends = np.reshape(taken, (-1, 2)).T
        candidates = [(exercise._replace(repetitions=free), weight) for exercise, weight in candidates
                      if (free := [one for one in exercise.repetitions
                                   if not ((starts < one.end) & (one.start < ends)).any()])]
        candidates = [(exercise, weight) for exercise, weight in candidates
                      if len(exercise.repetitions) > 1 or (not taken and weight * _travel(exercise) > LONE_RANGE)]
        if candidates:
            found.append(max(candidates, key=lambda entry: entry[1] * _travel(entry[0]))[0])
            taken += [(one.start, one.end) for one in found[-1].repetitions]
    return sorted(found, key=lambda exercise: exercise.repetitions[0].start)


def _travel(exercise: Exercise) -> float:
    return sum(_of_side(one.left_range, one.right_range, exercise.side) for one in exercise.repetitions)


def _of_side(left: Value, right: Value, side: str) -> Value:
    return left if side == "left" else right if side == "right" else (left + right) / 2


def _repetitions(track: Track, times: Array, left: Array, right: Array, side: str) -> list[Repetition]:
    angle = _of_side(left, right, side)
    least = max(LEAST_RANGE, ALIKE * float(np.ptp(np.percentile(angle, [1, 99]))))
    ways: list[list[Repetition]] = [[], []]  # if the angle rests at its low end, and at its high end
    for rows in track.stretches:
        smooth = gaussian_filter1d(angle[rows], SMOOTHING * track.fps, mode="nearest")
        for repetitions, sign in zip(ways, (1, -1), strict=True):
            for before, start, turn, end, after in _excursions(sign * smooth, least) + rows.start:
                if times[end] - times[start] < LONGEST:
                    ranges = (float(np.ptp(each[before:after + 1])) for each in (left, right))
                    repetitions.append(Repetition(*times[[start, turn, end]].tolist(), *ranges))
    return max(ways, key=len)  # rest is where the recording starts and ends: that way has one more


def _excursions(values: Array, least: float) -> Array:
    """Each rise and fall by at least `least`, (count, 5), indices: a low, the start, the peak, the end and a low."""
    peaks = find_peaks(values, prominence=least)[0]
    lows = [first + values[first:last + 1].argmin() for first, last in pairwise([0, *peaks, len(values) - 1])]
    found = []
    for peak, (before, after) in zip(peaks, pairwise(lows), strict=True):
        rests = [values[low] + RESTING * (values[peak] - values[low]) for low in (before, after)]
        if values[peak] - max(values[before], values[after]) >= least:
            start = peak - np.argmax(values[before:peak + 1][::-1] <= rests[0])
            end = peak + np.argmax(values[peak:after + 1] <= rests[1])
            near = (end - start) // 2  # a low that is farther off belongs to a pause, or to another exercise
            found.append((max(before, start - near), start, peak, end, min(after, end + near)))
    return np.array(found, int).reshape(-1, 5)
