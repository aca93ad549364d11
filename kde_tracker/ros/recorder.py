"""The tracker node's files: a result, and a video of the overlays."""

import itertools
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from kde_tracker.arrays import Image
from kde_tracker.io.outputs import check_outputs
from kde_tracker.io.results import ResultWriter
from kde_tracker.io.video_writer import VideoWriter, video_format
from kde_tracker.render.overlay import Mosaic
from kde_tracker.tracking.person import Person

logger = logging.getLogger(__name__)


class Recorder:
    """Creates its files at the first frame. An existing file is kept, so a restarted node loses nothing.

    A file that cannot be written is entered in `faults`, and the other goes on. The result is taken up again, and
    taken out of `faults`, as soon as it can be; a video cannot be.
    """

    def __init__(self, result: str, video: str, faults: dict[str, str] | None = None, mirrored: bool = False) -> None:
        self._result_path, self._video_path = (Path(path).expanduser() if path else None for path in (result, video))
        check_outputs(filter(None, (self._result_path, self._video_path)), [])
        if video:
            video_format(video)
        self.faults = {} if faults is None else faults
        self._files, self._mirrored = ExitStack(), mirrored
        self._result: ResultWriter | None = None
        self._video: VideoWriter | None = None
        self._frame, self._time, self._elapsed = -1, 0.0, 0.0

    def write(self, seconds: float, period: float, sizes: Mapping[str, tuple[int, int]], images: Mapping[str, Image],
              people: Sequence[Person]) -> None:
        """Add a frame. Skipped frames keep their numbers, by `period`."""
        if self._frame < 0:
            self._result_path, self._video_path = (path and _unused(path)
                                                   for path in (self._result_path, self._video_path))
        gap = seconds - self._time if self._frame >= 0 and seconds > self._time else period
        self._frame, self._time, self._elapsed = self._frame + max(round(gap / period), 1), seconds, self._elapsed + gap
        if self._result_path:
            self._write_rows(self._result_path, people, self._mirrored * next(iter(sizes.values()))[0])
        if self._video_path:
            try:
                if not self._video:
                    self._video, self._mosaic = VideoWriter(self._video_path, 1 / period), Mosaic(sizes)
                self._video.write(self._mosaic.draw(images, people), self._elapsed)
            except OSError as error:
                self._fail("overlay_video", f"stopped writing {self._video_path}", error, "restart the node")
                with suppress(OSError):
                    self._close_video()

    def close(self) -> None:
        self._result_path = None
        with self._files:
            self._close_video()

    def _write_rows(self, path: Path, people: Sequence[Person], mirrored_width: int) -> None:
        try:
            self._result = self._result or self._files.enter_context(ResultWriter(path, mirrored_width))
            self._result.write(self._frame, people)
            if people and "result" in self.faults:
                self._result.flush()
                del self.faults["result"]
                logger.info("writing %s again", path)
        except OSError as error:
            self._fail("result", f"cannot write {path}", error, "it goes on, without the rows until then")

    def _close_video(self) -> None:
        video, self._video, self._video_path = self._video, None, None
        if video:
            video.close()

    def _fail(self, key: str, what: str, error: OSError, then: str) -> None:
        message = f"{what} ({os.strerror(error.errno) if error.errno else error}); make room on its disk, and {then}"
        if self.faults.get(key) != message:
            logger.error("%s", message)
        self.faults[key] = message


def _unused(path: Path) -> Path:
    """`path`, or else the first free one of name_2, name_3..."""
    numbered = (path.with_stem(f"{path.stem}_{number}") for number in itertools.count(2))
    free = next(option for option in itertools.chain([path], numbered) if not option.is_file())
    logger.info("writing %s", free)
    return free
