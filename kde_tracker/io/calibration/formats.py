"""Parsers of calibration text: Anipose, Pose2Sim and caliscope TOML, ROS camera YAML, and Qualisys XML."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import LEVEL_ROTATION, Camera
from kde_tracker.io.calibration.fields import lens, lens_from_info, number, numbers, placed

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
# CameraInfo's name for each key of a camera_calibration file, and of a message echoed in ROS 1.
INFO_KEYS = {"image_width": "width", "image_height": "height", "camera_matrix": "k", "distortion_coefficients": "d",
             "K": "k", "D": "d"}
QUALISYS_SUBPIXELS = 64


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Put `subject` before the message of a `CalibrationError`."""
    try:
        yield
    except CalibrationError as error:
        raise CalibrationError(f"{subject}: {error}") from None


def parse_toml(text: str) -> list[Camera]:
    """A table per camera. Other tables, such as [metadata] and [charuco], describe no camera."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise CalibrationError(f"this is not valid TOML ({error}); mend that line. Each camera needs a [table] of its "
                               "own") from None
    metadata = document.pop("metadata", None)
    unit = str(metadata.get("unit", "m")).strip().lower() if isinstance(metadata, dict) else "m"
    if unit not in METRES_PER_UNIT:
        raise CalibrationError(f"the unit is '{unit}'; use one of {', '.join(METRES_PER_UNIT)}")
    if isinstance(nested := document.get("cameras"), dict):  # caliscope's, whose videos are cam_0.mp4...
        document |= {f"cam_{key}": table for key, table in nested.items()}
    cameras = [_toml_camera(str(table.get("name", "")).strip() or key, table, METRES_PER_UNIT[unit])
               for key, table in document.items()
               if isinstance(table, dict) and table.keys() & {"matrix", "distortions", "translation"}
               and table.get("ignore") is not True]
    # Before the poses are calibrated, both tools write zeros for every one.
    if all(not camera.translation.any() and np.array_equal(camera.rotation, np.eye(3)) for camera in cameras):
        return [replace(camera, rotation=LEVEL_ROTATION, placed=False) for camera in cameras]
    return cameras


def _toml_camera(name: str, table: Mapping[str, Any], metres_per_unit: float) -> Camera:
    with blaming(f"camera '{name}'"):
        fisheye = table.get("fisheye", False)
        if not isinstance(fisheye, bool):
            raise CalibrationError(f"'fisheye' is {fisheye!r}; write true or false, without quotes")
        matrix = numbers(table, "matrix", 9)
        camera = lens(name, numbers(table, "size", 2), matrix, numbers(table, "distortions"), fisheye)
        if not matrix.any() or not table.keys() & {"rotation", "translation"}:
            return camera
        return placed(camera, numbers(table, "rotation", 3, 9), numbers(table, "translation", 3) * metres_per_unit)


def yaml_fields(text: str) -> dict[str, Any]:
    """The first document of a YAML file, OpenCV's included, with every scalar as text."""
    import yaml

    try:
        document = next(yaml.load_all(re.sub(r"\A%YAML:.*", "", text), yaml.BaseLoader), None)
    except (yaml.YAMLError, RecursionError) as error:
        raise CalibrationError(f"this is not valid YAML ({' '.join(str(error).split())}); mend that line") from None
    return document if isinstance(document, dict) else {}


def parse_ros_yaml(fields: Mapping[str, Any], name: str, rename: bool) -> Camera:
    """A camera_calibration file, or an echoed CameraInfo. With `rename`, the file's `camera_name` replaces `name`."""
    info = {INFO_KEYS.get(key, str(key)): value for key, value in fields.items()}
    missing = [key for key, short in INFO_KEYS.items() if short not in info and len(key) > 1]
    if missing:
        raise CalibrationError(f"it has no {', '.join(missing)}; give a file as ROS camera_calibration writes it, "
                               "or EasyMocap's intri.yml and extri.yml under those names")
    for key in ("camera_name", "distortion_model"):
        if not isinstance(info.get(key, ""), str):
            raise CalibrationError(f"'{key}' must be one word")
    return lens_from_info(info.get("camera_name") or name if rename else name, info)


def parse_qualisys(text: str) -> list[Camera]:
    """The calibrated cameras of a Qualisys Track Manager export, each named by its serial."""
    from xml.etree import ElementTree

    if "<!DOCTYPE" in text:
        raise CalibrationError("a Qualisys calibration has no DOCTYPE; export it again")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise CalibrationError(f"this is not valid XML ({error}); export the calibration again") from None
    return [_qualisys_camera(element.get("serial", "").strip(), {child.tag: child.attrib for child in element})
            for element in root.iterfind("cameras/camera")
            if element.get("active") != "0" and element.get("calibrated") != "false"]


def _qualisys_camera(name: str, parts: Mapping[str, Mapping[str, str]]) -> Camera:
    def read(tag: str, *keys: str) -> Any:
        with blaming(f"<{tag}>"):
            return np.array([number(parts.get(tag, {}), key) for key in keys])

    with blaming(f"camera '{name}'"):
        corner, far_corner = read("fov_video", "left", "top", "right", "bottom").reshape(2, 2)
        focal, centre = read("intrinsic", "focalLengthU", "focalLengthV", "centerPointU",
                             "centerPointV").reshape(2, 2) / QUALISYS_SUBPIXELS
        matrix = np.diag([*focal, 1])
        matrix[:2, 2] = centre - corner
        distortion = read("intrinsic", "radialDistortion1", "radialDistortion2", "tangentalDistortion1",
                          "tangentalDistortion2", "radialDistortion3")
        # A Qualisys camera has y up and looks along its -z. Its position is in millimetres.
        rotation = read("transform", *(f"r{i}{j}" for i in "123" for j in "123")).reshape(3, 3) * [[1], [-1], [-1]]
        return placed(lens(name, far_corner - corner + 1, matrix.ravel(), distortion), rotation.ravel(),
                      -rotation @ read("transform", "x", "y", "z") / 1000)
