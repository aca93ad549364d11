"""Reading video files and network streams, with the FFmpeg libraries that PyAV carries."""

import logging
import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.video.stream import VideoStream

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.addresses import is_url, public_name
from kde_tracker.io.pictures import NOT_DEPTH, Size, check_size
from kde_tracker.io.source import DEFAULT_FPS, NumberedFrames, Source

log = logging.getLogger(__name__)

STALL_SECONDS = 5.0  # a stream that sends nothing for this long has failed
SEEK_SECONDS = 4.0  # when sampling, shorter jumps are decoded through
MAX_PIXELS = 8192 * 8192
MISSING_SECONDS = 0.25  # of what a header promises, beyond which a file is cut short
_FOCAL_TAG = "com.apple.quicktime.camera.focal_length.35mm_equivalent"
_FILM_WIDTH = 34.6  # millimetres: that of a 4:3 sensor with the diagonal of 35 mm film
_UNSTAMPED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe")  # FFmpeg makes up their times
# Before version 19, PyAV refuses tags that are not UTF-8 unless told otherwise. Python 3.10 gets no later one.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class Video(Source):
    """A video file or a stream URL. Frames are timed from the first by their own stamps."""

    def __init__(self, place: str | Path) -> None:
        self._place = place
        self.label = public_name(place)
        self.live = is_url(place)
        self._duration = 0.0  # seconds, like all times inside: as the file plays
        self._played_fps, self._true_fps = DEFAULT_FPS, 0.0
        if not self.live:  # a camera may serve only one connection, so a stream is opened only to be read
            self.files = [Path(place)]
            with self._opened(threads=1):
                pass

    def _set_rate(self, fps: float) -> None:
        if self.live:
            super()._set_rate(fps)
        if abs(fps / self._played_fps - 1) > 0.01:
            log.warning("%s plays at %.4g fps, and is taken to be filmed at %g", self.label, self._played_fps, fps)
        self.fps = self._true_fps = fps

    def _read(self, grey: bool, threads: int) -> NumberedFrames:
        with self._opened(threads) as container, closing(self._decoded(container)) as decoded:
            upright, pace = _Converter(self.label, container.streams.video[0], grey), self._played_fps / self.fps
            for position, (seconds, frame) in enumerate(decoded):
                image, self.stored_size = upright(frame), upright.stored_size
                yield position, seconds * pace, image

    def depths(self) -> Generator[tuple[float, Array], None, None]:
        with self._opened(threads=1) as container, closing(self._decoded(container)) as decoded:
            for position, (_, frame) in enumerate(decoded):
                if not frame.format.name.startswith("gray16"):
                    raise InputError(f"{self.label} is {NOT_DEPTH}")
                yield position, frame.to_ndarray()

    def _sample(self, count: int) -> list[Image]:
        if not self._duration:
            return super()._sample(count)
        images = []
        with self._opened(threads=0) as container:
            stream = container.streams.video[0]
            upright = _Converter(self.label, stream, grey=False)
            tick = float(stream.time_base or 1)
            if self._duration * self._played_fps > 8 * count:
                stream.codec_context.skip_frame = "NONREF"
            reached = start = (stream.start_time or 0) * tick
            decoded = container.decode(stream)
            try:
                for wanted in start + np.arange(count) * self._duration / count:
                    if wanted - reached > SEEK_SECONDS:
                        container.seek(int(wanted / tick), stream=stream)
                        decoded = container.decode(stream)
                    frame = next(frame for frame in decoded if frame.pts is None or frame.time >= wanted)
                    reached = frame.time or wanted
                    images.append(upright(frame))
            except (StopIteration, av.FFmpegError, InputError):
                pass  # damage is reported when the frames are read in full
        return images

    @contextmanager
    def _opened(self, threads: int) -> Iterator[InputContainer]:
        try:
            if self.live:
                container = av.open(str(self._place), "r", timeout=(2 * STALL_SECONDS, STALL_SECONDS),
                                    options={"rtsp_flags": "prefer_tcp", "analyzeduration": "500000"}, **_ANY_TAGS)
            else:  # a file that is really a playlist must not reach the network
                container = av.open(str(Path(self._place).absolute()), "r", options={"protocol_whitelist": "file"},
                                    **_ANY_TAGS)
        except av.FFmpegError as error:
            remedy = ("check the address, the login and that the camera is on" if self.live else
                      "check that it is a video and was copied whole")
            # FFmpeg's own exception quotes the whole URL, so it is not chained.
            raise InputError(f"cannot open {self.label} ({_reason(error)}); {remedy}") from None
        with container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError(f"{self.label} holds no video that can be decoded; convert it to H.264")
            stream = container.streams.video[0]
            decoder = stream.codec_context
            decoder.options = {"max_pixels": str(MAX_PIXELS)}
            decoder.thread_count, decoder.thread_type = threads, "SLICE" if self.live else "AUTO"
            fps = float(stream.guessed_rate or DEFAULT_FPS)
            if stream.average_rate and fps > 2 * stream.average_rate:  # the guess is the clock of uneven stamps
                fps = float(stream.average_rate)
            self._played_fps, self.fps = fps, self._true_fps or fps
            if tagged := re.match(r"\d+(\.\d+)?", (container.metadata | stream.metadata).get(_FOCAL_TAG, "")):
                self.focal = float(tagged[0]) / _FILM_WIDTH
            # FFmpeg shortens a cut AVI's duration to fit. The header's count of ticks still tells what was there.
            ticks = stream.frames if container.format.name == "avi" and stream.frames else stream.duration
            self._duration = (float(ticks * stream.time_base) if ticks and stream.time_base else
                              (container.duration or 0) / av.time_base)
            # A video trimmed without re-encoding also counts frames that it does not show.
            self.count = min(filter(None, [stream.frames, round(self._duration * fps)]), default=None)
            self.counted = self.count == stream.frames
            self.lossless = decoder.name in ("ffv1", "png", "rawvideo")
            yield container

    def _decoded(self, container: InputContainer) -> Generator[tuple[float, av.VideoFrame], None, None]:
        """Every frame that can be decoded, with a time that starts at 0 and always rises."""
        stream = container.streams.video[0]
        period, by_arrival = 1 / self._played_fps, self.live and container.format.name in _UNSTAMPED_FORMATS
        origin, seconds, packets, damaged, reached = None, -period, 0, 0, 0.0
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream:
                    continue
                packets += packet.size > 0
                try:
                    frames = stream.codec_context.decode(packet)
                except av.FFmpegError:
                    frames, damaged = [], damaged + 1
                for frame in frames:
                    damaged += frame.is_corrupt
                    ticks = frame.dts if container.format.name == "avi" else frame.pts  # AVI stores no display times
                    stamp = time.monotonic() if by_arrival else None if ticks is None else float(
                        ticks * (stream.time_base or 1))
                    if stamp is not None and (origin is None or stamp - origin < seconds - 1):  # the clock restarted
                        origin = stamp - seconds - period
                    seconds = seconds + period if stamp is None or origin is None else max(
                        round(stamp - origin, 9), seconds + period / 4)
                    yield seconds, frame
        except av.FFmpegError as error:
            raise InputError(f"{self.label} broke off at {seconds + period:.2f} s ({_reason(error)})") from None
        if seconds < 0:
            raise InputError(f"no frame of {self.label} can be decoded; check that it was copied whole")
        # Where frames are not counted, the duration may be that of the sound.
        if (packets < stream.frames and seconds + 2.5 * period < self._duration if stream.frames else
                max(reached, seconds + period) + max(MISSING_SECONDS, 2 * period) < self._duration):
            raise InputError(f"{self.label} is cut short: it ends at {seconds + period:.2f} s of "
                             f"{self._duration:.2f} s; copy it again")
        if damaged:
            log.warning("%s has %d damaged frames; tracking may be poor near them", self.label, damaged)


