"""Checking the images and masks that a caller brings."""

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError

SIZE_RANGE = (32, 16384)  # pixels along a side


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


def _is_array(value: object, *kinds: type) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in kinds


def _described(value: object) -> str:
    return f"{value.dtype} {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__
