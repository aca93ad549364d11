"""The size and shape of pictures."""

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError

Size = tuple[int, int]  # width, height

SIDE_RANGE = (32, 16384)  # pixels
MAX_ASPECT = 10
NOT_DEPTH = "a picture, not measured depth; save depth as 16-bit millimetres, in PNG images or an FFV1 video"
ALIGNING = "have the driver align depth to colour, as with align_depth.enable:=true or depth_registration:=true"


def check_size(size: Size, what: str) -> Size:
    """`size`, unless no camera's picture of a person has it."""
    if not SIDE_RANGE[0] <= min(size) <= max(size) <= min(SIDE_RANGE[1], MAX_ASPECT * min(size)):
        raise InputError(f"{what} is {size[0]}x{size[1]} pixels; give images with {SIDE_RANGE[0]} to {SIDE_RANGE[1]} "
                         f"pixels along each side, and neither side over {MAX_ASPECT} times the other")
    return size


def same_shape(one: Size, other: Size) -> bool:
    """Whether the aspect ratios agree, to within the rounding of a side."""
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= 2 / min(*one, *other)


def resized(image: Array, size: Size) -> Array:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if image.shape[1] > size[0] else cv2.INTER_LINEAR)


def mirror(image: Array, wanted: bool) -> Array:
    """`image`, with left and right exchanged if that is `wanted`."""
    return cv2.flip(image, 1) if wanted else image


def millimetres(metres: Array) -> Array:
    """A depth image as uint16. What is infinite, not a number or out of that range becomes 0, for none."""
    return np.where((metres > 0) & (metres < 65), 1000 * metres + 0.5, 0).astype(np.uint16)
