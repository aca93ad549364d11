"""Writing videos that any player opens: H.264 in 4:2:0, with no ffmpeg program needed."""

from fractions import Fraction
from pathlib import Path
from types import TracebackType

import av
import cv2
from av.video.stream import VideoStream

from kde_tracker.archive import writing
from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.video import Video

FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TICK = Fraction(1, 60000)  # seconds
_CAREFUL, _QUICK = {"preset": "superfast"}, {"preset": "ultrafast", "x264-params": "cabac=1:deblock=0,0"}


class VideoWriter:
    """Use as a context manager. `quality` is x264's constant rate factor: lower is better and larger.

    A `quick` video takes half the time to encode, and shows less fine detail.
    """

    def __init__(self, path: str | Path, fps: float, quality: int = 23, quick: bool = False) -> None:
        self._fps, self._options = fps, {"crf": str(quality), "bf": "0", **(_QUICK if quick else _CAREFUL)}
        self._path, kind = path, video_format(path)
        self._container = av.open(str(Path(path).absolute()), "w", format=kind,
                                  options={"movflags": "faststart"} if kind in ("mp4", "mov") else {})
        self._stream: VideoStream | None = None
        self._start: float | None = None
        self._frames, self._ticks = 0, -1

    def write(self, image: Image, time: float | None = None) -> None:
        """Add a BGR or grey image of the same size as the first, at `time` in seconds or else at the next step."""
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        if image.shape[0] % 2 or image.shape[1] % 2:  # 4:2:0 needs even sides
            image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
        time = self._frames / self._fps if time is None else time
        if self._stream is None or self._start is None:
            self._stream, self._start = self._add_stream(image), time
        planes: Array = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        self._frames, self._ticks = self._frames + 1, max(round((time - self._start) / _TICK), self._ticks + 1)
        frame.pts, frame.time_base = self._ticks, _TICK
        with writing(self._path):
            self._encode(frame)

    def close(self) -> None:
        with writing(self._path), self._container:
            if self._stream is not None:
                self._encode(None)

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def _add_stream(self, image: Image) -> VideoStream:
        stream = self._container.add_stream("libx264", rate=Fraction(self._fps).limit_denominator(1001),
                                            options=self._options)
        encoder = stream.codec_context
        encoder.height, encoder.width = image.shape[:2]
        encoder.pix_fmt, encoder.time_base, encoder.thread_type = "yuv420p", _TICK, "FRAME"
        encoder.colorspace, encoder.color_range = 6, 1  # as OpenCV converts: BT.601, limited
        return stream

    def _encode(self, frame: av.VideoFrame | None) -> None:
        assert self._stream is not None
        for packet in self._stream.encode(frame):
            packet.duration = round(1 / (self._fps * _TICK))
            self._container.mux(packet)


def is_playable(path: Path) -> bool:
    """False for a video that has no frames, or that could not be closed."""
    try:
        return bool(Video(path).sample(1))
    except InputError:
        return False


def video_format(path: str | Path) -> str:
    """FFmpeg's name for the container that `path` asks for."""
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"cannot write a video to {path}; end its name in one of {', '.join(FORMATS)}")
    return FORMATS[Path(path).suffix.lower()]