class _Converter:
    """Turns decoded frames into arrays as a player shows them: with square pixels, and then turned and flipped.

    A filter graph draws its output from a pool. `VideoFrame.reformat` asks for fresh memory for every frame, and the
    page faults cost twice as much as the conversion.
    """

    def __init__(self, label: str, stream: VideoStream, grey: bool) -> None:
        self._label, self._format = label, "gray" if grey else "bgr24"
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self.stored_size: Size | None = None  # upright, if the pixels are not square
        self._layout: tuple[object, ...] = ()

    def __call__(self, frame: av.VideoFrame) -> Image:
        layout = frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range
        try:
            if layout != self._layout:
                self._layout, self._graph = layout, self._graph_for(frame)
            self._graph.vpush(frame)
            return np.ascontiguousarray(self._graph.vpull().to_ndarray())
        except av.FFmpegError as error:
            raise InputError(f"the colours of {self._label} cannot be converted ({_reason(error)}); convert it to "
                             "ordinary H.264") from None

    def _graph_for(self, frame: av.VideoFrame) -> Graph:
        graph = Graph()
        source = graph.add("buffer", video_size=f"{frame.width}x{frame.height}", pix_fmt=frame.format.name,
                           time_base="1/1", colorspace=str(frame.colorspace), range=str(frame.color_range))
        transposed, flips = self._orientation(frame)
        stored, shown = ((height, width) if transposed else (width, height) for width, height in (
            (frame.width, frame.height), (round(frame.width * self._pixel_aspect), frame.height)))
        if shown != stored:
            self.stored_size = stored
            check_size(shown, f"{self._label}, with its pixels made square,")
        turns = [graph.add("transpose", threads="1", dir="cclock_flip")] if transposed else []
        graph.link_nodes(source, *turns, *(graph.add(flip, threads="1") for flip in flips),
                         graph.add("scale", threads="1", w=str(shown[0]), h=str(shown[1])),
                         graph.add("format", self._format), graph.add("buffersink")).configure()
        return graph

    def _orientation(self, frame: av.VideoFrame) -> tuple[bool, list[str]]:
        """Whether the display matrix exchanges rows and columns, and FFmpeg's filters for the flips that follow."""
        tag = frame.side_data.get("DISPLAYMATRIX")
        # The stored point (x, y) is shown at (x, y) @ matrix.
        matrix = np.eye(2) if tag is None else np.frombuffer(bytes(tag), np.int32).reshape(3, 3)[:2, :2].astype(float)
        straight, crossed = np.diag(matrix), np.diag(matrix[::-1])
        least, most = sorted(np.abs(terms).sum() for terms in (straight, crossed))
        if least > 0.02 * most:
            raise InputError(f"{self._label} is tagged to be shown at a slant; convert it with ffmpeg, which applies "
                             "the tag")
        transposed = bool(np.abs(crossed).sum() > least)
        return transposed, [flip for flip, term in zip(("hflip", "vflip"), crossed if transposed else straight,
                                                       strict=True) if term < 0]


def _reason(error: av.FFmpegError) -> str:
    return "it stopped sending" if isinstance(error, av.ExitError) else str(error.strerror)
