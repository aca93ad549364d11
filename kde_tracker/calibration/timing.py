"""Time offsets between cameras, from the motion that they see.

A moving point passes through the planes about two cameras' baseline at the same rate for both. So the optical flow
across those planes, plane by plane, is one signal in both videos, and the lag at which it correlates is their offset.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d, shift

from kde_tracker.arrays import Array, Image
from kde_tracker.calibration.epipolar import plane_angles, plane_axes, wrapped
from kde_tracker.calibration.linking import interpolate
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import world_rays

FLOW_SIDE = 480  # pixels along the longer side at which flow is measured
CHANGED = 10  # grey levels from one frame to the next
MAX_POINTS = 600  # per frame
PLANES, PLANE_GROUPS, TIME_BLOCKS = 32, 4, 8
MIN_FRAMES = 20
NEAR = 6  # frames each way over which the best lag is refined
PLANE_SHIFTS = np.linspace(-5, 5, 21)
MAX_LAG = 15.0  # seconds, and at most half of the shorter clip
SLOW = 0.25  # seconds; slower changes are taken out of the signals, as they blunt the peak
MIN_CORRELATION = 0.25
RIVAL = 0.85  # a second peak this high, against the first, means that the motion repeats
LEAST_DEVIATION = 0.1  # frames; two views never see quite the same points


class Flow(NamedTuple):
    """The motion in one camera's video."""

    times: Array  # (n_frames,), seconds, midway between two images
    frame: Array  # (n,), index into `times`
    pixels: Array  # (n, 2)
    velocities: Array  # (n, 2), pixels per second


class Offset(NamedTuple):
    seconds: float  # to add to a camera's time stamps
    deviation: float  # one standard deviation, seconds


class Match(NamedTuple):
    """How the motion in a second camera fits that in a first."""

    offset: Offset  # the second's
    miss: float  # radians of view between where the two see the same motion: the calibration's error


def measure_flow(frames: Iterable[tuple[float, Image]]) -> Flow:
    """The optical flow at the pixels that change, in a stream of times and grey images."""
    matcher = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)  # type: ignore[attr-defined]
    matcher.setFinestScale(1)
    matcher.setVariationalRefinementIterations(0)
    times: list[float] = []
    earlier: Array = np.empty(0)
    rows, then = [np.empty((0, 5))], 0.0
    for time, image in frames:
        scale = FLOW_SIDE / max(image.shape)
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if earlier.shape == small.shape and time > then:
            changed = cv2.absdiff(small, earlier) > CHANGED
            if 0 < changed.mean() < 0.5:  # more is a change of light
                where = np.argwhere(changed)[::changed.sum() // MAX_POINTS + 1]
                flow = matcher.calc(earlier, small, None)[where[:, 0], where[:, 1]]  # type: ignore[call-overload]
                rows.append(np.column_stack([np.full(len(where), len(times)), (where[:, ::-1] + 0.5) / scale - 0.5,
                                             flow / scale / (time - then)]))
            times.append((time + then) / 2)
        earlier, then = small, time
    table = np.concatenate(rows)
    return Flow(np.array(times), table[:, 0].astype(int), table[:, 1:3], table[:, 3:])


def match_pairs(cameras: Sequence[Camera], flows: Sequence[Flow]) -> dict[tuple[int, int], Match]:
    """The pairs of placed cameras whose motion can be matched."""
    return {(a, b): match for a, b in combinations(range(len(cameras)), 2)
            if (match := _match((cameras[a], cameras[b]), (flows[a], flows[b])))}


def combine_offsets(matches: Mapping[tuple[int, int], Match], n_cameras: int) -> list[Offset | None]:
    """Each camera's offset against the median camera, or None where the footage does not tell."""
    lags = {pair: match.offset for pair, match in matches.items()}
    if not lags:
        return [None] * n_cameras
    joined = set(min(lags, key=lambda pair: lags[pair].deviation))
    for _ in range(n_cameras):
        joined |= {index for pair in lags if joined & set(pair) for index in pair}
    members = sorted(joined)
    pairs = [pair for pair in lags if pair[0] in joined]
    seconds, deviations = np.array([lags[pair] for pair in pairs]).T
    rows = np.array([[(i == b) - (i == a) for i in members] for a, b in pairs]) / deviations[:, None]
    offsets = np.linalg.pinv(rows) @ (seconds / deviations)
    # Pairs that contradict each other round a loop widen every estimate.
    discord = np.sum((rows @ offsets - seconds / deviations) ** 2) / max(len(pairs) - len(members) + 1, 1)
    spread = np.sqrt(np.linalg.pinv(rows.T @ rows).diagonal() * max(discord, 1)) * len(members) / (len(members) - 1)
    offsets -= offsets[0] if len(members) == 2 else np.median(offsets)
    return [Offset(float(offsets[members.index(i)]), float(spread[members.index(i)])) if i in joined else None
            for i in range(n_cameras)]


def _match(cameras: tuple[Camera, Camera], flows: tuple[Flow, Flow]) -> Match | None:
    """None if the motion is slight, repeats itself, or is not the same in both."""
    if any(len(np.unique(flow.frame)) < MIN_FRAMES for flow in flows):
        return None
    period = max(float(np.median(np.diff(flow.times))) for flow in flows)
    grids = [np.arange(flow.times[0], flow.times[-1], period) for flow in flows]
    signals, plane_pitch = _signals(cameras, flows)
    first, second = (_sharpened(np.nan_to_num(interpolate(flow.times, signal, grid, 5 * period)), period)
                     for flow, signal, grid in zip(flows, signals, grids, strict=True))
    reach = int(min(MAX_LAG / period, len(first) / 2, len(second) / 2))
    if reach < NEAR:
        return None
    correlation = _correlation(_sums(first, second, range(-reach, reach + 1)).sum(axis=2))
    best = int(correlation.argmax())
    peaks = np.flatnonzero((correlation[1:-1] > correlation[:-2]) & (correlation[1:-1] >= correlation[2:])) + 1
    rivals = correlation[peaks[np.abs(peaks - best) > 2]]
    if best not in peaks or correlation[best] < MIN_CORRELATION or rivals.max(initial=0) > RIVAL * correlation[best]:
        return None
    # A limb that sweeps across the planes makes an error in the calibration look like a lag, so fit both.
    lags = range(best - reach - NEAR, best - reach + NEAR + 1)
    sums = np.array([_sums(first, shift(second, (0, planes), mode="nearest"), lags) for planes in PLANE_SHIFTS])

    def fit(weights: Array) -> tuple[float, float]:
        surface = np.array([_correlation(each) for each in sums @ weights])
        row, rows = _peak(surface.max(axis=1)), np.arange(len(surface))
        curve = np.array([np.interp(row, rows, column) for column in surface.T])
        return _peak(curve), np.interp(row, rows, PLANE_SHIFTS)

    # Draw the blocks of time and of planes again, with replacement, to see how far the peak could have strayed.
    count = sums.shape[-1]
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), 100)
    lag, planes = fit(np.ones(count))
    traded = lags[0] + lag - (_peak(correlation) - reach)  # lag that rests on the calibration being off
    deviation = math.hypot(np.std([fit(draw)[0] for draw in draws]), traded / 2, LEAST_DEVIATION)
    seconds = grids[0][0] - grids[1][0] + (lags[0] + lag) * period
    return Match(Offset(seconds, deviation * period), abs(planes) * plane_pitch)


