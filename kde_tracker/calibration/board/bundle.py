"""Bundle adjustment of lenses, camera poses, time offsets and board poses."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from kde_tracker.arrays import Array
from kde_tracker.calibration.least_squares import covariance, minimise
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import nudged

# A camera's unknowns: turn and shift, then fx fy cx cy and five distortion terms, then its time offset.
POSE, LENS, CLOCK, PER_CAMERA = slice(0, 6), slice(6, 15), 15, 16
CORNER_NOISE = 0.15  # pixels
BLUR_TIME = 0.002  # seconds; a moving corner is less sure by the way it goes in this time
# What ordinary lenses are like. These hold the terms that the views leave open, and yield to any real evidence.
CENTRE_SPREAD, ASPECT_SPREAD = 0.03, 0.001  # of the longer side; of the focal length
DISTORTION_SPREAD = np.array([0.5, 0.3, 0.001, 0.001, 0.1])
FISHEYE_SPREAD = np.array([0.2, 0.1, 0.03, 0.01])
CLOCK_SPREAD = 0.2  # seconds


class Sightings(NamedTuple):
    """The corners that one camera saw."""

    view: Array  # (n,), index of the board's pose
    corner: Array  # (n, 3), metres, board frame
    pixel: Array  # (n, 2)
    velocity: Array  # (n, 2), pixels per second


@dataclass(frozen=True, eq=False)
class Bundle:
    cameras: list[Camera]
    offsets: Array  # (n_cameras,), seconds to add to the stamps with which the sightings were paired
    turns: Array  # (n_views, 3, 3), board to world
    places: Array  # (n_views, 3), the board's centre, metres, world frame

    def moved(self, step: Array) -> "Bundle":
        """After a step of PER_CAMERA numbers for each camera, then a turn and a shift for each view."""
        count = PER_CAMERA * len(self.cameras)
        per_camera, per_view = step[:count].reshape(-1, PER_CAMERA), step[count:].reshape(-1, 6)
        cameras = []
        for camera, change in zip(self.cameras, per_camera, strict=True):
            fx, fy, cx, cy, *bend = change[LENS]
            cameras.append(replace(nudged(camera, change[POSE]),
                                   matrix=camera.matrix + np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 0]]),
                                   distortion=camera.distortion + np.pad(bend, (0, 3))[:len(camera.distortion)]))
        return Bundle(cameras, self.offsets + per_camera[:, CLOCK],
                      Rotation.from_rotvec(per_view[:, :3]).as_matrix() @ self.turns, self.places + per_view[:, 3:])

    def misfit(self, index: int, seen: Sightings) -> tuple[Array, Array, Array]:
        """Errors of one camera, (n, 2) pixels, and their derivatives by its unknowns and by those of each view."""
        camera = self.cameras[index]
        arm = np.einsum("nij,nj->ni", self.turns[seen.view], seen.corner)
        local = (arm + self.places[seen.view]) @ camera.rotation.T + camera.translation
        by_camera = np.zeros((len(local), 2, PER_CAMERA))
        pixels, by_point, by_lens = _project(camera, local)
        by_camera[..., POSE] = np.concatenate([np.cross(local[:, None], by_point), by_point], axis=2)
        by_camera[..., LENS.start:LENS.start + by_lens.shape[2]] = by_lens
        by_camera[..., CLOCK] = seen.velocity
        by_place = by_point @ camera.rotation
        return (pixels - seen.pixel + self.offsets[index] * seen.velocity, by_camera,
                np.concatenate([np.cross(arm[:, None], by_place), by_place], axis=2))


def _project(camera: Camera, local: Array) -> tuple[Array, Array, Array]:
    """Pixels of points in the camera's frame, and their derivatives by the point and by the lens's terms."""
    project = cv2.fisheye.projectPoints if camera.fisheye else cv2.projectPoints
    pixels, slopes = project(local[:, None], np.zeros(3), np.zeros(3), camera.matrix, camera.distortion)
    slopes = slopes.reshape(len(local), 2, -1)
    by_point, by_lens = (slice(11, 14), slice(0, 8)) if camera.fisheye else (slice(3, 6), LENS)  # OpenCV's orders
    return pixels.reshape(-1, 2), slopes[..., by_point], slopes[..., by_lens]


def _prior(camera: Camera, offset: float) -> tuple[Array, Array]:
    """Errors, in standard deviations, from an ordinary lens and a true clock, and their (n, PER_CAMERA) derivatives."""
    spread = FISHEYE_SPREAD if camera.fisheye else DISTORTION_SPREAD[:len(camera.distortion)]
    (fx, _, cx), (_, fy, cy) = camera.matrix[:2]
    values = np.array([fx - fy, cx - (camera.size[0] - 1) / 2, cy - (camera.size[1] - 1) / 2,
                       *camera.distortion[:len(spread)], offset])
    spreads = np.array([ASPECT_SPREAD, CENTRE_SPREAD, CENTRE_SPREAD, *spread, CLOCK_SPREAD])
    spreads[:3] *= max(camera.size)
    slopes = np.eye(PER_CAMERA)[[LENS.start, *range(LENS.start + 2, LENS.start + 4 + len(spread)), CLOCK]]
    slopes[0, LENS.start + 1] = -1
    return values / spreads, slopes / spreads[:, None]


def adjust(bundle: Bundle, sightings: list[Sightings], free: Array) -> tuple[Bundle, Array]:
    """Fit the board's poses and the cameras' unknowns that are `free`, (n_cameras, PER_CAMERA) flags.

    Also returns each unknown's standard deviation, (n_cameras, PER_CAMERA), for corners as noisy as CORNER_NOISE.
    """
    n_cameras, n_views = len(bundle.cameras), len(bundle.places)
    noises = [np.hypot(CORNER_NOISE, BLUR_TIME * np.linalg.norm(seen.velocity, axis=1))[:, None] for seen in sightings]

    def priors(state: Bundle) -> list[tuple[Array, Array]]:
        return [_prior(camera, offset) for camera, offset in zip(state.cameras, state.offsets, strict=True)]

    def errors(state: Bundle) -> Array:
        return np.concatenate([(state.misfit(i, seen)[0] / noises[i]).ravel() for i, seen in enumerate(sightings)]
                              + [values for values, _ in priors(state)])

    def jacobian(state: Bundle) -> Any:
        by_cameras, by_views = [], []
        for i, seen in enumerate(sightings):
            _, by_camera, by_view = state.misfit(i, seen)
            by_cameras.append((by_camera * free[i] / noises[i][..., None]).reshape(-1, PER_CAMERA))
            blocks = by_view / noises[i][..., None], seen.view, np.arange(len(seen.view) + 1)
            by_views.append(sparse.bsr_matrix(blocks, shape=(2 * len(seen.view), 6 * n_views)))
        return sparse.bmat([[sparse.block_diag(by_cameras), sparse.vstack(by_views)], [sparse.block_diag(
            [slopes * free[i] for i, (_, slopes) in enumerate(priors(state))]), None]])

    bundle, information = minimise(bundle, errors, jacobian, Bundle.moved, sum(len(each) for each, _ in priors(bundle)))
    variances = covariance(information, n_cameras * PER_CAMERA).diagonal().reshape(n_cameras, PER_CAMERA)
    return bundle, np.sqrt(np.abs(variances)) * free
