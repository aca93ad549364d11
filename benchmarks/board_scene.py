"""Rendered footage of a calibration board that is carried round a rig and then laid on the floor."""

from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator

from kde_tracker.arrays import Array
from kde_tracker.geometry.board.pattern import Board
from kde_tracker.geometry.camera import Camera

STEP = 1.2  # seconds from one pose of the board to the next
OVERSAMPLING = 2


def facing(direction: Array, roll: float = 0.0) -> Array:
    """Rows x, y and z of a frame whose z is `direction` and whose x is level, until it is rolled."""
    ahead = direction / np.linalg.norm(direction)
    right = np.cross(ahead, (0, 0, 1))
    right /= np.linalg.norm(right)
    return cv2.Rodrigues(np.array([0, 0, roll]))[0] @ np.array([right, np.cross(ahead, right), ahead])


def random_rig(rng: np.random.Generator, azimuths: Sequence[float], size: tuple[int, int],
               fisheye: bool = False, distance: float = 3.0) -> list[Camera]:
    """Cameras at `azimuths` (degrees), each with its own lens, height and roll."""
    cameras = []
    for number, azimuth in enumerate(np.radians(azimuths), 1):
        reach = distance * rng.uniform(0.95, 1.05)
        centre = np.array([reach * np.cos(azimuth), reach * np.sin(azimuth), rng.uniform(1.6, 2.2)])
        rotation = facing(np.array([0, 0, 0.7]) - centre, rng.normal(0, 0.04))
        focal = size[0] * rng.uniform(0.72, 0.85) * (0.65 if fisheye else 1)
        cx, cy = np.array(size) * rng.normal(0.5, 0.008, 2)
        distortion = [-0.03, 0.01, 0, 0] if fisheye else [rng.uniform(-0.15, 0), rng.uniform(0, 0.06),
                                                          *rng.normal(0, 4e-4, 2), 0]
        cameras.append(Camera(f"cam{number:02}", size, np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]]),
                              np.array(distortion), fisheye, rotation, -rotation @ centre))
    return cameras


