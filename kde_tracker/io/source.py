"""What every source of images has in common."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.pictures import Size, check_size, mirror, resized, same_shape

DEFAULT_FPS = 30.0
FPS_RANGE = (0.01, 10000.0)
Frames = Generator[tuple[float, Image], None, None]
NumberedFrames = Generator[tuple[int, float, Image], None, None]


class Source(ABC):
    """One camera's images, as a player shows them."""

    label: str  # how messages name it; never holds a password
    fps: float = DEFAULT_FPS  # the usual rate
    count: int | None = None  # how many frames it says that it has
    counted: bool = False  # `count` is exact, not an estimate
    lossless: bool = False  # faint values are meant, not noise from a video codec
    stamped: bool = False  # its times are on a clock that other sources share, as in a bag; otherwise they start at 0
    files: Sequence[Path] = ()  # what it reads
    info: Any = None  # the CameraInfo recorded with it
    focal: float = 0.0  # in lengths of the longer side, if its tags tell
    live: bool = False  # it sets its own pace and cannot be replayed
    mirrored: bool = False  # it holds a mirror image, which is flipped back
    stored_size: Size | None = None  # upright, if its pixels are not square; known once a frame has been read

    @abstractmethod
    def _read(self, grey: bool, threads: int) -> NumberedFrames:
        """`numbered_frames`, before any mirroring."""

    def frames(self, grey: bool = False, threads: int = 0) -> Frames:
        """Yield (seconds, image) from the start. `threads` limits a decoder; 0 lets it choose.

        Raises `InputError` if the source cannot be opened, or once it stalls, vanishes or is cut short.
        """
        with closing(self.numbered_frames(grey, threads)) as frames:
            for _, seconds, image in frames:
                yield seconds, image

    def numbered_frames(self, grey: bool = False, threads: int = 0) -> NumberedFrames:
        """`frames`, each after its position among all `count` of them, those that cannot be read included."""
        with closing(self._read(grey, threads)) as frames:
            for position, seconds, image in frames:
                yield position, seconds, mirror(image, self.mirrored)

    def depths(self) -> Generator[tuple[float, Array], None, None]:
        """Its frames read as depth images, each after its position."""
        raise InputError(f"{self.label} cannot be given as depth; give a folder of 16-bit images, or a 16-bit video")

    def sample(self, count: int) -> list[Image]:
        """Up to `count` images spread over the recording; none if it is live."""
        return [] if self.live else [mirror(image, self.mirrored) for image in self._sample(count)]

    def _sample(self, count: int) -> list[Image]:
        images: list[Image] = []
        step = max(-(-(self.count or 0) // count), 1) if self.count else max(round(self.fps), 1)
        with suppress(InputError), closing(self._read(False, 0)) as frames:  # a full reading reports the damage
            images.extend(image for _, _, image in islice(frames, 0, step * count, step))
        return images

    @cached_property
    def shown_size(self) -> Size:
        """The width and height of the first frame."""
        with closing(self.frames(threads=1)) as frames:
            for _, image in frames:
                return check_size((image.shape[1], image.shape[0]), self.label)
        raise InputError(f"{self.label} has no frames; check that it was recorded")

    def is_unstretched(self, size: Size) -> bool:
        """Whether `size` has the shape in which non-square pixels are stored, which is what most tools read."""
        return not same_shape(size, self.shown_size) and same_shape(size, self.stored_size or self.shown_size)

    def like_frames(self, picture: Array) -> Array:
        """A background or a mask of this recording, stretched and flipped as its frames are."""
        if self.is_unstretched((picture.shape[1], picture.shape[0])):
            picture = resized(picture, self.shown_size)
        return mirror(picture, self.mirrored)

    def set_rate(self, fps: float) -> None:
        """Give a recording its true frame rate, or ask a device for this one."""
        if not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
            raise InputError(f"the frame rate is {fps:g}; give one from {FPS_RANGE[0]:g} to {FPS_RANGE[1]:g} frames "
                             "per second")
        self._set_rate(fps)

    def _set_rate(self, fps: float) -> None:
        raise InputError(f"{self.label} is timed by its own clock, so a frame rate does not apply; leave out fps")

    def set_mode(self, size: Size | None, pixel_format: str | None) -> None:
        """Ask a device for this size and pixel format."""
        if size or pixel_format:
            raise InputError(f"a size and a pixel format can be asked only of a camera device, not of {self.label}; "
                             "leave them out")
