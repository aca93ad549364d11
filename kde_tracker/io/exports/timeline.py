"""The evenly spaced frames of an exported file."""

from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.io.tracks import Track


class Timeline(NamedTuple):
    fps: float
    numbers: Array  # (frames,); marker files count from 1
    times: Array  # (frames,), seconds
    in_gap: Array  # (frames,), bool: the person was not tracked

    @classmethod
    def of(cls, track: Track) -> "Timeline":
        """The frames of `Track.evenly`."""
        in_gap = track.evenly(track.times)[2]
        steps = np.arange(len(in_gap))
        return cls(track.fps, track.frames[0] + 1 + steps, track.times[0] - track.time_origin + steps / track.fps,
                   in_gap)

    def without_gaps(self) -> "Timeline":
        return Timeline(self.fps, *(column[~self.in_gap] for column in (self.numbers, self.times, self.in_gap)))
