"""The part of an image that one look describes: all of it, or one person, cut by their own size and roll."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.voting.learned.descriptor import PATCH

OVERVIEW_PATCHES = 300
SHAPES = np.array([(20, 10), (16, 12), (14, 14), (12, 16), (10, 20)])  # rows and columns of a window on a person
MARGIN = 0.2  # metres around a person's joints
UPRIGHT = math.radians(50)  # a trunk that leans further in the image is turned upright
SHORT_TRUNK = 0.3  # metres in the image: a trunk that points at the camera has no roll
PADDING = (128, 128, 128)  # what a window shows beyond the image
_NECK, _PELVIS = JOINT_NAMES.index("neck"), JOINT_NAMES.index("pelvis")


class Window(NamedTuple):
    """A grid of patches over an image. A place in it is counted in patches from its middle, across and down."""

    centre: Array  # (2,), pixels
    step: float  # pixels per patch
    roll: float  # radians by which its rows are turned clockwise in the image
    rows: int
    columns: int

    @classmethod
    def overview(cls, size: tuple[int, int]) -> "Window":
        step = max(math.sqrt(size[0] * size[1] / OVERVIEW_PATCHES), max(size) / 48)
        columns, rows = (max(round(side / step), 2) for side in size)
        return cls(np.subtract(size, 1) / 2, max(size[0] / columns, size[1] / rows), 0.0, rows, columns)

    @classmethod
    def around(cls, pixels: Array, scale: float, size: tuple[int, int], roll: float | None = None) -> "Window":
        """On what an image of `size` shows of the joints at `pixels`, of somebody with `scale` pixels to the metre."""
        if roll is None:
            across, down = pixels[_NECK] - pixels[_PELVIS]
            roll = math.atan2(across, -down)
            roll *= abs(roll) > UPRIGHT and math.hypot(across, down) > SHORT_TRUNK * scale
        margin = MARGIN * scale
        rim = pixels[:, None] + margin * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
        near = ((pixels > -2 * margin) & (pixels < np.add(size, 2 * margin))).all(1)
        turn = _turn(roll)
        points = rim[near if near.any() else slice(None)].reshape(-1, 2).clip(0, size) @ turn
        low, high = points.min(0), points.max(0)
        steps = (np.maximum(high - low, 2 * margin) / SHAPES[:, ::-1]).max(1)
        rows, columns = SHAPES[steps.argmin()].tolist()
        return cls(turn @ (low + high) / 2, max(float(steps.min()), 1.0), roll, rows, columns)

    @property
    def places(self) -> Array:
        """Of each patch, row by row: (rows * columns, 2)."""
        across, down = (np.arange(count, dtype=np.float32) - (count - 1) / 2 for count in (self.columns, self.rows))
        return np.stack(np.meshgrid(across, down), -1).reshape(-1, 2)

    @property
    def corners(self) -> Array:
        """(4, 2), pixels."""
        return self.pixels_at(np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (self.columns, self.rows) / 2)

    def distance(self, other: "Window") -> float:
        """The mean way between the corners of two windows, in this one's patches."""
        return float(np.linalg.norm(self.corners - other.corners, axis=1).mean()) / self.step

    def pixels_at(self, places: Array) -> Array:
        return self.centre + self.step * places @ _turn(self.roll).T

    def to_image(self, cells: int) -> Array:
        """The affine map, (2, 3), to the image from a picture of this window with so many `cells` to a patch."""
        corner = self.pixels_at((0.5 / cells - np.array([self.columns, self.rows]) / 2)[None])[0]
        return np.column_stack([_turn(self.roll) * self.step / cells, corner])

    def cut(self, image: Image) -> Image:
        """This part of the image, with `PATCH` pixels to a patch."""
        size = (self.columns * PATCH, self.rows * PATCH)
        fine = min(max(round(self.step / PATCH), 1), 3)  # samples per pixel and axis, against aliasing
        picture = cv2.warpAffine(image, self.to_image(fine * PATCH), (fine * size[0], fine * size[1]),
                                 flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=PADDING)
        return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def _turn(roll: float) -> Array:
    """From a window's axes to the image's."""
    return np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]])
