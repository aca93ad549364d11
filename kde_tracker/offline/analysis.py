"""What one person did in a trial, in figures: gait, repetitions and ranges of motion."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.io.exports.angles import angles_in_degrees
from kde_tracker.io.tracks import Track
from kde_tracker.offline.gait import SIDES, Bout, find_bouts
from kde_tracker.offline.repetitions import Exercise, find_exercises

# The angles whose range is given, each with the joint that must be seen for it to be measured.
LIMB_ANGLES = {"hip_flexion": "knee", "hip_abduction": "knee", "hip_rotation": "ankle", "knee_flexion": "ankle",
               "ankle_flexion": "toe", "shoulder_flexion": "elbow", "shoulder_abduction": "elbow",
               "shoulder_internal_rotation": "wrist", "arm_elevation": "elbow", "elbow_flexion": "wrist"}
TRUNK_ANGLES = {"lumbar_flexion": "chest", "lumbar_bend": "chest", "thorax_flexion": "neck", "neck_flexion": "head"}
EXTREMES = (1, 99)  # the percentiles that count as an angle's least and greatest, so that a stray frame does not
LEAST_SEEN = 0.5  # the share of the rows in which its joint is seen, for an angle to have a range


class Figure(NamedTuple):
    """One number, or the mean of several."""

    name: str
    side: str  # left, right, or empty
    unit: str
    value: float
    sd: float = np.nan
    n: float = np.nan  # of how many it is the mean

    @property
    def column(self) -> str:
        """Its name in a wide table, such as `left_step_length_m`."""
        unit = {"m/s": "m_s", "steps/min": "per_min", "%": "percent"}.get(self.unit, self.unit)
        return "_".join(filter(None, [self.side, self.name, unit]))


class Analysis:
    """Of a `track` whose world has z up."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.degrees = angles_in_degrees(track)
        self.bouts: list[Bout] = find_bouts(track)
        self.steps = [step for bout in self.bouts for step in bout.steps]
        walking = [(bout.steps[0].heel_strike - bout.steps[1].duration,
                    bout.steps[-1].heel_strike + bout.steps[-1].duration) for bout in self.bouts]
        self.exercises: list[Exercise] = find_exercises(track, self.degrees, walking)

    @property
    def figures(self) -> list[Figure]:
        duration = Figure("duration", "", "s", seconds_in_view(self.track))
        return [duration, *self.gait, *self.repetitions, *self.ranges]

    @cached_property
    def gait(self) -> list[Figure]:
        if not self.steps:
            return []
        sides = np.array([step.side for step in self.steps])
        strike, off, duration, length, width = np.array(
            [(step.heel_strike, step.toe_off, step.duration, step.length, step.width) for step in self.steps]).T
        stride = np.append(duration[1:-1] + duration[2:], [np.nan] * 2)  # to the same foot's next landing
        known = np.isfinite(length)
        speed = length[known].sum() / duration[known].sum() if known.any() else np.nan
        figures = [Figure("steps", "", "", len(self.steps)), Figure("speed", "", "m/s", speed),
                   Figure("cadence", "", "steps/min", 60 / float(np.nanmean(duration))),
                   _mean("stride_time", "", "s", stride), _mean("step_width", "", "m", width)]
        for name, unit, values in (("step_length", "m", length), ("step_time", "s", duration),
                                   ("stance_time", "s", off - strike), ("swing_time", "s", stride - (off - strike)),
                                   ("stance_share", "%", 100 * (off - strike) / stride)):
            left, right = (_mean(name, side, unit, values[sides == side]) for side in SIDES)
            figures += [_mean(name, "", unit, values), left, right, _asymmetry(left, right)]
        return [figure for figure in figures if np.isfinite(figure.value)]

    @cached_property
    def repetitions(self) -> list[Figure]:
        """Of the exercise that has most."""
        if not self.exercises:
            return []
        exercise = max(self.exercises, key=lambda exercise: len(exercise.repetitions))
        start, _, end, *ranges = np.array(exercise.repetitions).T
        left, right = (_mean("repetition_range", side, "deg", each) for side, each in zip(SIDES, ranges, strict=True))
        return [Figure("repetitions", "", "", len(start)), _mean("repetition_time", "", "s", end - start), left, right,
                *[_asymmetry(left, right)] * (exercise.side == "both")]

    @cached_property
    def ranges(self) -> list[Figure]:
        """Of each angle, over the rows in which it was measured."""
        figures = []
        for angle, side, values in self._measured():
            least, most = np.percentile(values, EXTREMES).tolist()
            figures += [Figure(f"{angle}_{kind}", side, "deg", value)
                        for kind, value in (("min", least), ("max", most), ("range", most - least))]
        return figures

    def _measured(self) -> Iterator[tuple[str, str, Array]]:
        for angles, sides in ((LIMB_ANGLES, SIDES), (TRUNK_ANGLES, ("",))):
            for angle, joint in angles.items():
                for side in sides:
                    prefix = side and f"{side}_"
                    seen = self.track.seen[:, JOINT_NAMES.index(prefix + joint)]
                    if seen.mean() >= LEAST_SEEN:
                        yield angle, side, self.degrees[prefix + angle][seen]

    def events(self) -> list[tuple[float, str, str, float]]:
        """Each event's time, name and side, and a heel strike's step length, in order of time."""
        events = [(time, name, step.side, length) for step in self.steps for name, time, length in (
            ("heel_strike", step.heel_strike, step.length), ("toe_off", step.toe_off, np.nan))]
        events += [(time, f"{exercise.angle}_{moment}", exercise.side, np.nan) for exercise in self.exercises
                   for one in exercise.repetitions for moment, time in zip(one._fields[:3], one, strict=False)]
        return sorted(event for event in events if np.isfinite(event[0]))


def _mean(name: str, side: str, unit: str, values: Array) -> Figure:
    known = values[np.isfinite(values)]
    return Figure(name, side, unit, float(known.mean()) if len(known) else np.nan,
                  float(known.std(ddof=1)) if len(known) > 1 else np.nan, len(known))


def _asymmetry(left: Figure, right: Figure) -> Figure:
    """The symmetry index: left less right, in per cent of their mean."""
    total = left.value + right.value
    return Figure(f"{left.name}_asymmetry", "", "%", 200 * (left.value - right.value) / total if total else np.nan)


def seconds_in_view(track: Track) -> float:
    """A trial's verdict is on the person who has most."""
    return float(track.times[-1] - track.times[0])
