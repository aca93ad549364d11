"""A few telling moments of a trial as pictures: from its overlay, from its footage, or as stick figures."""

import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.footage import ROUNDING
from kde_tracker.io.results import PIXEL_COLUMNS
from kde_tracker.io.sources import source_of
from kde_tracker.io.tables import open_table
from kde_tracker.io.tracks import Track
from kde_tracker.offline.analysis import Analysis
from kde_tracker.offline.verdict import Verdict
from kde_tracker.render.overlay import draw_people
from kde_tracker.tracking.person import Person

COUNT = 6
LONGEST_SIDE = 640  # pixels
SKETCH_SIZE, SKETCH_SCALE = (420, 480), 210.0  # pixels, and pixels to the metre
BACKDROP, FLOOR = (52, 44, 38), (110, 100, 92)  # BGR


class Moment(NamedTuple):
    track: Track
    row: int
    label: str

    @property
    def frame(self) -> int:
        return int(self.track.frames[self.row])

    @property
    def time(self) -> float:
        return float(self.track.times[self.row] - self.track.time_origin)

    def with_pixels(self, pixels: Array) -> Person:
        track, row = self.track, self.row
        return Person(0, self.time, track.states[row], 0 * track.states[row], track.deviations[row], track.joints[row],
                      track.seen[row], track.proportions[row], True, track.placed, {"": pixels})


def key_moments(analysis: Analysis, verdict: Verdict) -> list[Moment]:
    """Up to `COUNT`, in order of time: doubtful ones, a stride or repetitions, and the rest evenly spread."""
    track = analysis.track
    times = track.times - track.time_origin
    wanted = [((start + end) / 2 - track.time_origin, "in doubt")
              for start, end in sorted(verdict.times, key=lambda span: span[0] - span[1])[:2]]
    middle = max(len(analysis.steps) // 2 - 1, 0)
    wanted += [(step.heel_strike, f"{step.side} heel strike") for step in analysis.steps[middle:middle + 2]]
    for exercise in analysis.exercises[:2]:
        for number in sorted({1, len(exercise.repetitions)}):
            one = exercise.repetitions[number - 1]
            wanted += [(one.start, f"repetition {number} starts"), (one.turn, f"repetition {number} turns")]
    rows = {int(np.abs(times - time).argmin()): label for time, label in wanted[:COUNT]}
    while len(rows) < min(COUNT, len(track)):  # next, the row that is farthest from those taken
        rows[int(np.abs(times[:, None] - times[list(rows)]).min(axis=1).argmax()) if rows else len(track) // 2] = ""
    return [Moment(track, row, rows[row]) for row in sorted(rows)]


def sketches(moments: Sequence[Moment]) -> list[Image]:
    """Stick figures, each seen from ahead and to the person's right."""
    pictures = []
    for moment in moments:
        joints, yaw = moment.track.joints[moment.row], moment.track.states[moment.row, 3] + np.radians(30)
        plane = np.column_stack([joints[:, :2] @ (np.cos(yaw), np.sin(yaw)), -joints[:, 2]]) * SKETCH_SCALE
        shift = np.divide(SKETCH_SIZE, 2) - (plane.min(axis=0) + plane.max(axis=0)) / 2
        picture = np.full((*SKETCH_SIZE[::-1], 3), BACKDROP, np.uint8)
        if moment.track.placed:
            cv2.line(picture, (0, round(shift[1])), (SKETCH_SIZE[0], round(shift[1])), FLOOR)
        pictures.append(draw_people(picture, "", [moment.with_pixels(plane + shift)]))
    return pictures


def from_overlay(video: str | Path, moments: Sequence[Moment], tracks: Sequence[Track], start: float) -> list[Image]:
    """An overlay has a picture for each frame that was read, but does not say at how many seconds it starts."""
    first, last = (end(int(track.frames[row]) for track in tracks) for end, row in ((min, 0), (max, -1)))
    skipped = math.ceil((start - ROUNDING) * max(tracks, key=len).fps) if 0 <= start < math.inf else math.inf
    if skipped > first:
        raise InputError(f"the result cannot have been tracked from {start:g} s, as it has frame {first}; give the "
                         "--start that 'track' was given")
    numbers = [moment.frame - int(skipped) for moment in moments]
    pictures = _frames(video, {last - int(skipped), *numbers},
                       "give the overlay of this result, and the --start that 'track' was given, if any")
    return [pictures[number][0] for number in numbers]


def from_footage(video: str | Path, moments: Sequence[Moment], result: str | Path) -> list[Image]:
    """A lone camera's frames, with the skeleton drawn where the `result` says that it is in them."""
    with open_table(result, required=("frame", "person")) as table:
        has_pixels = set(PIXEL_COLUMNS) <= set(table.columns)
        cells = table.read(["frame", "person", *PIXEL_COLUMNS]).numbers if has_pixels else np.empty((0, 0))
    if not np.isfinite(cells[:, 2:]).any():
        raise InputError(f"{result} has no pixels, as only one camera's result does; give the video from "
                         "'track --overlay' as --overlay, in place of --video")
    pictures = _frames(video, {moment.frame for moment in moments}, "give the footage that was tracked")
    drawn = []
    for moment in moments:
        picture, scale = pictures[moment.frame]
        pixels = cells[(cells[:, :2] == (moment.frame, moment.track.id)).all(axis=1)][0, 2:].reshape(-1, 2)
        drawn.append(draw_people(picture.copy(), "", [moment.with_pixels(pixels)], scale))
    return drawn


def _frames(video: str | Path, numbers: set[int], remedy: str) -> dict[int, tuple[Image, float]]:
    """These frames, made small, each with the factor by which it was."""
    source, found = source_of(Path(video).absolute()), {}
    if source.live:
        raise InputError(f"{source.label} is a live camera; {remedy}")
    with closing(source.numbered_frames()) as frames:
        for number, _, image in frames:
            if number in numbers:
                scale = min(LONGEST_SIDE / max(image.shape[:2]), 1.0)
                found[number] = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), scale
            if number >= max(numbers):
                break
    if missing := numbers - set(found):
        raise InputError(f"{video} is shorter than the result: it has no frame {min(missing)}; {remedy}")
    return found
