"""Checks that the cameras see one motion: at the same time, and where the calibration puts it."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from kde_tracker.calibration.check.findings import Finding, offset_option
from kde_tracker.calibration.timing import MIN_FRAMES, Flow, Match, Offset, combine_offsets, match_pairs
from kde_tracker.geometry.camera import Camera

LEAST_OFFSET = 0.3  # frames
SURE = 3.0  # standard deviations
VAGUE, PLAIN = 1.0, 10.0  # with a deviation over VAGUE frames, only an offset PLAIN times as large is claimed
MAX_MISS = 1.0  # degrees


def check_timing(cameras: Sequence[Camera], flows: Sequence[Flow], given: Mapping[str, float],
                 period: float, misplaced: Callable[[Mapping[str, float]], list[Finding]]) -> Iterator[Finding]:
    """`flows` are already shifted by the `given` offsets; `period` is the seconds per frame.

    A camera that is aimed wrongly can seem late, so offsets are advised only if with them none is `misplaced`.
    """
    matches = match_pairs(cameras, flows)
    needed: dict[str, float] = {}
    timing = list(_check_offsets(cameras, flows, combine_offsets(matches, len(cameras)), given, period, needed))
    if faults := misplaced({**given, **needed}):
        yield from (*faults, Finding("unknown", "offsets", "cannot tell until the calibration is mended"))
    else:
        yield from (*timing, *_check_agreement(cameras, matches))


def _check_offsets(cameras: Sequence[Camera], flows: Sequence[Flow], offsets: Sequence[Offset | None],
                   given: Mapping[str, float], period: float, needed: dict[str, float]) -> Iterator[Finding]:
    """It fills in the offsets that are `needed`."""
    in_step = []
    for camera, flow, offset in zip(cameras, flows, offsets, strict=True):
        if offset is None or offset.deviation > max(VAGUE * period, abs(offset.seconds) / PLAIN):
            reason = "too little moves in it" if len(np.unique(flow.frame)) < MIN_FRAMES else \
                "its motion is slight, repeats itself, or is not what the calibration expects from the other views"
            yield Finding("unknown", "offsets", f"cannot tell for {camera.name}: {reason}. A jump or a few arm swings "
                          "early in the take settle it; if they do not, check its name and calibrate again")
            continue
        frames, deviation = offset.seconds / period, offset.deviation / period
        if abs(frames) > max(LEAST_OFFSET, SURE * deviation):
            needed[camera.name] = given.get(camera.name, 0.0) + offset.seconds
            yield Finding("error" if abs(offset.seconds) > 0.1 else "warning", "offsets",
                          f"events come {abs(frames):.1f} +- {deviation:.1f} frames ({abs(offset.seconds):.3f} s) "
                          f"{'late' if frames < 0 else 'early'} in {camera.name}")
        else:
            in_step.append(f"{camera.name} {round(-frames, 1) + 0:+.1f} +- {deviation:.1f}")
    if in_step:
        yield Finding("ok", "offsets", f"frames late: {', '.join(in_step)}")
    if needed:
        yield Finding("warning", "offsets", f"track with {offset_option({**given, **needed})}")


def _check_agreement(cameras: Sequence[Camera], matches: Mapping[tuple[int, int], Match]) -> Iterator[Finding]:
    misses = {camera.name: np.degrees([match.miss for pair, match in matches.items() if index in pair])
              for index, camera in enumerate(cameras)}
    typical = {name: float(np.median(each)) for name, each in misses.items() if len(each)}
    if not typical:
        return
    worst = max(typical, key=lambda name: typical[name])
    if typical[worst] > MAX_MISS:
        blamed = worst if len(typical) > 2 else " or ".join(typical)
        yield Finding("warning", "calibration", f"{blamed} sees the motion about {typical[worst]:.1f} degrees from "
                      "where the other views put it; if a camera was moved or zoomed, calibrate again")
    else:
        yield Finding("ok", "calibration", f"the views of the motion agree to {max(typical[worst], 0.1):.1f} degrees")
