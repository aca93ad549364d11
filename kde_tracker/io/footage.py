"""Several cameras' recordings as one sequence of frame sets, decoded ahead in the background."""

import logging
import math
import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import cv2

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.companions import Companions, Follower
from kde_tracker.io.names import match_names
from kde_tracker.io.pairing import Stream, pair_by_time
from kde_tracker.io.pictures import Size, resized, same_shape
from kde_tracker.io.prefetch import prefetched
from kde_tracker.io.source import Source
from kde_tracker.io.sources import Spec, find_sources

log = logging.getLogger(__name__)

MAX_DECODER_THREADS = 4  # per camera; each holds frames of its own
MAX_LABEL = 32  # a mask whose values go no higher holds labels, not shades
ROUNDING = 0.001  # seconds by which containers round a frame's time


class View(NamedTuple):
    image: Image
    mask: Array | None
    depth: Array | None
    pose: Array | None


Paired = tuple[int, float, dict[str, tuple[float, View]]]  # as `pair_by_time` gives them


@dataclass(frozen=True, eq=False)
class FrameSet:
    """The views of one moment. A camera with no frame near it is absent."""

    index: int  # the frame number of the fastest camera
    time: float  # seconds
    images: dict[str, Image]
    stamps: dict[str, float]  # each view's own time
    masks: dict[str, Array] | None  # uint8 (height, width), 255 on people and 0 elsewhere
    depths: dict[str, Array] | None = None  # uint16 millimetres, 0 for none
    poses: dict[str, Array] | None = None  # of cameras that move: (4, 4), from the optical frame to the world

    @property
    def extras(self) -> dict[str, Any]:
        """The keyword arguments of `Tracker.track`."""
        return {"stamps": self.stamps, "masks": self.masks, "depths": self.depths, "poses": self.poses}


