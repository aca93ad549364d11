"""Gait events and step lengths, from how the feet swing to and fro under the pelvis.

That needs no floor, so it works alike over ground, on a treadmill and in a hip-centred result. A foot lands just after
its ankle is foremost, and leaves when its toe is hindmost, or in running as soon as the toe stops keeping pace.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates
from scipy.signal import find_peaks

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.io.tracks import Track

SIDES = ("left", "right")
LEAST_FPS = 10.0
SMOOTHING, HEADING_SMOOTHING = 0.03, 0.25  # seconds, standard deviations
LEAST_SWING = 0.15  # metres that an ankle travels under the pelvis in a step
LEAST_STEP, WIDEST_STEP = 0.2, 0.75  # metres; and a share of its length
STEP_TIMES = (0.18, 1.4)  # seconds
LEAST_STANCE = 0.9  # of a walker, in step times; below 1 both feet would be in the air
LEAST_STEPS = 4  # landings in a row, unless the recording is too short for so many
# Shares of the speed at which a planted foot goes back: where it has landed, and where a runner's has left.
LANDED, LEFT_RUNNING = 0.3, 0.85
# A runner's toe is hindmost within this share of a stride from the landing, and within so many seconds.
RUNNING_SHARE, RUNNING_TIME = 0.57, 0.5
# Shares of the stance. A print is taken in its middle, where the foot is under the body and is tracked best.
BOTH_DOWN, FOOT_FLAT, MID_STANCE, TOE_DOWN = 0.1, 0.2, (0.45, 0.7), (0.25, 0.75)
BELT = 0.5  # the share of the walking speed at which planted feet slide, from which the ground itself moves
_ANKLES, _TOES, _HIPS = ([JOINT_NAMES.index(f"{side}_{joint}") for side in SIDES] for joint in ("ankle", "toe", "hip"))


@dataclass(frozen=True)
class Step:
    """One foot's landing, in the result's seconds less `Track.time_origin`, and metres. NaN is not known."""

    side: str
    heel_strike: float
    toe_off: float  # the same foot's next
    duration: float = np.nan  # since the other foot's heel strike
    length: float = np.nan  # from the other foot's print to this one's, along the way
    width: float = np.nan  # the same, across the way
    progress: float = np.nan  # how far the pelvis went over the ground meanwhile


class Bout(NamedTuple):
    """Steps in a row, left and right in turn."""

    steps: list[Step]
    running: bool
    overground: bool  # or else on a treadmill, or hip-centred


class _Legs:
    """One stretch of evenly spaced frames. Times inside are frames, with fractions."""

    def __init__(self, joints: Array, fps: float, start: float) -> None:
        self.joints, self.fps, self.start, self.last = joints, fps, start, len(joints) - 1
        self.path = self.smoothed(joints[:, 0, :2], HEADING_SMOOTHING)
        left = self.smoothed((joints[:, _HIPS[0]] - joints[:, _HIPS[1]])[:, :2], HEADING_SMOOTHING)
        self.ahead = left[:, ::-1] * (1, -1) / np.linalg.norm(left, axis=1, keepdims=True).clip(1e-6)
        # How far each ankle and toe is ahead of the pelvis, (frames, 2 sides), metres.
        self.ankles, self.toes = (self.smoothed(np.einsum("nsi,ni->ns", (joints[:, feet] - joints[:, :1])[..., :2],
                                                          self.ahead), SMOOTHING) for feet in (_ANKLES, _TOES))

    def smoothed(self, values: Array, seconds: float) -> Array:
        """Each end is continued by its mirror image in both axes, so that a steady trend stays as it is."""
        margin = int(4 * seconds * self.fps) + 1
        padded = np.pad(values, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
        return gaussian_filter1d(padded, seconds * self.fps, axis=0)[margin:-margin]

    def landings(self, side: int) -> Iterator[float]:
        reach = self.ankles[:, side]
        # The recording may cut off either side of a swing, so the ends count as far back.
        peaks = find_peaks(np.pad(reach, 1, constant_values=reach.min()), prominence=LEAST_SWING)[0] - 1
        for peak in peaks[(peaks > 0) & (peaks < self.last)]:
            if reach[peak] - self.ankles[peak, 1 - side] > LEAST_SWING / 2:
                speed = -np.diff(reach[peak - 1:peak + round(0.3 * self.fps)])  # backward, between frames
                if speed.max() * self.fps > LEAST_SWING:
                    yield peak - 0.5 + _crossing(speed, LANDED * np.percentile(speed, 75))

    def leaving(self, side: int, landing: float, until: float, pace: float) -> float:
        """When the toe last goes back at the share `pace` of its speed in the stance, before it is hindmost."""
        first = int(landing)
        reach = self.toes[first:min(int(until), self.last) + 1, side]
        hindmost = int(reach.argmin())
        if not 1 < hindmost < len(reach) - 1:
            return np.nan
        speed = -np.diff(reach[:hindmost + 2])
        return first + hindmost + 0.5 - _crossing(speed[::-1], pace * np.percentile(speed[:-1], 75))

    def during(self, values: Array, start: float, end: float) -> Array:
        """`values`, (frames, 2), at five moments from `start` to `end`; NaN outside the recording."""
        return map_coordinates(values, np.meshgrid(np.linspace(start, end, 5), [0, 1], indexing="ij"), order=1,
                               cval=np.nan)

    def moved(self, points: Array, start: float, end: float) -> Array:
        first, *_, last = self.during(points, start, end)
        return last - first


def _crossing(values: Array, level: float) -> float:
    """The index, with its fraction, at which `values` first reach `level`."""
    after = int(np.argmax(values >= level))
    return after - float((values[after] - level) / (values[after] - values[after - 1])) if after else 0.0


def find_bouts(track: Track) -> list[Bout]:
    """The forward walking and running in a track whose world has z up."""
    if track.fps < LEAST_FPS:
        return []
    joints, _, in_gap = track.evenly(track.joints)
    tracked, bouts = np.flatnonzero(~in_gap), []
    for frames in np.split(tracked, np.flatnonzero(np.diff(tracked) > 1) + 1):
        if len(frames) > 2 * STEP_TIMES[0] * track.fps:
            legs = _Legs(joints[frames], track.fps, track.times[0] - track.time_origin + frames[0] / track.fps)
            bouts += [_bout(legs, run) for run in _runs(legs) if _is_gait(legs, run)]
    return list(filter(_goes_on, bouts))


def _runs(legs: _Legs) -> list[list[tuple[float, int]]]:
    """The landings and their sides, cut wherever the feet do not take turns at a walker's pace."""
    runs: list[list[tuple[float, int]]] = []
    for landing, side in sorted((time, foot) for foot in (0, 1) for time in legs.landings(foot)):
        if not runs or side == runs[-1][-1][1] or not (
                STEP_TIMES[0] < (landing - runs[-1][-1][0]) / legs.fps < STEP_TIMES[1]):
            runs.append([])
        runs[-1].append((landing, side))
    return runs


