"""Several cameras' recordings as one sequence of frame sets, decoded ahead in the background."""

import logging
import math
import os
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import monotonic

import cv2

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.pairing import Stream, pair_by_time
from kde_tracker.io.prefetch import prefetched
from kde_tracker.io.source import DEFAULT_FPS, Source
from kde_tracker.io.sources import Spec, find_sources

log = logging.getLogger(__name__)

MAX_DECODER_THREADS = 4  # per camera; each holds frames of its own
MAX_LABEL = 32  # a mask whose values go no higher holds labels, not shades
View = tuple[Image, Array | None]  # an image and its mask


@dataclass(frozen=True, eq=False)
class FrameSet:
    """The views of one moment. A camera with no frame near it is absent."""

    index: int  # the frame number of the fastest camera
    time: float  # seconds
    images: dict[str, Image]
    stamps: dict[str, float]  # each view's own time
    masks: dict[str, Array] | None  # uint8 (height, width), 255 on people and 0 elsewhere


class Footage:
    """Iterate to get each `FrameSet`; recordings can be iterated again.

    `inputs`, `masks` and `topics` are as `sources.find_sources` takes them. `fps` is the rate of image folders.
    `offsets` are seconds added to a camera's times. Only the span that all cameras share is given, unless `whole_span`
    is set or the sources are live or in a bag. A source that fails is reported, and the rest carry on.
    """

    def __init__(self, inputs: Sequence[Spec], *, fps: float = DEFAULT_FPS, offsets: Mapping[str, float] | None = None,
                 masks: Sequence[Spec] = (), topics: Sequence[str] = (), whole_span: bool = False) -> None:
        self.sources = find_sources(inputs, fps, topics)
        self.offsets = dict(offsets or {})
        for name, offset in self.offsets.items():
            if name not in self.sources or not math.isfinite(offset):
                raise InputError(f"cannot offset '{name}' by {offset} s; give a number of seconds for one of "
                                 f"{', '.join(self.sources)}")
        self.masks = self._matched(find_sources(masks, fps)) if masks else {}
        self.live = any(source.live for source in self.sources.values())
        self.whole_span = whole_span or all(source.live or source.stamped for source in self.sources.values())
        self.notes: list[str] = []  # what was left out or went wrong; each is also logged, once

    @cached_property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """Each camera's width and height, upright."""
        with ThreadPoolExecutor(len(self.sources)) as pool:
            return dict(zip(self.sources, pool.map(_first_size, self.sources.values()), strict=True))

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        return [path for source in [*self.sources.values(), *self.masks.values()] for path in source.files]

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
        return max(round((max(ends) - min(starts) if self.whole_span else min(ends) - max(starts)) * self.fps), 0)

    def __iter__(self) -> Generator[FrameSet, None, None]:
        sizes = self.sizes
        threads = min(max((os.cpu_count() or 1) // len(sizes), 1), MAX_DECODER_THREADS)
        with ExitStack() as readers:
            streams = [Stream(name, readers.enter_context(prefetched(self._views(name, sizes[name], threads))),
                              source.fps, source.count, shifted=bool(self.offsets.get(name)))
                       for name, source in self.sources.items()]
            for index, time, views in pair_by_time(streams, self.whole_span, self._note):
                masks = {name: mask for name, (_, (_, mask)) in views.items() if mask is not None}
                yield FrameSet(index, time, {name: image for name, (_, (image, _)) in views.items()},
                               {name: stamp for name, (stamp, _) in views.items()}, masks or None)

    def _views(self, name: str, size: tuple[int, int], threads: int) -> Generator[tuple[float, View], None, None]:
        """One camera's frames on the common clock, all of the first one's size."""
        offset, source, started = self.offsets.get(name, 0.0), self.sources[name], monotonic()
        mask_number, mask = -1, None
        with closing(source.numbered_frames(threads=threads)) as frames, closing(self._masks_of(name, size)) as masks:
            for number, time, image in frames:
                while mask_number < number:
                    mask_number, mask = next(masks, (number, None))
                if source.live and number == 0:  # each counts from its own first frame, and some connect faster
                    offset += monotonic() - started
                scaled = scaled_to(image, size, f"frame {number} of {source.label}")
                if scaled is not image:
                    self._note(f"{source.label} changes size to {image.shape[1]}x{image.shape[0]}; those frames are "
                               f"scaled back to {size[0]}x{size[1]}")
                yield time + offset, (scaled, mask if mask_number == number else None)

    def _masks_of(self, name: str, size: tuple[int, int]) -> Generator[tuple[int, Array], None, None]:
        """Each mask after its position, by which it is matched: a segmenter seldom keeps the video's times."""
        if name not in self.masks:
            return
        source = self.masks[name]
        with closing(source.numbered_frames(grey=True, threads=1)) as frames:
            for position, _, mask in frames:
                if source.lossless and mask.max() <= MAX_LABEL:
                    mask = cv2.threshold(mask, 0, 255, cv2.THRESH_BINARY)[1]
                mask = scaled_to(mask, size, f"a mask in {source.label}")
                yield position, cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]

    def _matched(self, masks: dict[str, Source]) -> dict[str, Source]:
        if len(masks) == len(self.sources) == 1:
            masks = dict(zip(self.sources, masks.values(), strict=True))
        matched = {name: masks[name] for name in self.sources if name in masks}
        if not matched:
            raise InputError(f"the masks are for {', '.join(masks)}, but the cameras are {', '.join(self.sources)}; "
                             "name each mask video or folder after its camera")
        for name, source in self.sources.items():
            if name not in matched:
                log.warning("there are no masks for %s; it is tracked from its images", name)
            elif matched[name].count != source.count and matched[name].counted and source.counted:
                raise InputError(f"{matched[name].label} has {matched[name].count} masks, but {source.label} has "
                                 f"{source.count} frames; give one mask for every frame")
        return matched

    def _note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            log.warning("%s", message)


def _first_size(source: Source) -> tuple[int, int]:
    with closing(source.frames(threads=1)) as frames:
        for _, image in frames:
            return image.shape[1], image.shape[0]
    raise InputError(f"{source.label} has no frames; check that it was recorded")


def scaled_to(image: Array, size: tuple[int, int], what: str) -> Array:
    """`image` at this width and height. Its aspect ratio must agree, to within the rounding of a side."""
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    if abs(width * size[1] / (height * size[0]) - 1) > 2 / min(width, height, *size):
        raise InputError(f"{what} is {width}x{height}, another shape than the camera's {size[0]}x{size[1]}; "
                         "keep the camera's whole view, uncropped and upright")
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if width > size[0] else cv2.INTER_LINEAR)