def _signals(cameras: tuple[Camera, Camera], flows: tuple[Flow, Flow]) -> tuple[list[Array], float]:
    """Each camera's mean rate of crossing each plane, (n_frames, PLANES), and the view angle between planes."""
    first_rays = world_rays(cameras[0], flows[0].pixels)
    axes = plane_axes(cameras[0].centre, cameras[1].centre, first_rays.mean(axis=0))
    now, soon = ([plane_angles(axes, world_rays(camera, flow.pixels + lead * flow.velocities))[0]
                  for camera, flow in zip(cameras, flows, strict=True)] for lead in (0, 0.01))
    low, high = np.quantile(np.concatenate(now), [0.01, 0.99])
    planes = np.linspace(low, high + 1e-9, PLANES + 1)
    signals = []
    for flow, angle, later in zip(flows, now, soon, strict=True):
        bins = [np.arange(len(flow.times) + 1), planes]
        total, count = (gaussian_filter1d(np.histogram2d(flow.frame, angle, bins, weights=weights)[0], 1.0)
                        for weights in (wrapped(later - angle), None))
        signals.append(total / (count + 2))
    return signals, (planes[1] - planes[0]) * np.median(plane_angles(axes, first_rays)[1])


def _sharpened(signal: Array, period: float) -> Array:
    quick = signal - gaussian_filter1d(signal, SLOW / period, axis=0)
    return np.tanh(quick / (2 * quick.std() + 1e-12))  # so that no single burst decides


def _sums(first: Array, second: Array, lags: range) -> Array:
    """Sums of products and of both squares, (3, n_lags, n_blocks), with `second` delayed by each lag."""
    margin = max(-lags[0], lags[-1], 0)
    padded = np.pad(second, ((margin, margin + len(first)), (0, 0)))
    present = np.pad(np.ones(len(second)), (margin, margin + len(first)))[:, None]
    starts = np.linspace(0, len(first), TIME_BLOCKS, endpoint=False).astype(int)
    groups = np.repeat(np.eye(PLANE_GROUPS), PLANES // PLANE_GROUPS, axis=0)
    own, others = first**2 @ groups, padded**2 @ groups
    sums = []
    for lag in lags:
        rows = slice(margin - lag, margin - lag + len(first))
        terms = [(first * padded[rows]) @ groups, own * present[rows], others[rows]]
        sums.append(np.add.reduceat(terms, starts, axis=1).reshape(3, -1))
    return np.stack(sums, axis=1)


def _correlation(sums: Array) -> Array:
    return sums[0] / (np.sqrt(sums[1] * sums[2]) + 0.05 * np.sqrt(sums[1] * sums[2]).max() + 1e-12)


def _peak(curve: Array) -> float:
    """The fractional index of the highest point, by a parabola."""
    index = int(curve[1:-1].argmax()) + 1
    before, top, after = curve[index - 1:index + 2]
    return index + float(np.clip((after - before) / max(2 * (2 * top - before - after), 1e-12), -1, 1))