def _is_gait(legs: _Legs, run: list[tuple[float, int]]) -> bool:
    """Whether there are steps enough, by somebody on their feet, and it is the higher foot that goes forward."""
    if len(run) < 2:
        return False
    span, step = slice(int(run[0][0]), int(run[-1][0]) + 1), (run[-1][0] - run[0][0]) / (len(run) - 1)
    if len(run) < min(LEAST_STEPS, legs.last / step - 1.5):
        return False
    leg = legs.joints[span, 0] - legs.joints[span][:, _ANKLES].mean(axis=1)
    lift, gain = np.diff(legs.joints[span][:, _ANKLES, 2])[:, 0], np.gradient(np.diff(legs.ankles[span])[:, 0])
    return bool(leg[:, 2].mean() > 0.8 * np.linalg.norm(leg, axis=1).mean() and (lift - lift.mean()) @ gain > 0)


def _bout(legs: _Legs, run: list[tuple[float, int]]) -> Bout:
    landings, sides = np.array([landing for landing, _ in run]), [side for _, side in run]
    stride = 2 * np.median(np.diff(landings))
    again = [*landings[2:], *(landings[-2:] + stride)]

    def stances(pace: float) -> Array:
        return np.array([legs.leaving(*foot, pace) for foot in zip(sides, landings, again, strict=True)]) - landings

    def usual(stance: Array) -> float:
        return float(np.nanmedian(stance)) if np.isfinite(stance).any() else 0.6 * stride

    stance = stances(0.0)
    if running := bool(usual(stance) < min(RUNNING_SHARE * stride, RUNNING_TIME * legs.fps)):
        stance = stances(LEFT_RUNNING)
    middle, down = (landings[:, None] + usual(stance) * np.array(shares) for shares in (MID_STANCE, TOE_DOWN))
    flat = landings + FOOT_FLAT * usual(stance) <= legs.last
    middle[flat] = middle[flat].clip(max=legs.last)  # if the recording ends first, its last frame will do
    ankles, toes = ([legs.joints[:, feet[side], :2] for side in sides] for feet in (_ANKLES, _TOES))
    prints = [legs.during(ankle, *span).mean(axis=0) for ankle, span in zip(ankles, middle, strict=True)]
    belt, overground = _ground(legs, toes, down)
    steps = [Step(SIDES[side], legs.start + landing / legs.fps, legs.start + (landing + time) / legs.fps)
             for side, landing, time in zip(sides, landings.tolist(), stance.tolist(), strict=True)]
    for index, (before, now) in enumerate(pairwise(middle.mean(axis=1).tolist()), 1):
        if overground:
            carried = np.zeros(2)  # how far the ground takes the last print back during this step
        elif running:
            carried = belt * (now - before) * legs.during(legs.ahead, before, now).mean(axis=0)
        else:  # a walker always has a foot on it
            handover = landings[index] + BOTH_DOWN * usual(stance)
            carried = -legs.moved(toes[index - 1], before, handover) - legs.moved(ankles[index], handover, now)
        step, way = prints[index] - prints[index - 1] + carried, legs.moved(legs.path, before, now) + carried
        way /= (progress := float(np.linalg.norm(way))) + 1e-9
        steps[index] = replace(steps[index], duration=steps[index].heel_strike - steps[index - 1].heel_strike,
                               length=float(step @ way), progress=progress,
                               width=float((step[1] * way[0] - step[0] * way[1]) * (1 - 2 * sides[index])))
    return Bout(steps, running, overground)


