"""The last few frames. Votes come late, so a new hypothesis starts at their frame and catches up through the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kde_tracker.appearance.colours import NO_DEPTH
from kde_tracker.arrays import Array
from kde_tracker.fitting.terms.silhouette import Sight

CATCHING_STEP = 0.03  # seconds; at a higher frame rate, frames are skipped in catching up
MOST_BYTES = 200 << 20  # of the images that are kept; beyond it, every second frame goes


@dataclass(eq=False)
class Frame:
    time: float  # seconds
    sights: list[Sight]
    bodies: dict[int, Array] = field(default_factory=dict)  # by slot: the vertices of each confirmed person


class RecentFrames:
    def __init__(self) -> None:
        self._frames: list[Frame] = []

    def __iter__(self) -> Iterator[Frame]:
        return iter(self._frames)

    def append(self, frame: Frame, since: float) -> None:
        """Add the newest frame, and drop those from before the time `since`."""
        frames = [kept for kept in self._frames if kept.time >= since]
        if len(frames) * sum(sight.evidence.image.nbytes for sight in frame.sights) > MOST_BYTES:
            frames = frames[::2]
        self._frames = [*frames, frame]

    def forget_depth(self, view: int) -> None:
        """Take a view's depth out of the evidence, since it has been found faulty."""
        for frame in self._frames:
            frame.sights = [sight._replace(evidence=sight.evidence._replace(depth=NO_DEPTH)) if sight.view == view
                            else sight for sight in frame.sights]

    def starting_near(self, time: float, view: int) -> list[Frame]:
        """From the frame whose image in this `view` is nearest to `time`, to the newest. Empty if it has none."""
        gaps = {index: abs(frame.time + sight.lead - time)
                for index, frame in enumerate(self._frames) for sight in frame.sights if sight.view == view}
        if not gaps:
            return []
        first, *later = self._frames[min(gaps, key=gaps.__getitem__):]
        frames = [first]
        for frame in later:
            if frame.time - frames[-1].time > CATCHING_STEP or frame is later[-1]:
                frames.append(frame)
        return frames
