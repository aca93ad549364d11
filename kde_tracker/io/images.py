"""Image files, alone and as a folder of frames."""

import logging
import re
from collections.abc import Generator, Sequence
from pathlib import Path

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.pictures import NOT_DEPTH, millimetres
from kde_tracker.io.source import NumberedFrames, Source

log = logging.getLogger(__name__)

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


def read_image(path: str | Path, grey: bool = False) -> Image:
    """An 8-bit BGR or grey image, turned upright by its EXIF tag."""
    return _decoded(path, cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR)


def _decoded(path: str | Path, flags: int) -> Array:
    try:
        data = np.fromfile(path, np.uint8)
        image = cv2.imdecode(data, flags) if len(data) else None
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); check the path") from None
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path} is not a readable image; save it as PNG or JPEG")
    return image


def list_folder(folder: Path, suffixes: tuple[str, ...] | None = None) -> list[Path]:
    """The visible entries of `folder`, or its files with these `suffixes`, with "2" before "10"."""
    paths = [path for path in folder.iterdir() if not path.name.startswith(".")
             and (suffixes is None or (path.suffix.lower() in suffixes and not path.is_dir()))]
    return sorted(paths, key=lambda path: (
        [int(part) if i % 2 else part.lower() for i, part in enumerate(re.split(r"(\d+)", path.stem))], path.name))


class ImageFolder(Source):
    """A folder of images in the order of their names."""

    counted = lossless = True

    def __init__(self, folder: Path) -> None:
        self.label = str(folder)
        self.files = list_folder(folder, IMAGE_SUFFIXES)
        self.count = len(self.files)
        if not self.files:
            raise InputError(f"{folder} holds no images; they must end in one of {', '.join(IMAGE_SUFFIXES)}")

    def _set_rate(self, fps: float) -> None:
        self.fps = fps

    def _read(self, grey: bool, threads: int) -> NumberedFrames:
        unread: list[InputError] = []  # since the last good image
        for position, (number, path) in enumerate(zip(_frame_numbers(self.files), self.files, strict=True)):
            try:
                image = read_image(path, grey)
            except InputError as error:
                unread.append(error)
                continue
            if unread:
                log.warning("left out %d of the images in %s: %s", len(unread), self.label, unread[0])
                unread.clear()
            yield position, number / self.fps, image
        if unread:
            raise InputError(f"the last {len(unread)} of the images in {self.label} are lost: {unread[0]}")

    def depths(self) -> Generator[tuple[float, Array], None, None]:
        for position, path in enumerate(self.files):
            try:
                depth = _decoded(path, cv2.IMREAD_ANYDEPTH)
            except InputError as error:
                log.warning("left out a depth image: %s", error)
                continue
            if depth.dtype not in (np.uint16, np.float32):
                raise InputError(f"{path} is {NOT_DEPTH}")
            yield position, depth if depth.dtype == np.uint16 else millimetres(depth)

    def _sample(self, count: int) -> list[Image]:
        images = []
        for path in self.files[::-(-len(self.files) // count)]:
            try:
                images.append(read_image(path))
            except InputError:
                continue  # a full reading reports it
        return images


def _frame_numbers(paths: Sequence[Path]) -> list[int]:
    """From 0. Where the names count frames, a missing file leaves a gap, so that the cameras stay in step."""
    endings = [re.fullmatch(r"(.*?)(\d{1,9})(\D*)", path.stem) for path in paths]
    if len(paths) > 2 and len({ending and (ending[1], ending[3]) for ending in endings}) == 1 and endings[0]:
        numbers = np.array([int(ending[2]) for ending in endings if ending])
        steps = np.diff(numbers)
        if 0 < steps.min() == np.median(steps) and not (steps % steps.min()).any():
            return ((numbers - numbers[0]) // steps.min()).tolist()
    return list(range(len(paths)))