class Footage:
    """Iterate to get each `FrameSet`; recordings can be iterated again.

    `inputs`, `masks`, `depth` and `topics` are as `sources.find_sources` takes them; a bag brings its own depth and
    poses. `fps` is the true rate of videos and image folders; with `size` and `pixel_format`, it is also what devices
    are asked for. `mirrored` footage is flipped back, with its masks and depth. `offsets` are seconds added to a
    camera's times. Only the span that all cameras share is given, unless `whole_span` is set or the sources are live or
    in a bag. `start` and `end`, in seconds, cut it further, and frames keep their numbers and times. A source that
    fails is reported, and the rest carry on.
    """

    def __init__(self, inputs: Sequence[Spec], *, fps: float | None = None, offsets: Mapping[str, float] | None = None,
                 masks: Sequence[Spec] = (), topics: Sequence[str] = (), whole_span: bool = False,
                 mirrored: bool = False, start: float | None = None, end: float | None = None,
                 size: Size | None = None, pixel_format: str | None = None, depth: Sequence[Spec] = ()) -> None:
        self._start, self._end = -math.inf if start is None else start, math.inf if end is None else end
        if not 0 <= (start or 0) < self._end:
            raise InputError(f"cannot read from {start or 0:g} s to {self._end:g} s; give a start of 0 or more, and a "
                             "later end")
        self.sources, self.mirrored = find_sources(inputs, topics), mirrored
        for source in self.sources.values():
            source.mirrored = mirrored
            source.set_mode(size, pixel_format)
            if fps is not None:
                source.set_rate(fps)
        self.offsets = dict(offsets or {})
        for name, offset in self.offsets.items():
            if name not in self.sources or not math.isfinite(offset):
                raise InputError(f"cannot offset '{name}' by {offset} s; give a number of seconds for one of "
                                 f"{', '.join(self.sources)}")
        self.masks = self._matched(find_sources(masks), "masks") if masks else {}
        self.depths = self._matched(find_sources(depth), "depth images") if depth else {}
        self.live = any(source.live for source in self.sources.values())
        self.whole_span = whole_span or all(source.live or source.stamped for source in self.sources.values())
        self.notes: list[str] = []  # what was left out or went wrong; each is also logged, once

    @cached_property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """Each camera's width and height, as a player shows them."""
        with ThreadPoolExecutor(len(self.sources)) as pool:
            return dict(zip(self.sources, pool.map(attrgetter("shown_size"), self.sources.values()), strict=True))

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        return [path for kind in (self.sources, self.masks, self.depths) for one in kind.values() for path in one.files]

    @property
    def locates_cameras(self) -> bool:
        """Whether depth or poses come with it, which place a camera that has no calibration."""
        companions = [Companions(source, self.depths.get(name)) for name, source in self.sources.items()]
        return any(one.has_depth or one.moves for one in companions)

    @property
    def fps(self) -> float:
        """The rate of the frame sets: that of the fastest camera."""
        return max(source.fps for source in self.sources.values())

    @property
    def expected_count(self) -> int | None:
        """About how many frame sets there will be, if the sources say."""
        spans = [(self.offsets.get(name, 0), self.offsets.get(name, 0) + source.count / source.fps)
                 for name, source in self.sources.items() if source.count]
        if len(spans) < len(self.sources):
            return None
        starts, ends = zip(*spans, strict=True)
        first, last = (min(starts), max(ends)) if self.whole_span else (max(starts), min(ends))
        return max(round((min(last, self._end) - max(first, self._start)) * self.fps), 0)

    def __iter__(self) -> Generator[FrameSet, None, None]:
        sizes = self.sizes
        threads = min(max((os.cpu_count() or 1) // len(sizes), 1), MAX_DECODER_THREADS)
        with ExitStack() as readers:
            streams = [Stream(name, readers.enter_context(prefetched(self._views(name, sizes[name], threads))),
                              source.fps, source.count, shifted=bool(self.offsets.get(name)))
                       for name, source in self.sources.items()]
            for index, time, views in self._part_of(pair_by_time(streams, self.whole_span, self._note)):
                masks, depths, poses = (
                    {name: given for name, (_, view) in views.items() if (given := getattr(view, part)) is not None}
                    for part in ("mask", "depth", "pose"))
                yield FrameSet(index, time, {name: view.image for name, (_, view) in views.items()},
                               {name: stamp for name, (stamp, _) in views.items()}, masks or None, depths or None,
                               poses or None)

    def _part_of(self, sets: Iterable[Paired]) -> Iterator[Paired]:
        """Those from `start` to `end`. A bag's are counted from its first."""
        stamped, origin, found, seconds = any(source.stamped for source in self.sources.values()), None, False, 0.0
        for paired in sets:
            if origin is None:
                origin = paired[1] if stamped else 0.0
            seconds = paired[1] - origin + ROUNDING
            if seconds >= self._end:
                break
            if seconds >= self._start:
                found = True
                yield paired
        if not found:
            raise InputError(f"no frame lies between the start and the end; the last one read is at {seconds:.2f} s. "
                             "Give both in seconds")

    def _views(self, name: str, size: tuple[int, int], threads: int) -> Generator[tuple[float, View], None, None]:
        """One camera's frames on the common clock, all of the first one's size."""
        offset, source, started = self.offsets.get(name, 0.0), self.sources[name], monotonic()
        with (closing(source.numbered_frames(threads=threads)) as frames, closing(self._masks_of(name, size)) as masks,
              Companions(source, self.depths.get(name)) as companions):
            mask_follower = Follower(masks)
            for number, time, image in frames:
                if (pose := companions.pose(time)) is None and companions.moves:
                    self._note(f"{source.label} has images with no pose near them in time; those are left out")
                    continue
                if source.live and number == 0:  # each counts from its own first frame, and some connect faster
                    offset += monotonic() - started
                scaled = scaled_to(image, size, f"frame {number} of {source.label}")
                if scaled is not image:
                    self._note(f"{source.label} changes size to {image.shape[1]}x{image.shape[0]}; those frames are "
                               f"scaled back to {size[0]}x{size[1]}")
                yield time + offset, View(scaled, mask_follower.at(number), companions.depth(number, time), pose)

    def _masks_of(self, name: str, size: tuple[int, int]) -> Generator[tuple[int, Array], None, None]:
        """Each mask after its position, by which it is matched: a segmenter seldom keeps the video's times."""
        if name not in self.masks:
            return
        source = self.masks[name]
        with closing(source.numbered_frames(grey=True, threads=1)) as frames:
            for position, _, mask in frames:
                if source.lossless and mask.max() <= MAX_LABEL:
                    mask = cv2.threshold(mask, 0, 255, cv2.THRESH_BINARY)[1]
                mask = scaled_to(self.sources[name].like_frames(mask), size, f"a mask in {source.label}")
                yield position, cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]

    def _matched(self, found: dict[str, Source], what: str) -> dict[str, Source]:
        """Masks or depth images, by the name of their camera."""
        if len(found) == len(self.sources) == 1:
            found = dict(zip(self.sources, found.values(), strict=True))
        matched = {name: found[other] for name, other in match_names(self.sources, found, f"the {what} are").items()}
        if not matched:
            raise InputError(f"the {what} are for {', '.join(found)}, but the cameras are {', '.join(self.sources)}; "
                             "name each of their videos or folders after its camera")
        for name, source in self.sources.items():
            if name not in matched:
                log.warning("there are no %s for %s; it is tracked from its images", what, name)
            elif matched[name].count != source.count and matched[name].counted and source.counted:
                raise InputError(f"{matched[name].label} has {matched[name].count} {what}, but {source.label} has "
                                 f"{source.count} frames; give one for every frame")
        return matched

    def _note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            log.warning("%s", message)


def scaled_to(image: Array, size: tuple[int, int], what: str) -> Array:
    """`image` at this width and height. Its aspect ratio must agree, to within the rounding of a side."""
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    if not same_shape((width, height), size):
        raise InputError(f"{what} is {width}x{height}, another shape than the camera's {size[0]}x{size[1]}; "
                         "keep the camera's whole view, uncropped and upright")
    return resized(image, size)