def _ground(legs: _Legs, toes: list[Array], down: Array) -> tuple[float, bool]:
    """The metres per frame at which planted toes slide back, and whether that is only the tracker's noise."""
    speeds = np.array([np.array([-legs.moved(toe, *span), legs.moved(legs.path, *span)]) / np.ptp(span)
                       @ legs.during(legs.ahead, *span).mean(axis=0) for toe, span in zip(toes, down, strict=True)])
    if np.isnan(speeds).all():
        return np.nan, False
    belt, pelvis = np.nanmedian(speeds, axis=0).tolist()
    return belt, belt < BELT * (belt + pelvis)


def _goes_on(bout: Bout) -> bool:
    """Whether the steps carry the body on, as they do not in kicks, knee lifts or a boxer's shuffle."""
    stances = [step.toe_off - step.heel_strike for step in bout.steps if np.isfinite(step.toe_off)]
    if stances and not bout.running and np.median(stances) < LEAST_STANCE * np.nanmedian(
            [step.duration for step in bout.steps]):
        return False
    known = [(step.length, abs(step.width), step.progress) for step in bout.steps if np.isfinite(step.length)]
    if not known:
        return True
    length, width, progress = np.median(known, axis=0).tolist()
    return min(length, progress) > LEAST_STEP and width < WIDEST_STEP * length
