"""Several cameras together: which way is up, where rays meet, and what the views share."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.geometry.camera import NEAREST_DEPTH, Camera, project_points

UP = np.array([0.0, 0.0, 1.0])
PITCH_TRUST = 0.02  # (3 / 20)^2: people level a camera's roll to about 3 degrees, but pitch it by 20
SNAP_ROLL = 12.0  # degrees of extra mean roll that an axis of the world may imply and still be taken as up
AT_ORIGIN = 0.25  # metres; a camera this near the origin carries the world's frame
PITCH_RANGE = (-25.0, 75.0)  # degrees below the horizon at which cameras look at people
STANDING_HEIGHTS = (0.1, 0.9, 1.7)  # metres: ankles, hips, head


def upright_rotation(cameras: Sequence[Camera]) -> Array:
    """The rotation, (3, 3), from the calibration's world to one with z up, judged by how the cameras are held.

    It is exactly the identity if z is up already, and a swap of axes if another axis is up. Otherwise, as when the
    world is one camera's frame, it is an estimate, good to a few degrees if the cameras face different ways.
    """
    cameras = [camera for camera in cameras if camera.placed]
    if not cameras:
        return np.eye(3)
    right, down, ahead = np.stack([camera.rotation for camera in cameras], axis=1)
    estimate = np.linalg.solve(right.T @ right / len(right) + PITCH_TRUST * np.eye(3), -down.mean(axis=0))
    estimate /= max(float(np.linalg.norm(estimate)), 1e-12)

    def roll(up: Array) -> Array:
        return np.abs(np.degrees(np.arctan2(right @ up, -down @ up)))

    def pitch(up: Array) -> float:
        return float(np.degrees(np.arcsin(np.median(-ahead @ up).clip(-1, 1))))

    # Images that lie on their side say nothing against z, if the cameras are above the floor and look across it.
    # A lone camera might instead be upright in a world with x or y up, unless it would then be less level.
    askew = np.abs((roll(UP) + 45) % 90 - 45).max()
    others = min(roll(axis).max() for axis in (*np.eye(3)[:2], *-np.eye(3)[:2]))
    on_side = (askew < (15 if len(cameras) > 1 else min(others - 1, 15))
               and min(camera.centre[2] for camera in cameras) > AT_ORIGIN)
    upright = np.median(roll(UP)) < 20
    if PITCH_RANGE[0] < pitch(UP) < (PITCH_RANGE[1] if upright else 35) and (upright or on_side):
        return np.eye(3)
    if np.median(roll(estimate)) > 20 or (down @ estimate).max() > 0:  # the cameras agree on no direction
        return np.eye(3)
    if min(np.linalg.norm(camera.centre) for camera in cameras) > AT_ORIGIN:
        axes = [axis for axis in (*np.eye(3), *-np.eye(3)) if PITCH_RANGE[0] < pitch(axis) < PITCH_RANGE[1]
                and roll(axis).mean() < roll(estimate).mean() + SNAP_ROLL]
        if axes:
            return rotation_to_up(max(axes, key=lambda axis: axis @ estimate))
    return rotation_to_up(estimate)


def rotation_to_up(direction: Array) -> Array:
    """The smallest rotation, (3, 3), that takes the unit vector `direction` to +z."""
    if direction[2] < -1 + 1e-9:
        return np.diag([1.0, -1.0, -1.0])
    turn = np.outer(UP, direction) - np.outer(direction, UP)
    return np.eye(3) + turn + turn @ turn / (1 + direction[2])


def in_world(camera: Camera, rotation: Array, origin: Array | None = None, scale: float = 1.0) -> Camera:
    """`camera` in the world where the old point x is at `scale * rotation @ (x - origin)`."""
    shift = camera.translation if origin is None else camera.translation + camera.rotation @ origin
    return replace(camera, rotation=camera.rotation @ rotation.T, translation=scale * shift)


def over_floor(camera: Camera, up: Array, height: float) -> Camera:
    """`camera` at `height` metres above the origin, looking along -x, where `up` is a unit vector in its own frame."""
    back = up * up[2] - (0, 0, 1)
    back /= np.linalg.norm(back)
    return replace(camera, rotation=np.column_stack([back, np.cross(up, back), up]), translation=-height * up,
                   placed=True)


def nudged(camera: Camera, step: Array) -> Camera:
    """`camera` after its frame is turned by the rotation vector `step[:3]` and then shifted by `step[3:]`."""
    turn = cv2.Rodrigues(step[:3])[0]
    return replace(camera, rotation=turn @ camera.rotation, translation=turn @ camera.translation + step[3:])


def world_rays(camera: Camera, pixels: Array) -> Array:
    """Unit directions, (n, 3), world frame, from the camera's centre through `pixels`, (n, 2). NaN stays NaN."""
    pixels = np.asarray(pixels, float).reshape(-1, 2)
    rays = np.full((len(pixels), 3), np.nan)
    known = np.isfinite(pixels).all(axis=1)
    if known.any():
        rays[known] = camera.rays(pixels[known]) @ camera.rotation
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def intersect_rays(origins: Array, directions: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The points nearest to bundles of rays, (..., 3), and each ray's distance from its point, (..., n_rays).

    `origins` is (n_rays, 3), `directions` (..., n_rays, 3) of unit length or NaN where there is no ray, and
    `weights` (..., n_rays). A point without two rays that cross is NaN.
    """
    known = np.isfinite(directions.sum(axis=-1))
    share = known * (1.0 if weights is None else weights)
    share = share / np.maximum(share.sum(axis=-1, keepdims=True), 1e-300)
    along = np.where(known[..., None], directions, 0)
    across = share[..., None, None] * (np.eye(3) - along[..., :, None] * along[..., None, :])
    normal = across.sum(axis=-3)
    crossing = np.linalg.det(normal) > 1e-9
    points = np.linalg.solve(np.where(crossing[..., None, None], normal, np.eye(3)),
                             (across @ origins[..., None]).sum(axis=-3))[..., 0]
    points = np.where(crossing[..., None], points, np.nan)
    return points, np.linalg.norm(np.cross(points[..., None, :] - origins, directions), axis=-1)


def triangulate(cameras: Sequence[Camera], pixels: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """World points, (n, 3), from `pixels`, (n, n_cameras, 2) with NaN where unseen, and each ray's miss in metres."""
    directions = np.stack([world_rays(camera, pixels[:, i]) for i, camera in enumerate(cameras)], axis=1)
    return intersect_rays(np.array([camera.centre for camera in cameras]), directions, weights)


def sees(camera: Camera, points: Array) -> Array:
    """Whether each world point, (..., 3), falls inside the image."""
    column, row, depth = project_points(camera.packed, np.ascontiguousarray(points, float).reshape(-1, 3)).T
    inside = (depth > NEAREST_DEPTH) & (column >= 0) & (column < camera.size[0]) & (row >= 0) & (row < camera.size[1])
    return inside.reshape(points.shape[:-1])


def view_overlap(cameras: Sequence[Camera], floor: float = 0.0, reach: float = 8.0,
                 cell: float = 0.1) -> tuple[Array, Array]:
    """Where each camera of an upright rig sees a standing person from ankles to head, within `reach` metres.

    Returns floor positions, (n, 2), `cell` metres apart, and (n_cameras, n) flags.
    """
    centres = np.array([camera.centre[:2] for camera in cameras])
    axes = [np.arange(low - reach, high + reach, cell)
            for low, high in zip(centres.min(axis=0), centres.max(axis=0), strict=True)]
    spots = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    body = np.stack([np.column_stack([spots, np.full(len(spots), floor + height)]) for height in STANDING_HEIGHTS])
    return spots, np.array([sees(camera, body).all(axis=0) & (np.linalg.norm(spots - centre, axis=1) < reach)
                            for camera, centre in zip(cameras, centres, strict=True)])
