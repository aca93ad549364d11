"""Which views to track together, and when. This knows stamps and arrival times, and nothing of ROS."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any, NamedTuple

JUMP = 0.5  # seconds; a stamp further than this from the others belongs to another run of the clock
DOUBT = 3.0  # seconds for which cameras that lag by more than that count as held up, not as on another clock
WINDOW = 0.9  # frame periods that the stamps of one set may span
USUAL_PERIOD = 1 / 30  # seconds, until a camera's own is known
MAX_WAITING = 32  # views per camera


class View(NamedTuple):
    stamp: float  # seconds
    arrival: float  # seconds, on a steady clock
    image: Any
    mask: Any = None


@dataclass
class _Stream:
    waiting: deque[View] = field(default_factory=deque)
    gaps: deque[float] = field(default_factory=lambda: deque(maxlen=9))
    period: float = USUAL_PERIOD
    stamp: float = -math.inf  # of the last view that was in order
    heard: float = -math.inf  # when that arrived
    stray: View | None = None  # its last view, if that was far from the others in time
    strayed: float = -math.inf  # since when its views have been
    awaited: bool = True


class ViewMatcher:
    """Makes sets of views, at most one per camera, that lie within one frame period. The sets' times always rise.

    Cameras need share neither a trigger nor a rate. One that keeps the others waiting for `max_wait` seconds is left
    out until it is on time again. When most cameras' stamps jump back, as in a looping bag, the matcher follows them.
    """

    def __init__(self, names: list[str], max_wait: float) -> None:
        self.max_wait = max_wait
        self.time = -math.inf  # the newest stamp of the last set
        self.restarts = 0  # how often time has jumped back
        # Views left out, by camera and reason: "skipped" for a newer one, "disordered", "late", or "off_clock".
        self.dropped: Counter[tuple[str, str]] = Counter()
        self._streams = {name: _Stream() for name in names}
        self._newest: View | None = None

    @property
    def period(self) -> float:
        """The fastest camera's frame period, in seconds."""
        return min((stream.period for stream in self._streams.values() if stream.gaps), default=USUAL_PERIOD)

    def add(self, name: str, view: View) -> None:
        stream = self._streams[name]
        if self._newest and not _on_one_clock(self._newest, view):
            self.dropped[name, "off_clock"] += stream.stray is not None
            if stream.stray is None:
                stream.strayed = view.arrival if stream.heard > -math.inf else -math.inf
            stream.stray = view
            self._follow_majority(view)
            return
        stream.stray = None
        if view.stamp <= stream.stamp:
            self.dropped[name, "disordered"] += 1
            return
        if stream.stamp > -math.inf:
            stream.gaps.append(view.stamp - stream.stamp)
            stream.period = median_low(stream.gaps)
        stream.stamp, stream.heard = view.stamp, view.arrival
        if self._newest is None or view.stamp > self._newest.stamp:
            self._newest = view._replace(image=None, mask=None)
        delay = (view.arrival - view.stamp) - (self._newest.arrival - self._newest.stamp)
        stream.awaited = delay < self.max_wait or view.stamp > self.time
        if view.stamp <= self.time:
            self.dropped[name, "late"] += 1
            return
        stream.waiting.append(view)
        if len(stream.waiting) > MAX_WAITING:
            stream.waiting.popleft()
            self.dropped[name, "skipped"] += 1

    def patience(self, now: float) -> float:
        """Seconds until the waiting views are given out even if nothing more arrives."""
        arrivals = [stream.waiting[0].arrival for stream in self._streams.values() if stream.waiting]
        return min(arrivals, default=math.inf) + self.max_wait - now

    def pop(self, now: float, backlog: float = 0.0) -> dict[str, View]:
        """The newest set that is complete, or nothing yet. Older ones go first if they are within `backlog` seconds."""
        ready = {name: stream.waiting for name, stream in self._streams.items() if stream.waiting}
        if not ready:
            return {}
        oldest = min(waiting[0].stamp for waiting in ready.values())
        reached = min(waiting[-1].stamp for waiting in ready.values())
        time, window = oldest if reached - oldest <= backlog else reached, WINDOW * self.period
        due = [stream for stream in self._streams.values()
               if stream.awaited and not stream.waiting and stream.stamp + stream.period < time + window]
        if due and self.patience(now) > 0:
            return {}
        for stream in due:
            stream.awaited = False
        views = {}
        for name, waiting in ready.items():
            while len(waiting) > 1 and abs(waiting[1].stamp - time) < abs(waiting[0].stamp - time):
                waiting.popleft()
                self.dropped[name, "skipped"] += 1
            if waiting[0].stamp <= time + window:
                views[name] = waiting.popleft()
        self.time = max(view.stamp for view in views.values())
        for name, waiting in ready.items():
            while waiting and waiting[0].stamp <= self.time:
                waiting.popleft()
                self.dropped[name, "skipped"] += 1
        return views

    def _follow_majority(self, view: View) -> None:
        """Move to `view`'s clock if more cameras are on it than on the present one."""
        moved = {name: stream.stray for name, stream in self._streams.items()
                 if stream.stray and abs(stream.stray.stamp - view.stamp) < JUMP}
        stayed = sum(not stream.stray and view.arrival - stream.heard < JUMP for stream in self._streams.values())
        if len(moved) <= stayed:
            return
        if self._newest and view.stamp < self._newest.stamp:
            if any(stray.stamp > self._streams[name].stamp and view.arrival - self._streams[name].strayed < DOUBT
                   for name, stray in moved.items()):
                return  # their own stamps still rise, so they may only have been held up
            self.restarts += 1
            self.time = -math.inf
        self._newest = None
        for name, stream in self._streams.items():
            self.dropped[name, "skipped"] += len(stream.waiting)
            stream.waiting.clear()
            stream.stamp = -math.inf
        for name, stray in sorted(moved.items(), key=lambda entry: entry[1].stamp):
            self.add(name, stray)


def _on_one_clock(newest: View, view: View) -> bool:
    return -JUMP < view.stamp - newest.stamp < JUMP + max(view.arrival - newest.arrival, 0)
