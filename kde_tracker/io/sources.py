"""From what a user types to sources of images: a device, a stream URL, a video file, an image folder or a bag."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from kde_tracker.errors import InputError
from kde_tracker.io.addresses import is_url, public_name
from kde_tracker.io.bags.cameras import BagCamera, bag_cameras
from kde_tracker.io.bags.reading import is_bag
from kde_tracker.io.devices import Device
from kde_tracker.io.images import IMAGE_SUFFIXES, ImageFolder, list_folder
from kde_tracker.io.source import DEFAULT_FPS, Frames, NumberedFrames, Source
from kde_tracker.io.video import Video

Spec = str | int | Path

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".wmv",
                  ".flv", ".mxf", ".ogv", ".3gp", ".h264", ".h265", ".hevc", ".mjpeg", ".y4m")
LIVE_NAME = "camera"  # for a device or stream that is given no name
MAX_CAMERAS = 64


class BagSource(Source):
    """One camera of a bag. Frames keep their stamps, and may be read-only."""

    counted = stamped = lossless = True

    def __init__(self, camera: BagCamera) -> None:
        self.camera, self.label = camera, f"{camera.topic} in {camera.bag.path}"
        self.count, self.info, self.files = camera.count, camera.info, camera.bag.files
        with closing(self.frames(grey=True)) as frames:
            steps = np.diff([stamp for stamp, _ in islice(frames, 12)])
        if len(steps):  # the mean evens out jitter, and the median tells which steps span dropped frames
            self.fps = round(1 / float(steps[steps < 1.5 * np.median(steps)].mean()), 2) or DEFAULT_FPS

    def _read(self, grey: bool, threads: int) -> NumberedFrames:
        conversion = cv2.COLOR_BGR2GRAY if grey else cv2.COLOR_GRAY2BGR
        for position, (stamp, image) in enumerate(self.camera.frames()):
            yield position, stamp, image if (image.ndim == 2) == grey else cv2.cvtColor(image, conversion)


def open_source(spec: Spec, fps: float | None = None, name: str = "") -> Frames:
    """Yield (seconds, BGR image) from one camera; the arguments are those of `source_of`."""
    return source_of(spec, fps, name).frames()


def source_of(spec: Spec, fps: float | None = None, name: str = "") -> Source:
    """One camera's source. `fps` is as for `Source.set_rate`; `name` chooses among a bag's or a folder's cameras."""
    source = _chosen(_sources_in(spec), name, spec)
    if fps is not None:
        source.set_rate(fps)
    return source


def find_sources(inputs: Sequence[Spec], topics: Sequence[str] = ()) -> dict[str, Source]:
    """The cameras in a command line's INPUT..., by name: a file's stem, a folder's name, or NAME in NAME=INPUT.

    `topics` chooses among a bag's image topics, each as TOPIC or NAME=TOPIC.
    """
    sources: dict[str, Source] = {}
    for spec in inputs:
        named = re.fullmatch(r"([\w.-]+)=(.+)", spec) if isinstance(spec, str) and not os.path.exists(spec) else None
        found = _sources_in(named[2] if named else spec, topics)
        for name, source in ({named[1]: _chosen(found, named[1], named[2])} if named else found).items():
            _add(sources, name, source)
    if not sources:
        raise InputError("no input was given; give video files, folders of images, or a bag")
    if topics and not any(isinstance(source, BagSource) for source in sources.values()):
        raise InputError("topics choose among a bag's cameras, and no input is a bag; leave out --topic")
    return sources


def _chosen(sources: dict[str, Source], name: str, spec: Spec) -> Source:
    if len(sources) > 1 and name not in sources:
        raise InputError(f"{public_name(spec)} holds several cameras; name one of {', '.join(sources)}")
    return sources.get(name) or next(iter(sources.values()))


def _sources_in(spec: Spec, topics: Sequence[str] = ()) -> dict[str, Source]:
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
    has_videos = path.is_dir() and not (path / "metadata.yaml").exists() and list_folder(path, VIDEO_SUFFIXES)
    if is_bag(path) and not has_videos:
        return {name: BagSource(camera) for name, camera in bag_cameras(path, topics).items()}
    if path.is_dir():
        return _sources_in_folder(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path} is a single image; give the folder that holds a camera's images")
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device that cannot be replayed; save it to a file first")
    return {path.stem: Video(path)}


def _sources_in_folder(folder: Path) -> dict[str, Source]:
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
                _add(sources, path.name, ImageFolder(path))
    if not sources and list_folder(folder, IMAGE_SUFFIXES):
        sources[folder.name or folder.resolve().name] = ImageFolder(folder)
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
