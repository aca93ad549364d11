"""A calibrated camera. Its optical frame has x right, y down and z forward; pixel centres are whole numbers."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import inlined, kernel
from kde_tracker.errors import CalibrationError

# The layout of `Camera.packed`, the form that compiled code reads.
ROTATION, TRANSLATION, FOCAL, PRINCIPAL, DISTORTION = 0, 9, 12, 14, 16
FISHEYE, MAX_RADIUS2, CENTRE, SIZE = 24, 25, 26, 29
NEAREST_DEPTH = 0.05  # metres; anything nearer, or behind, is projected as if it were this far
GUESSED_FOCAL = 0.8  # in lengths of the image's longer side: about a phone's or a webcam's
# A level camera that looks along the world's -x, so a person who faces it has no yaw.
LEVEL_ROTATION = np.array([[0.0, 1, 0], [0, 0, -1], [-1, 0, 0]])


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    size: tuple[int, int]  # width, height in pixels
    matrix: Array  # (3, 3) intrinsics
    distortion: Array = field(default_factory=lambda: np.zeros(5))  # OpenCV's k1 k2 p1 p2 [k3 [k4 k5 k6]]
    fisheye: bool = False  # if so, `distortion` is the equidistant model's k1 to k4
    rotation: Array = field(default_factory=LEVEL_ROTATION.copy)  # (3, 3), world to camera
    translation: Array = field(default_factory=lambda: np.zeros(3))  # world to camera, metres
    placed: bool = True  # False if its pose in the world is unknown; results are then hip-centred

    @classmethod
    def uncalibrated(cls, name: str, size: tuple[int, int], focal: float = 0.0) -> "Camera":
        """A level camera, for footage that has no calibration. `focal` is like `GUESSED_FOCAL`, or 0 for that."""
        focal = (focal or GUESSED_FOCAL) * max(size)
        matrix = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
        return cls(name, size, matrix, placed=False)

    @cached_property
    def centre(self) -> Array:
        """The optical centre, (3,), metres, world frame."""
        return -self.rotation.T @ self.translation

    @cached_property
    def packed(self) -> Array:
        distortion = np.zeros(8)
        distortion[:len(self.distortion)] = self.distortion
        return np.concatenate([self.rotation.ravel(), self.translation, self.matrix[[0, 1, 0, 1], [0, 1, 2, 2]],
                               distortion, [self.fisheye, _folding_radius(distortion, self.fisheye) ** 2],
                               self.centre, self.size]).astype(float)

    def project(self, points: Array) -> Array:
        """Pixels, (n, 2), of world points, (n, 3)."""
        return project_points(self.packed, np.ascontiguousarray(points, float).reshape(-1, 3))[:, :2]

    def rays(self, pixels: Array) -> Array:
        """Directions through `pixels`, (n, 2), as (n, 3) in the camera's frame, with z = 1."""
        points = np.array(pixels, float).reshape(-1, 1, 2)
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        flat = undistort(points, np.asarray(self.matrix, float), np.asarray(self.distortion, float)).reshape(-1, 2)
        return np.column_stack([flat, np.ones(len(flat))])

    def resized(self, size: tuple[int, int]) -> "Camera":
        """This camera for images scaled to `size`, which must have the same aspect ratio."""
        if tuple(size) == tuple(self.size):
            return self
        scale_x, scale_y = size[0] / self.size[0], size[1] / self.size[1]
        if abs(scale_x / scale_y - 1) > 1.5 / min(*size, *self.size):
            raise CalibrationError(
                f"camera '{self.name}' was calibrated at {self.size[0]}x{self.size[1]}, but its images are "
                f"{size[0]}x{size[1]}, another shape; record at the calibrated size, or calibrate again")
        scaling = np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]])
        return replace(self, size=(size[0], size[1]), matrix=scaling @ self.matrix)


def _folding_radius(distortion: Array, fisheye: bool) -> float:
    """The tangent of the view angle past which the radial polynomial would fold far points back into the image."""
    radius = np.linspace(0, 4, 400)
    k1, k2, _, _, k3, k4, k5, k6 = distortion
    bent = radius * np.polyval([k3, k2, k1, 1], radius**2) / np.polyval([k6, k5, k4, 1], radius**2)
    falling = np.flatnonzero(np.diff(bent) <= 0)
    return float(radius[-1] if fisheye or not len(falling) else radius[falling[0]])


@inlined
def project_point(camera: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Pixel column, row and depth (metres) of a world point, for a `Camera.packed`."""
    depth = camera[6] * x + camera[7] * y + camera[8] * z + camera[TRANSLATION + 2]
    inverse = 1 / max(depth, NEAREST_DEPTH)
    a = (camera[0] * x + camera[1] * y + camera[2] * z + camera[TRANSLATION]) * inverse
    b = (camera[3] * x + camera[4] * y + camera[5] * z + camera[TRANSLATION + 1]) * inverse
    k1, k2, k3, k4 = camera[DISTORTION], camera[DISTORTION + 1], camera[DISTORTION + 2], camera[DISTORTION + 3]
    if camera[FISHEYE]:
        radius = max(math.sqrt(a * a + b * b), 1e-9)
        angle = math.atan(radius)
        square = angle * angle
        gain = angle * (1 + square * (k1 + square * (k2 + square * (k3 + square * k4)))) / radius
        a, b = a * gain, b * gain
    else:
        square = min(a * a + b * b, camera[MAX_RADIUS2])
        gain = (1 + square * (k1 + square * (k2 + square * camera[DISTORTION + 4]))) / (1 + square * (
            camera[DISTORTION + 5] + square * (camera[DISTORTION + 6] + square * camera[DISTORTION + 7])))
        a, b = (a * gain + 2 * k3 * a * b + k4 * (square + 2 * a * a),
                b * gain + 2 * k4 * a * b + k3 * (square + 2 * b * b))
    return camera[FOCAL] * a + camera[PRINCIPAL], camera[FOCAL + 1] * b + camera[PRINCIPAL + 1], depth


@kernel
def project_points(camera: Array, points: Array) -> Array:
    """Column, row and depth, (n, 3), of world points, (n, 3)."""
    projected = np.empty((len(points), 3))
    for i in range(len(points)):
        projected[i, 0], projected[i, 1], projected[i, 2] = project_point(
            camera, points[i, 0], points[i, 1], points[i, 2])
    return projected
