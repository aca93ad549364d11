"""The tracker node's files: a result, and a video of the overlays."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from kde_tracker.arrays import Image
from kde_tracker.errors import InputError
from kde_tracker.io.results import ResultWriter
from kde_tracker.io.video_writer import VideoWriter, video_format
from kde_tracker.render.overlay import Mosaic
from kde_tracker.tracking.person import Person

logger = logging.getLogger(__name__)


class Recorder:
    """Creates its files at the first frame. An existing file is kept, so a restarted node loses nothing."""

    def __init__(self, result: str, video: str) -> None:
        self._result_path, self._video_path = (Path(path).expanduser() if path else None for path in (result, video))
        for path in filter(None, (self._result_path, self._video_path)):
            if not path.parent.is_dir():
                raise InputError(f"cannot write {path}: there is no folder {path.parent}; create it first")
        if video:
            video_format(video)
        self._files = ExitStack()
        self._result: ResultWriter | None = None
        self._video: VideoWriter | None = None
        self._frame, self._time, self._elapsed = -1, 0.0, 0.0

    def write(self, seconds: float, period: float, sizes: Mapping[str, tuple[int, int]], images: Mapping[str, Image],
              people: Sequence[Person]) -> None:
        """Add a frame. Skipped frames keep their numbers, by `period`. After an `OSError`, nothing more is written."""
        gap = seconds - self._time if self._frame >= 0 and seconds > self._time else period
        self._frame, self._time, self._elapsed = self._frame + max(round(gap / period), 1), seconds, self._elapsed + gap
        try:
            if self._result_path:
                self._result = self._result or self._files.enter_context(ResultWriter(_unused(self._result_path)))
                self._result.write(self._frame, people)
            if self._video_path:
                if not self._video:
                    self._video = self._files.enter_context(VideoWriter(_unused(self._video_path), 1 / period))
                    self._mosaic = Mosaic(sizes)
                self._video.write(self._mosaic.draw(images, people), self._elapsed)
        except OSError:
            with suppress(OSError):
                self.close()
            raise

    def close(self) -> None:
        self._result_path = self._video_path = None
        self._files.close()


def _unused(path: Path) -> Path:
    """`path`, or else the first free one of name_2, name_3..."""
    numbered = (path.with_stem(f"{path.stem}_{number}") for number in itertools.count(2))
    free = next(option for option in itertools.chain([path], numbered) if not option.is_file())
    logger.info("writing %s", free)
    return free