class BoardScene:
    """The board visits each camera `close_ups` times, faces each pair of neighbours, and lies down at the origin."""

    def __init__(self, rng: np.random.Generator, board: Board, cameras: Sequence[Camera], close_ups: int = 7,
                 shared: int = 4, lies_down: bool = True) -> None:
        self.board, self.cameras = board, cameras
        keys = []  # the board's centre, the direction of its z and its roll
        for camera, neighbour in zip(cameras, [*cameras[1:], None], strict=True):
            depth = board.columns * board.square * camera.matrix[0, 0] / camera.size[0] / 0.55
            for turn in np.linspace(0, 2 * np.pi, close_ups, endpoint=False):
                spot = np.array(camera.size) * (0.5 + np.array([0.27, 0.22]) * (np.cos(turn), np.sin(turn)))
                ray = camera.rays(spot)[0] @ camera.rotation
                tilt = 0.6 * np.array([np.cos(3 * turn), np.sin(3 * turn), 0]) @ camera.rotation
                keys.append([*(camera.centre + depth * ray / np.linalg.norm(ray)), *(ray + tilt), rng.normal(0, 0.3)])
            for _ in range(shared if neighbour else 0):
                between = (camera.centre + neighbour.centre) / 2
                place = rng.uniform((-0.6, -0.6, 0.6), (0.6, 0.6, 1.4))
                keys.append([*place, *((place - between) / 2 + rng.normal(0, 0.12, 3)), rng.uniform(-0.5, 2.2)])
        if lies_down:
            keys += [[0, 0, 0, *keys[-1][3:5] / np.linalg.norm(keys[-1][3:5]) * 1e-6, -1, 0]] * 3
        self.seconds = STEP * (len(keys) - 1)
        self._path = PchipInterpolator(STEP * np.arange(len(keys)), keys)
        picture = board.picture()
        self._per_metre = picture.shape[1] / (board.columns * board.square)
        rim = picture.shape[1] // board.columns // 2
        self._face = np.pad(picture, rim, constant_values=255) * np.float32(0.72) + 30

    def pose(self, time: float) -> tuple[Array, Array]:
        """Rotation from board to world, and the board's centre."""
        key = self._path(np.clip(time, 0, self.seconds))
        return facing(key[3:6], key[6]).T, key[:3]

    def frames(self, camera: Camera, times: Sequence[float], delay: float = 0.0) -> Iterator[tuple[float, Array]]:
        """Stamps and noisy grey images from a camera that was started `delay` seconds late."""
        rng = np.random.default_rng(list(camera.name.encode()))
        clutter = cv2.resize(rng.uniform(70, 170, (12, 16)).astype(np.float32), camera.size,
                             interpolation=cv2.INTER_NEAREST)
        noise = rng.normal(0, 2, clutter.shape).astype(np.float32)
        for time in times:
            image = clutter.copy()
            self._draw(image, camera, time + delay)
            yield time, cv2.convertScaleAbs(cv2.GaussianBlur(image, (0, 0), 0.6) + np.roll(noise, rng.integers(1e5)))

    def _draw(self, image: Array, camera: Camera, time: float) -> None:
        turn, place = self.pose(time)
        turn, place = camera.rotation @ turn, camera.rotation @ place + camera.translation
        half = (np.array(self._face.shape[::-1]) - 1) / 2
        to_camera = np.column_stack([turn[:, :2] / self._per_metre, place - turn[:, :2] @ half / self._per_metre])
        lattice = np.column_stack([np.mgrid[0:2:5j, 0:2:5j].reshape(2, -1).T * half, np.ones(25)]) @ to_camera.T
        if turn[:, 2] @ place < 0 or lattice[:, 2].min() < 0.2:
            return
        outline = camera.project((lattice - camera.translation) @ camera.rotation)
        (left, top), (right, bottom) = np.clip([outline.min(0) - 3, outline.max(0) + 3], 0, camera.size).astype(int)
        if left == right or top == bottom:
            return
        rays = _rays(camera)[OVERSAMPLING * top:OVERSAMPLING * bottom, OVERSAMPLING * left:OVERSAMPLING * right]
        texels = cv2.perspectiveTransform(rays, np.linalg.inv(to_camera))
        shrink = self._per_metre * place[2] / camera.matrix[0, 0] / OVERSAMPLING
        face = cv2.GaussianBlur(self._face, (0, 0), max(0.5 * shrink, 0.3))
        fine = cv2.resize(image[top:bottom, left:right], rays.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        cv2.remap(face, texels, None, cv2.INTER_LINEAR, dst=fine, borderMode=cv2.BORDER_TRANSPARENT)
        image[top:bottom, left:right] = cv2.resize(fine, (right - left, bottom - top), interpolation=cv2.INTER_AREA)


@cache
def _rays(camera: Camera) -> Array:
    """x and y of the ray through each pixel of the oversampled image."""
    fine = camera.resized((OVERSAMPLING * camera.size[0], OVERSAMPLING * camera.size[1]))
    pixels = np.indices(fine.size[::-1])[::-1].reshape(2, -1).T
    return fine.rays(pixels)[:, :2].reshape(*fine.size[::-1], 2).astype(np.float32)


def rig_errors(found: Sequence[Camera], true: Sequence[Camera], scale: bool = False) -> dict[str, float]:
    """The worst camera's errors after a turn about z and a shift along the floor, and with `scale` a scaling.

    Nothing else is fitted, so a tilted or raised floor counts as error.
    """
    turn = sum(b.rotation.T @ a.rotation for a, b in zip(found, true, strict=True))
    yaw = cv2.Rodrigues(np.array([0, 0, np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])]))[0]
    ours, theirs = np.array([yaw @ camera.centre for camera in found]), np.array([camera.centre for camera in true])
    ours, theirs = (centres - centres.mean(axis=0) * (1, 1, 0) for centres in (ours, theirs))
    ratio = np.linalg.norm(ours) / np.linalg.norm(theirs)
    pairs = list(zip(found, true, strict=True))
    angles = [np.linalg.norm(cv2.Rodrigues(b.rotation @ yaw @ a.rotation.T)[0]) for a, b in pairs]
    return {"position_mm": 1000 * float(np.linalg.norm(ours / (ratio if scale else 1) - theirs, axis=1).max()),
            "rotation_deg": float(np.degrees(max(angles))), "scale_percent": 100 * float(ratio - 1),
            "focal_percent": 100 * max(abs(a.matrix[0, 0] / b.matrix[0, 0] - 1) for a, b in pairs)}
