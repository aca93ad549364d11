"""EasyMocap's calibration: intri.yml and extri.yml, in OpenCV's YAML, often without the images' size."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.calibration.fields import lens, number, numbers, placed
from kde_tracker.io.calibration.formats import blaming

log = logging.getLogger(__name__)

LENS_FILE, POSE_FILE = "intri", "extri"  # the stems
OFF_CENTRE = 0.08  # of each side: the farthest that a principal point is taken to lie from the image's middle
USUAL_SIZES = ((640, 480), (800, 600), (1024, 768), (1024, 1024), (1280, 720), (1280, 960), (1280, 1024), (1920, 1080),
               (2048, 1536), (2048, 2048), (2448, 2048), (2560, 1440), (2704, 1520), (3840, 2160))


@dataclass(frozen=True, eq=False)
class UnsizedCamera(Camera):
    """A camera whose `size` is a guess. It takes any size that has its principal point near the middle."""

    def resized(self, size: tuple[int, int]) -> Camera:
        if tuple(size) == self.size or _off_centre(self.matrix[:2, 2], size) > OFF_CENTRE:
            return super().resized(size)
        return replace(Camera(**_fields(self)), size=(size[0], size[1]))


def parse_easymocap(lenses: Mapping[str, Any], poses: Mapping[str, Any] | None) -> list[Camera]:
    """The cameras of the two documents. Without `poses`, they are not placed."""
    names = lenses.get("names")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise CalibrationError(f"{LENS_FILE}.yml has no list of 'names'; give the files as EasyMocap writes them")
    cameras = [_camera(name, lenses, poses) for name in names if name != "none"]  # its mark for an empty place
    if guessed := {"{}x{}".format(*camera.size) for camera in cameras if isinstance(camera, UnsizedCamera)}:
        log.info("%s.yml gives no image size. The lenses suggest %s; images of about that size are taken as they are",
                 LENS_FILE, ", ".join(sorted(guessed)))
    return cameras


def _camera(name: str, lenses: Mapping[str, Any], poses: Mapping[str, Any] | None) -> Camera:
    def key(document: Mapping[str, Any], usual: str, other: str) -> str:
        return f"{other if f'{usual}_{name}' not in document and f'{other}_{name}' in document else usual}_{name}"

    with blaming(f"camera '{name}'"):
        matrix = numbers(lenses, f"K_{name}", 9)
        size = np.array([number(lenses, side) if side in lenses else -1 for side in (f"W_{name}", f"H_{name}")])
        sized = (size > 0).all()
        camera = lens(name, size if sized else _guessed_size(matrix[[2, 5]]), matrix,
                      numbers(lenses, key(lenses, "dist", "D")))
        if poses is not None:
            camera = placed(camera, numbers(poses, key(poses, "R", "Rot"), 3, 9), numbers(poses, f"T_{name}", 3))
        return camera if sized else UnsizedCamera(**_fields(camera))


def _guessed_size(centre: Array) -> Array:
    size = min((*USUAL_SIZES, *(size[::-1] for size in USUAL_SIZES)), key=lambda size: _off_centre(centre, size))
    return np.array(size) if _off_centre(centre, size) < OFF_CENTRE else 2 * centre + 1


def _off_centre(centre: Array, size: tuple[int, int]) -> float:
    return float(np.abs(centre / size - 0.5).max())


def _fields(camera: Camera) -> dict[str, Any]:
    return {field.name: getattr(camera, field.name) for field in fields(Camera)}
