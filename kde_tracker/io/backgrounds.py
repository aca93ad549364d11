"""Pictures of the empty room, one per camera."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from kde_tracker.arrays import Image
from kde_tracker.errors import InputError
from kde_tracker.io.images import IMAGE_SUFFIXES, list_folder, read_image
from kde_tracker.io.names import match_names
from kde_tracker.io.source import Source
from kde_tracker.io.sources import VIDEO_SUFFIXES, source_of

VIDEO_SAMPLES = 9


def find_backgrounds(place: str | Path, names: Iterable[str]) -> dict[str, Path]:
    """The image or video named after each camera in the folder `place`. For one camera it may be the file itself."""
    place, names = Path(place).expanduser(), list(names)
    if place.is_file() and len(names) == 1:
        return {names[0]: place}
    if not place.is_dir():
        raise InputError(f"there is no folder {place}; give one with a picture of the empty room for each camera")
    files = list_folder(place, IMAGE_SUFFIXES + VIDEO_SUFFIXES)
    found, stems = {}, match_names(names, {path.stem for path in files}, "the backgrounds are")
    for name in names:
        matches = [path for path in files if path.stem == stems.get(name)]
        if len(matches) > 1:
            raise InputError(f"{matches[0]} and {matches[1].name} are both backgrounds of '{name}'; remove one")
        if not matches:
            raise InputError(f"{place} has no background for camera '{name}', only "
                             f"{', '.join(path.name for path in files[:16]) or 'other files'}; add {name}.png")
        found[name] = matches[0]
    return found


def read_backgrounds(place: str | Path, names: Iterable[str]) -> dict[str, Image]:
    """What `find_backgrounds` finds, as BGR images. A video gives the median of a few of its frames.

    If `names` is a footage's `sources`, each picture is stretched and flipped like that camera's frames.
    """
    pictures = {}
    for name, path in find_backgrounds(place, names).items():
        picture = _median_frame(path) if path.suffix.lower() in VIDEO_SUFFIXES else read_image(path)
        source = names[name] if isinstance(names, Mapping) else None
        pictures[name] = source.like_frames(picture) if isinstance(source, Source) else picture
    return pictures


def _median_frame(path: Path) -> Image:
    frames = source_of(path).sample(VIDEO_SAMPLES)
    if not frames:
        raise InputError(f"no frame of {path} can be decoded; check that it was copied whole")
    return np.median([frame for frame in frames if frame.shape == frames[0].shape], axis=0).astype(np.uint8)
