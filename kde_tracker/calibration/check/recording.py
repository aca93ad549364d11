"""Say what is wrong with a set-up before a run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from kde_tracker.calibration.check.findings import Finding
from kde_tracker.calibration.check.images import check_images
from kde_tracker.calibration.check.rig import check_rig
from kde_tracker.calibration.check.timing import check_timing
from kde_tracker.calibration.check.tracking import check_tracking
from kde_tracker.calibration.recordings import Stream, read_each
from kde_tracker.calibration.timing import Flow, measure_flow
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.backgrounds import read_backgrounds
from kde_tracker.io.calibration import read_calibration, select_cameras
from kde_tracker.io.footage import Footage
from kde_tracker.io.footage_cameras import calibrated_cameras, cameras_for

SECONDS = 40.0  # of each recording in which motion is compared
LIVE_SECONDS = 3.0
SAMPLES = 9  # images of each camera that are compared with its background
LOW_FPS = 20.0
SAME_RATE = 0.002  # 29.97 frames a second is as good as 30
DROPPED_SHARE = 0.02


def check_setup(footage: Footage | None, calibration: str | Path | None = None,
                backgrounds: str | Path | None = None, seconds: float = SECONDS) -> Iterator[Finding]:
    """Every finding, as it is made. One fault does not hide the others. Without `footage`, only the calibration."""
    if not seconds >= 1:
        raise InputError(f"cannot judge motion from {seconds:g} s; give 1 s or more")
    cameras: list[Camera] = []
    try:
        rig = None if calibration is None else read_calibration(calibration)
        if footage is None:
            cameras = select_cameras(rig or {}, rig or {})
        else:
            cameras = cameras_for(footage, None) if rig is None else calibrated_cameras(footage, rig)
    except InputError as error:
        yield Finding("error", "calibration", str(error))
    if footage is not None and cameras:
        sizes = list(_check_sizes(footage, cameras))
        yield from sizes
        cameras = [] if any(size.level == "error" for size in sizes) else \
            [camera.resized(footage.sizes[camera.name]) for camera in cameras]
    if cameras:
        yield from check_rig(cameras)
    if footage is not None:
        yield from _check_footage(footage, cameras, backgrounds, LIVE_SECONDS if footage.live else seconds)


def _check_sizes(footage: Footage, cameras: Sequence[Camera]) -> Iterator[Finding]:
    for camera in cameras:
        size = footage.sizes[camera.name]
        try:
            if camera.resized(size) is not camera:
                yield Finding("warning", "sizes",
                              f"{camera.name} was calibrated at {camera.size[0]}x{camera.size[1]} and is rescaled to "
                              f"{size[0]}x{size[1]}; that holds only if both modes show the same view")
        except InputError as error:
            turned = "; the video and the calibration are a quarter turn apart" * (size == camera.size[::-1])
            yield Finding("error", "sizes", f"{error}{turned}")
    if all(camera.size == footage.sizes[camera.name] for camera in cameras):
        yield Finding("ok", "sizes", _each({name: f"{size[0]}x{size[1]}" for name, size in footage.sizes.items()}))


def _check_footage(footage: Footage, cameras: Sequence[Camera], backgrounds: str | Path | None,
                   seconds: float) -> Iterator[Finding]:
    samples = {name: source.sample(SAMPLES) for name, source in footage.sources.items()}
    stamps: dict[str, list[float]] = {name: [] for name in footage.sources}
    faults: list[str] = []
    compare = len(cameras) > 1 and not footage.live

    def read(name: str, frames: Stream) -> Flow:
        def noted() -> Stream:
            for time, image in frames:
                stamps[name].append(time)
                if compare:
                    yield time, image
                elif footage.live:
                    samples[name] = [image]

        return measure_flow(noted())

    flows = read_each(footage, read, grey=not footage.live, seconds=seconds, faults=faults)
    yield from (Finding("error", "footage", fault) for fault in faults)
    yield from _check_rates(footage, stamps)
    try:
        rooms = {} if backgrounds is None else read_backgrounds(backgrounds, footage.sources)
    except InputError as error:
        rooms = {}
        yield Finding("error", "backgrounds", str(error))
    yield from check_images(samples, rooms)
    if compare:
        yield from check_timing(cameras, flows, footage.offsets, 1 / footage.fps,
                                partial(check_tracking, footage, cameras, rooms))
    elif len(footage.sources) > 1:
        yield Finding("unknown", "offsets", "cannot tell without recordings and a calibration that fits them")


def _check_rates(footage: Footage, stamps: Mapping[str, Sequence[float]]) -> Iterator[Finding]:
    steps = {name: np.diff(times) for name, times in stamps.items() if len(times) > 1}
    rates = {name: 1 / steps[name].mean() if source.live and name in steps else source.fps
             for name, source in footage.sources.items()}
    told = _each({name: f"{rate:.4g} fps" for name, rate in rates.items()})
    if min(rates.values()) < LOW_FPS:
        yield Finding("warning", "frame rates", f"{told}; quick limbs get lost under {LOW_FPS:g} fps. Webcams slow "
                      "down in dim light, and when several share one USB bus")
    elif max(rates.values()) > (1 + (0.1 if footage.live else SAME_RATE)) * min(rates.values()):
        yield Finding("warning", "frame rates", f"{told}; frames are paired by time, so some have fewer views")
    else:
        yield Finding("ok", "frame rates", told)
    for name, step in steps.items():
        dropped = np.maximum(np.round(step / np.median(step)) - 1, 0).sum()
        if dropped > DROPPED_SHARE * len(step):
            yield Finding("warning", "frame rates",
                          f"{name} drops {dropped / (dropped + len(step)):.0%} of its frames, with gaps of up to "
                          f"{step.max():.2f} s; record to a faster disk, or at a smaller size")
    lengths = {name: source.count / source.fps for name, source in footage.sources.items() if source.count}
    if lengths:
        told = _each({name: f"{length:.2f} s" for name, length in lengths.items()})
        if footage.expected_count == 0:
            yield Finding("error", "lengths", f"{told}; with these offsets the videos share no time")
        elif np.ptp(list(lengths.values())) > 1.5 / min(rates.values()) and not footage.whole_span:
            yield Finding("warning", "lengths", f"{told}; only the span that all share is tracked, unless --whole-span")
        else:
            yield Finding("ok", "lengths", told)


def _each(values: Mapping[str, str]) -> str:
    """One value if all the cameras have it, and otherwise each camera's."""
    distinct = set(values.values())
    return distinct.pop() if len(distinct) == 1 else ", ".join(f"{name} {value}" for name, value in values.items())
