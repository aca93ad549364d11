"""What comes with a recording's images: depth from files or from its bag, and the poses of a camera that moves."""

import math
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.geometry.trajectory import Trajectory
from kde_tracker.io.pictures import mirror
from kde_tracker.io.source import Source
from kde_tracker.io.sources import BagSource


class Follower:
    """Of pictures in the order of their keys, gives the one within `tolerance` of each key that is asked for."""

    def __init__(self, pictures: Iterator[tuple[float, Array]], tolerance: float = 0.5) -> None:
        self._pictures, self._tolerance = pictures, tolerance
        self._next: tuple[float, Array | None] = -math.inf, None

    def at(self, key: float) -> Array | None:
        while self._next[0] < key - self._tolerance:
            self._next = next(self._pictures, (math.inf, None))
        return self._next[1] if self._next[0] < key + self._tolerance else None


class Companions(ExitStack):
    """For one pass over a `source`. Files of `depth` go by position, and a bag's own by stamp. A context manager."""

    def __init__(self, source: Source, depth: Source | None = None) -> None:
        super().__init__()
        if depth and source.live:
            raise InputError(f"{source.label} is live, so recorded depth does not go with it; leave out the depth")
        bag = source.camera if isinstance(source, BagSource) else None
        self.has_depth, self.moves = bool(depth or (bag and bag.depth_topic)), bool(bag and bag.moves)
        self._by_stamp, self._mirrored = depth is None, source.mirrored
        depths = self.enter_context(closing(depth.depths() if depth else bag.depths() if bag else _nothing()))
        self._depths = Follower(depths, 0.5 / source.fps if self._by_stamp else 0.5)
        self._poses, self._trajectory = bag.poses() if bag and bag.moves else _nothing(), Trajectory()

    def depth(self, position: int, stamp: float) -> Array | None:
        depth = self._depths.at(stamp if self._by_stamp else position)
        return None if depth is None else mirror(depth, self._mirrored)

    def pose(self, stamp: float) -> Array | None:
        while self._trajectory.latest < stamp and (stamped := next(self._poses, None)):
            self._trajectory.add(*stamped)
        return self._trajectory.at(stamp)


def _nothing() -> Generator[tuple[float, Array], None, None]:
    yield from ()
