"""From what a user types to sources of images: a device, a stream URL, a video file, an image folder or a bag."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from kde_tracker.errors import InputError
from kde_tracker.io.addresses import is_url, public_name
from kde_tracker.io.bags import BagCamera, bag_cameras, is_bag
from kde_tracker.io.images import IMAGE_SUFFIXES, ImageFolder, list_folder
from kde_tracker.io.source import DEFAULT_FPS, Frames, Source
from kde_tracker.io.video import Video

Spec = str | int | Path

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".wmv",
                  ".flv", ".mxf", ".ogv", ".3gp", ".h264", ".h265", ".hevc", ".mjpeg", ".y4m")
LIVE_NAME = "camera"  # for a device or stream that is given no name
MAX_CAMERAS = 64


class Device(Source):
    """A camera on this computer, by number or path. Frames are timed as they arrive."""

    live = True

    def __init__(self, device: int | str, size: tuple[int, int] | None = None) -> None:
        self._device, self.size, self.label = device, size, f"camera device {device}"

    def frames(self, grey: bool = False, threads: int = 0) -> Frames:
        capture = cv2.VideoCapture(self._device)
        try:
            if not capture.isOpened():
                raise InputError(f"cannot open {self.label}; check that it is plugged in, that no other program "
                                 "is using it, and that you are in the 'video' group")
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 is too slow for raw frames
            if self.size:
                capture.set(cv2.CAP_PROP_FRAME_WIDTH, self.size[0])
                capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self.size[1])
            self.fps = max(capture.get(cv2.CAP_PROP_FPS), 0) or DEFAULT_FPS
            start = None
            while (image := capture.read()[1]) is not None:
                now = time.perf_counter()
                start = start or now
                yield now - start, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if grey else image
            raise InputError(f"{self.label} stopped sending images; check its cable")
        finally:
            capture.release()


class BagSource(Source):
    """One camera of a bag. Frames keep their stamps, and may be read-only."""

    counted = stamped = lossless = True

    def __init__(self, camera: BagCamera) -> None:
        self._camera, self.label = camera, f"{camera.topic} in {camera.path}"
        self.count, self.info = camera.count, camera.info
        self.files = list_folder(camera.path) if camera.path.is_dir() else [camera.path]
        with closing(self.frames(grey=True)) as frames:
            steps = np.diff([stamp for stamp, _ in islice(frames, 12)])
        if len(steps):  # the mean evens out jitter, and the median tells which steps span dropped frames
            self.fps = round(1 / float(steps[steps < 1.5 * np.median(steps)].mean()), 2) or DEFAULT_FPS

    def frames(self, grey: bool = False, threads: int = 0) -> Frames:
        for stamp, image in self._camera.frames():
            wanted = (image.ndim == 2) == grey
            yield stamp, image if wanted else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY if grey else cv2.COLOR_GRAY2BGR)


def open_source(spec: Spec, fps: float = DEFAULT_FPS, name: str = "") -> Frames:
    """Yield (seconds, BGR image) from one camera; the arguments are those of `source_of`."""
    return source_of(spec, fps, name).frames()


def source_of(spec: Spec, fps: float = DEFAULT_FPS, name: str = "", size: tuple[int, int] | None = None) -> Source:
    """One camera's source.

    `fps` is the rate of an image folder, `name` chooses among a bag's or a folder's cameras, and `size` is asked of a
    device.
    """
    sources = _sources_in(spec, fps)
    if len(sources) > 1 and name not in sources:
        raise InputError(f"{public_name(spec)} holds several cameras; name one of {', '.join(sources)}")
    source = sources.get(name) or next(iter(sources.values()))
    if isinstance(source, Device):
        source.size = size
    return source


def find_sources(inputs: Sequence[Spec], fps: float = DEFAULT_FPS, topics: Sequence[str] = ()) -> dict[str, Source]:
    """The cameras in a command line's INPUT..., by name: a file's stem, a folder's name, or NAME in NAME=INPUT.

    `topics` chooses among a bag's image topics.
    """
    sources: dict[str, Source] = {}
    for spec in inputs:
        named = re.fullmatch(r"([\w.-]+)=(.+)", spec) if isinstance(spec, str) and not os.path.exists(spec) else None
        found = {named[1]: source_of(named[2], fps, named[1])} if named else _sources_in(spec, fps, topics)
        for name, source in found.items():
            _add(sources, name, source)
    if not sources:
        raise InputError("no input was given; give video files, folders of images, or a bag")
    return sources


def _sources_in(spec: Spec, fps: float, topics: Sequence[str] = ()) -> dict[str, Source]:
    if not 0.01 <= fps <= 10000:
        raise InputError(f"the frame rate is {fps:g}; give one from 0.01 to 10000 frames per second")
    text = str(spec)
    if is_url(spec):
        return {LIVE_NAME: Video(text)}
    if re.fullmatch(r"[0-9]{1,3}", text) and (isinstance(spec, int) or not os.path.exists(text)):
        return {LIVE_NAME: Device(int(text))}
    path = Path(text).expanduser()
    if not text or not os.path.exists(path):
        raise InputError(f"there is no file or folder '{text}'; check the path")
    if re.fullmatch(r"video\d+", path.resolve().name) and path.is_char_device():
        return {LIVE_NAME: Device(str(path.resolve()))}
    if is_bag(path):
        return {name: BagSource(camera) for name, camera in bag_cameras(path, topics).items()}
    if path.is_dir():
        return _sources_in_folder(path, fps)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path} is a single image; give the folder that holds a camera's images")
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device that cannot be replayed; save it to a file first")
    return {path.stem: Video(path)}


def _sources_in_folder(folder: Path, fps: float) -> dict[str, Source]:
    """Its videos; or else its folders of images; or else its own images."""
    sources: dict[str, Source] = {}
    for path in list_folder(folder, VIDEO_SUFFIXES):
        _add(sources, path.stem, Video(path))
    if not sources:
        for path in list_folder(folder):
            if path.is_dir() and (is_bag(path) or list_folder(path, VIDEO_SUFFIXES)):
                raise InputError(f"{folder} holds no videos itself; give the folder that does, or the bag, such as "
                                 f"{folder / 'videos' if (folder / 'videos').is_dir() else path}")
            if path.is_dir() and list_folder(path, IMAGE_SUFFIXES):
                _add(sources, path.name, ImageFolder(path, fps))
    if not sources and list_folder(folder, IMAGE_SUFFIXES):
        sources[folder.name or folder.resolve().name] = ImageFolder(folder, fps)
    if not sources:
        raise InputError(f"{folder} holds no videos, images or bag; give the folder that has the recordings in it")
    return sources


def _add(sources: dict[str, Source], name: str, source: Source) -> None:
    if name in sources:
        raise InputError(f"{sources[name].label} and {source.label} would both be camera '{name}'; "
                         "rename one, or give each as NAME=INPUT")
    if len(sources) == MAX_CAMERAS:
        raise InputError(f"there are more than {MAX_CAMERAS} cameras; give only the recordings of one take")
    sources[name] = source
