"""What every source of images has in common."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from kde_tracker.arrays import Image
from kde_tracker.errors import InputError

DEFAULT_FPS = 30.0
Frames = Generator[tuple[float, Image], None, None]
NumberedFrames = Generator[tuple[int, float, Image], None, None]


class Source(ABC):
    """One camera's images."""

    label: str  # how messages name it; never holds a password
    fps: float = DEFAULT_FPS  # the usual rate
    count: int | None = None  # how many frames it says that it has
    counted: bool = False  # `count` is exact, not an estimate
    lossless: bool = False  # faint values are meant, not noise from a video codec
    stamped: bool = False  # its times are on a clock that other sources share, as in a bag; otherwise they start at 0
    files: Sequence[Path] = ()  # what it reads
    info: Any = None  # the CameraInfo recorded with it
    live: bool = False  # it sets its own pace and cannot be replayed

    @abstractmethod
    def frames(self, grey: bool = False, threads: int = 0) -> Frames:
        """Yield (seconds, image) from the start. `threads` limits a decoder; 0 lets it choose.

        Raises `InputError` if the source cannot be opened, or once it stalls, vanishes or is cut short.
        """

    def numbered_frames(self, grey: bool = False, threads: int = 0) -> NumberedFrames:
        """`frames`, each after its position among all `count` of them, those that cannot be read included."""
        with closing(self.frames(grey, threads)) as frames:
            for position, (seconds, image) in enumerate(frames):
                yield position, seconds, image

    def sample(self, count: int) -> list[Image]:
        """Up to `count` images spread over the recording; none if it is live."""
        images: list[Image] = []
        if not self.live:
            step = max(-(-(self.count or 0) // count), 1) if self.count else round(self.fps)
            with suppress(InputError), closing(self.frames()) as frames:  # a full reading reports the damage
                images.extend(image for _, image in islice(frames, 0, step * count, step))
        return images
