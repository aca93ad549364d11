"""Checking the images, masks, depths and poses that a caller brings."""

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.pictures import ALIGNING, millimetres

SIZE_RANGE = (32, 16384)  # pixels along a side
DEPTH_RANGE = (0.1, 30.0)  # metres, of a depth image's median
UNITS = "give 16-bit millimetres or floating-point metres"


def checked_image(image: Array, what: str) -> Image:
    """`image` as contiguous BGR, from grey, BGR or BGRA."""
    if not _is_array(image, np.uint8) or image.shape[2:] not in ((), (1,), (3,), (4,)) or image.ndim < 2:
        raise InputError(f"{what} is {_described(image)}; give a uint8 array, (height, width, 3) in BGR or "
                         "(height, width) in grey")
    if not SIZE_RANGE[0] <= min(image.shape[:2]) <= max(image.shape[:2]) <= SIZE_RANGE[1]:
        raise InputError(f"{what} is {image.shape[1]}x{image.shape[0]}; each side must have {SIZE_RANGE[0]} to "
                         f"{SIZE_RANGE[1]} pixels")
    if image.shape[2:] != (3,):
        return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR if image.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR)
    return np.ascontiguousarray(image)


def checked_mask(mask: Array, image: Image, what: str) -> Array:
    """`mask` at the size of `image`, 255 on people and 0 elsewhere. It may hold shades, labels or truth values."""
    height, width = image.shape[:2]
    if (not _is_array(mask, np.uint8, bool) or mask.ndim != 2 or not mask.size
            or abs(mask.shape[1] / mask.shape[0] * height / width - 1) > 0.02):
        raise InputError(f"{what} is {_described(mask)}; give uint8 or bool, ({height}, {width}) or in that proportion")
    mask = mask.view(np.uint8)
    mask = cv2.threshold(mask, 127 if mask.max() > 127 else 0, 255, cv2.THRESH_BINARY)[1]
    if mask.shape == (height, width):
        return mask
    return cv2.threshold(cv2.resize(mask, (width, height)), 127, 255, cv2.THRESH_BINARY)[1]


def checked_depth(depth: Array, image: Image, what: str) -> Array:
    """A copy of `depth` in uint16 millimetres, with 0 for none. Floating-point values are metres."""
    if not _is_array(depth, np.uint16, np.float32, np.float64) or depth.ndim != 2 or not depth.size:
        raise InputError(f"{what} is {_described(depth)}; give (height, width), as uint16 millimetres or float metres")
    if abs(depth.shape[1] / depth.shape[0] * image.shape[0] / image.shape[1] - 1) > 0.02:
        raise InputError(f"{what} is {depth.shape[1]}x{depth.shape[0]}, another shape than the {image.shape[1]}x"
                         f"{image.shape[0]} image, so it is not aligned to it; {ALIGNING}")
    sample, unit = depth[::8, ::8], 0.001 if depth.dtype == np.uint16 else 1.0
    sample = sample[np.isfinite(sample) & (sample > 0)]
    if sample.size and not DEPTH_RANGE[0] < (usual := unit * float(np.median(sample))) < DEPTH_RANGE[1]:
        raise InputError(f"{what} puts the scene at {usual:.3g} m, so it is in another unit; {UNITS}")
    return depth.copy() if depth.dtype == np.uint16 else millimetres(depth)


def checked_pose(pose: Array, what: str) -> tuple[Array, Array]:
    """The rotation and translation from the world to a camera, from the camera's `pose`, (4, 4), in the world."""
    pose = np.asarray(pose, float)
    if (pose.shape != (4, 4) or not np.isfinite(pose).all() or np.linalg.det(pose[:3, :3]) < 0
            or np.abs(pose[:3, :3] @ pose[:3, :3].T - np.eye(3)).max() > 1e-3):
        raise InputError(f"{what} is no rigid transform; give the 4x4 matrix from the optical frame to the world")
    if pose[2, 2] > 0.8:
        raise InputError(f"{what} looks straight up, as that of a frame with z up would; give the pose of the optical "
                         "frame, which has x right, y down and z forward")
    return pose[:3, :3].T.copy(), -pose[:3, :3].T @ pose[:3, 3]


def _is_array(value: object, *kinds: type) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in kinds


def _described(value: object) -> str:
    return f"{value.dtype} {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__
