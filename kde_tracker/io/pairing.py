"""Pairing the frames of cameras that differ in rate, start and length. Each frame is used at most once."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from kde_tracker.errors import InputError

Frame = TypeVar("Frame")

# In periods of the fastest camera. A frame up to `REACH_AHEAD` later than a set joins it; one that just missed joins
# the next, up to `REACH_BACK` later. The overlap keeps a camera that runs half a period apart from changing sides.
REACH_AHEAD, REACH_BACK = 0.499, 0.75
SAME_RATE = 0.97  # so that 29.97 and 30 frames per second count as equally fast
ABSENCE = 1.0  # seconds; a camera that starts later or ends earlier than the others by this much is reported


class Stream(Generic[Frame]):
    """One camera's (time, frame) pairs, with the next one in sight."""

    def __init__(self, name: str, frames: Iterator[tuple[float, Frame]], fps: float, count: int | None = None,
                 shifted: bool = False) -> None:
        self.name, self.fps, self.count, self.shifted = name, fps, count, shifted
        self.taken, self.last_time = 0, -math.inf
        self.error: InputError | None = None
        self._frames = frames
        self._next: list[tuple[float, Frame] | None] = []  # read only when asked for, so a live frame never waits

    @property
    def next_time(self) -> float:
        """Infinite once the stream has ended."""
        if not self._next:
            try:
                self._next.append(next(self._frames, None))
            except InputError as error:
                self.error = error
                self._next.append(None)
        return math.inf if self._next[0] is None else self._next[0][0]

    def take(self) -> tuple[float, Frame]:
        """The frame of `next_time`."""
        taken = self._next.pop()
        assert taken is not None
        self.taken, self.last_time = self.taken + 1, taken[0]
        return taken


def pair_by_time(streams: Sequence[Stream[Frame]], whole_span: bool, note: Callable[[str], None]
                 ) -> Iterator[tuple[int, float, dict[str, tuple[float, Frame]]]]:
    """Yield (frame number, time, {camera: (its time, its frame)}), at the pace of the fastest camera.

    `note` is told what is left out. A stream that fails drops out; if the last to end fails, its error is raised.
    """
    starts = [stream.next_time for stream in streams]
    for stream in streams:
        if stream.error:
            raise stream.error
    fastest = max(stream.fps for stream in streams)
    clock = min((stream for stream in streams if stream.fps > SAME_RATE * fastest), key=lambda stream: stream.shifted)
    if any(stream.fps <= SAME_RATE * fastest for stream in streams):
        rates = ", ".join(f"{stream.name} {stream.fps:.4g}" for stream in streams)
        note(f"the frame rates differ ({rates}); frames are paired by time, and numbered as in {clock.name}")
    if not whole_span:
        _skip_to(max(starts) - REACH_AHEAD / clock.fps, streams, note)
    for stream, start in zip(streams, starts, strict=True):
        if whole_span and min(starts) + ABSENCE < start < math.inf:
            note(f"{stream.name} starts {start - min(starts):.2f} s after the first camera; if its clock is wrong, "
                 "correct it with --offsets")
    running, index, time = list(streams), clock.taken, -math.inf
    first_index = index
    crowded = dict.fromkeys(streams, 0)
    while True:
        ended = [stream for stream in running if stream.next_time == math.inf]
        running = [stream for stream in running if stream not in ended]
        failed = [stream for stream in ended if stream.error]
        if failed and not running:
            raise InputError(". ".join(str(stream.error) for stream in failed))
        for stream in failed:
            note(f"{stream.error}. Going on without {stream.name}")
        if not running:
            break
        time = _next_time(running, clock, time)
        over = [stream for stream in streams if stream not in running and not stream.error
                and time > stream.last_time + 1 / stream.fps - (1 - REACH_AHEAD) / clock.fps]
        if over and not whole_span:
            note(_ending(over[0], running))
            break
        for stream in over:
            if time > stream.last_time + ABSENCE:
                note(f"{stream.name} ends after {stream.taken} frames. Going on without it")
        views = {}
        for stream in running:
            if stream.next_time < time + REACH_AHEAD / clock.fps:
                views[stream.name] = stream.take()
                while views[stream.name][0] < time - 0.5 / clock.fps and stream.next_time <= time:  # a burst
                    views[stream.name] = stream.take()
                    crowded[stream] += 1
        yield index, time, views
        index += 1
    if index == first_index:
        raise InputError("the cameras share no span of time; check the offsets, which are in seconds")
    for stream, count in crowded.items():
        if count:
            note(f"left out {count} frames of {stream.name} that came faster than those of {clock.name}")


def _next_time(running: Sequence[Stream[Frame]], clock: Stream[Frame], previous: float) -> float:
    """The time of the clock camera's next frame or, where it has a gap or has ended, of the others' next."""
    earliest = min(stream.next_time for stream in running)
    if clock.next_time < max(earliest + REACH_BACK / clock.fps, previous + 1.5 / clock.fps):
        return max(clock.next_time, math.nextafter(previous, math.inf))
    return max(earliest, previous + REACH_AHEAD / clock.fps)


def _skip_to(start: float, streams: Sequence[Stream[Frame]], note: Callable[[str], None]) -> None:
    for stream in streams:
        while stream.next_time < start:
            stream.take()
    if skipped := [f"{stream.taken} of {stream.name}" for stream in streams if stream.taken]:
        note(f"left out the first frames, from before every camera had started: {', '.join(skipped)}")


def _ending(shortest: Stream[Frame], running: Sequence[Stream[Frame]]) -> str:
    left = ", ".join(f"{max(stream.count - stream.taken, 1) if stream.count else 'the rest'} of {stream.name}"
                     for stream in running)
    return (f"{shortest.name} ends after {shortest.taken} frames, so the last frames of the others are left out: "
            f"{left}. To track those too, use --whole-span")
