"""Checks that turn the fields of a calibration, whatever its format, into a `Camera`."""

import logging
import math
import reprlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import Camera

log = logging.getLogger(__name__)

MAX_NUMBERS = 16  # in one field
MAX_IMAGE_SIDE = 32768  # pixels
FOCAL_RANGE = (0.05, 100.0)  # in lengths of the image's longer side
MAX_DISTORTION = 1e6  # the rational model's terms can be large, and cancel
DISTORTION_MODELS = ("plumb_bob", "rational_polynomial", "equidistant")


def numbers(fields: Mapping[str, Any], key: str, *counts: int) -> Array:
    """The finite numbers under `key`, flattened. There must be one of `counts` of them, if any is given."""
    if fields.get(key) is None:
        raise CalibrationError(f"'{key}' is missing; add it, or export the calibration again")
    value = fields[key]
    if isinstance(value, Mapping):  # ROS writes a matrix as rows, cols and data
        value = value.get("data")
    try:
        flat = [float(entry) for row in _listed(value) for entry in _listed(row)]
    except (TypeError, ValueError, OverflowError):
        raise CalibrationError(f"'{key}' is {reprlib.repr(value)}; give numbers, with a decimal point") from None
    if counts and len(flat) not in counts:
        raise CalibrationError(f"'{key}' has {len(flat)} numbers; give {' or '.join(map(str, counts))}, with decimal "
                               "points and with commas between them")
    if not all(map(math.isfinite, flat)):
        raise CalibrationError(f"'{key}' is {flat}, which is not finite: the calibration failed; calibrate again")
    return np.array(flat)


def number(fields: Mapping[str, Any], key: str) -> float:
    return float(numbers(fields, key, 1)[0])


def _listed(value: Any) -> list[Any]:
    if isinstance(value, (str, int, float, np.number)):
        return [value]
    if len(value) > MAX_NUMBERS:
        raise ValueError
    return list(value)


def lens(name: str, size: Array, matrix: Array, distortion: Array, fisheye: bool = False) -> Camera:
    """A camera that is not yet placed. An all-zero `matrix`, (9,), gives the guess for an uncalibrated one."""
    if not all(1 <= side <= MAX_IMAGE_SIDE for side in size):
        raise CalibrationError(f"the image size is {size[0]:g}x{size[1]:g}; give the width and height in pixels")
    width, height = round(size[0]), round(size[1])
    if not matrix.any():
        log.warning("camera '%s' is uncalibrated (its camera matrix is all zero), so an ordinary lens is assumed and "
                    "there is no world position; run 'kde-tracker calibrate' and give its file as the calibration",
                    name)
        return Camera.uncalibrated(name, (width, height))
    (focal_x, _, centre_x), (_, focal_y, centre_y), last_row = matrix.reshape(3, 3)
    if not np.allclose(last_row, (0, 0, 1), atol=1e-6):
        raise CalibrationError(f"the camera matrix ends in {last_row.tolist()}, not [0, 0, 1]; write it row by row, as "
                               "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
    longer = max(width, height)
    if not (FOCAL_RANGE[0] < focal_x / longer < FOCAL_RANGE[1] and 0.4 < focal_y / focal_x < 2.5):
        raise CalibrationError(f"the focal lengths are {focal_x:g} and {focal_y:g}, which no lens has at "
                               f"{width}x{height}; give them in pixels")
    if not (0 < centre_x < width and 0 < centre_y < height):
        raise CalibrationError(f"the principal point ({centre_x:g}, {centre_y:g}) is outside the {width}x{height} "
                               "image; give the size at which the camera was calibrated, width first")
    return Camera(name, (width, height), np.array([[focal_x, 0, centre_x], [0, focal_y, centre_y], [0, 0, 1]]),
                  _distortion(distortion, fisheye), fisheye, placed=False)


def _distortion(terms: Array, fisheye: bool) -> Array:
    """`terms` padded or cut to a length that OpenCV takes: 4, 5 or 8."""
    most = 4 if fisheye else 8
    if terms[most:].any():
        raise CalibrationError(f"there are {len(terms)} distortion terms, but this lens model has at most {most}; "
                               "calibrate again with fewer terms")
    if np.abs(terms).max(initial=0) > MAX_DISTORTION:
        raise CalibrationError(f"the distortion terms {terms.tolist()} are far too large; calibrate again")
    terms = terms[:most]
    return np.pad(terms, (0, min(count for count in (4, 5, 8) if count >= len(terms)) - len(terms)))


def placed(camera: Camera, rotation: Array, translation: Array) -> Camera:
    """`camera` with a world-to-camera pose: a rotation vector, (3,), or matrix, (9,), and a translation in metres."""
    if len(rotation) == 3:
        if np.abs(rotation).max() > 4 * np.pi:
            raise CalibrationError(f"the rotation is {rotation.tolist()}; give a rotation vector in radians")
        matrix = cv2.Rodrigues(rotation)[0]
    else:
        matrix = rotation.reshape(3, 3)
        if np.abs(matrix).max() > 2 or not np.allclose(matrix @ matrix.T, np.eye(3), atol=5e-3) \
                or np.linalg.det(matrix) < 0:
            raise CalibrationError(f"{matrix.tolist()} is not a rotation matrix; export the calibration again")
        left, _, right = np.linalg.svd(matrix)  # undo the rounding of the printed digits
        matrix = left @ right
    return replace(camera, rotation=matrix, translation=translation, placed=True)


def lens_from_info(name: str, info: Mapping[str, Any]) -> Camera:
    """The camera for the images that go with a CameraInfo's fields: cut to its ROI, then binned."""
    model = str(info.get("distortion_model") or DISTORTION_MODELS[0]).strip().lower()
    matrix = numbers(info, "k", 9)
    if model not in (*DISTORTION_MODELS, "fisheye") and matrix.any():  # older calibrators write "fisheye"
        raise CalibrationError(f"the distortion model is '{model}'; use one of {', '.join(DISTORTION_MODELS)}")
    camera = lens(name, np.array([number(info, "width"), number(info, "height")]), matrix, numbers(info, "d"),
                  model in ("equidistant", "fisheye"))
    roi = info.get("roi") or {}
    if not isinstance(roi, Mapping):
        raise CalibrationError("'roi' must hold x_offset, y_offset, width and height")
    offset, extent, binning = (np.array([number(fields, key) if key in fields else 0 for key in keys]) for fields, keys
                               in ((roi, ("x_offset", "y_offset")), (roi, ("width", "height")),
                                   (info, ("binning_x", "binning_y"))))
    extent, binning = np.where(extent > 0, extent, camera.size), np.maximum(binning, 1)
    if (offset < 0).any() or (offset + extent > camera.size).any() or (extent < binning).any():
        raise CalibrationError(f"a ROI of {extent[0]:g}x{extent[1]:g} at ({offset[0]:g}, {offset[1]:g}), binned "
                               f"{binning[0]:g}x{binning[1]:g}, does not fit the calibrated {camera.size[0]}x"
                               f"{camera.size[1]}; give the ROI in unbinned pixels")
    size = int(extent[0] // binning[0]), int(extent[1] // binning[1])
    if not matrix.any():
        return Camera.uncalibrated(name, size)
    cropped = camera.matrix.copy()
    cropped[:2, 2] -= offset
    cropped[:2] /= binning[:, None]
    return replace(camera, size=size, matrix=cropped)
