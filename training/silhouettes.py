"""Generated silhouettes of random bodies, and the damage that background subtraction does to them."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import ANGLE_NAMES, LOWER_LIMITS, N_ANGLES, UPPER_LIMITS
from kde_tracker.body.surface import REGIONS, Body, surface_model
from kde_tracker.geometry.camera import Camera, project_points
from kde_tracker.geometry.raster import rasterise
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.voting.figures import figure_of

SIDE = 144  # of the square canvas, pixels
PIXELS_PER_METRE = 50.0
SHADOW = 255  # the label of floor in shadow; 0 is background, and the rest are 1 + an index into REGIONS
VIEWS_PER_BODY = 20
# Which angles belong to the left limb, the right one, and both.
ARMS, LEGS = ([np.array([name.startswith(side) and any(joint in name for joint in joints) for name in ANGLE_NAMES])
               for side in ("left", "right", "")]
              for joints in (("clavicle", "shoulder", "elbow", "forearm", "wrist"), ("hip", "knee", "ankle")))


class Silhouette(NamedTuple):
    labels: Array  # (SIDE, SIDE), uint8
    figure: Array  # (N_JOINTS, 3)
    elevation: float  # radians by which the view looks down


def random_camera(target: Array, rng: np.random.Generator) -> tuple[Camera, float]:
    """A camera aimed at `target` from any side, and its elevation."""
    distance = np.exp(rng.uniform(np.log(2.0), np.log(8.0)))
    elevation = np.radians(rng.triangular(-10, 5, 45) if rng.random() < 0.96 else rng.uniform(35, 60))
    azimuth = rng.uniform(0, 2 * np.pi)
    forward = -np.array([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)])
    right = np.cross(forward, np.array([0, 0, 1]) + rng.normal(0, 0.03, 3))
    right /= np.linalg.norm(right)
    rotation = np.array([right, np.cross(forward, right), forward])
    focal = PIXELS_PER_METRE * distance * rng.normal(1, 0.03, 2)  # unequal, as toward the rim of a wide lens
    matrix = np.array([[focal[0], 0, SIDE / 2], [0, focal[1], SIDE / 2], [0, 0, 1]])
    return Camera("view", (SIDE, SIDE), matrix, rotation=rotation,
                  translation=rotation @ (distance * forward - target)), float(elevation)


def _faces_seen(vertices: Array, camera: Camera) -> Array:
    width, height = camera.size
    seen = np.full((height, width), -1, np.int32)
    rasterise(project_points(camera.packed, vertices), surface_model().faces,
              np.full((height, width), np.inf, np.float32), seen)
    return seen


def draw(body: Body, pose: Pose, camera: Camera, rng: np.random.Generator) -> Array:
    """The labels that `camera` sees, with the shadow of a random light."""
    model, vertices = surface_model(), body.vertices(pose)
    seen = _faces_seen(vertices, camera)
    labels = np.append(model.regions[model.faces[:, 0]] + 1, 0).astype(np.uint8)[seen]
    if rng.random() < 0.5:
        flat = vertices - vertices[:, 2:] * np.append(rng.normal(0, 0.45, 2), 1)
        labels[(_faces_seen(flat, camera) >= 0) & (seen < 0)] = SHADOW
    return labels


def random_poses(count: int, rng: np.random.Generator) -> list[Pose]:
    """Frames of generated motion, varied well beyond it, since a track must be able to start from any pose."""
    frames = []
    while len(frames) < 2 * count:
        motion = random_motion(rng, 6.0, 10.0)
        frames += [motion.pose(frame) for frame in range(len(motion))]
    # Plain standing is so common that it would outvote everything else.
    oddness = np.array([np.linalg.norm(pose.angles) + 3 * (1 - pose.rotation[2, 2]) for pose in frames]) + 0.3
    poses = []
    for own, arms, legs in rng.choice(len(frames), (count, 3), p=oddness / oddness.sum()):
        position, rotation, angles = frames[own].position, frames[own].rotation, frames[own].angles.copy()
        for borrowed, donor, chance in ((ARMS[rng.integers(3)], arms, 0.35), (LEGS[rng.integers(3)], legs, 0.06)):
            if rng.random() < chance:
                angles[borrowed] = frames[donor].angles[borrowed]
        wildness = rng.choice([0.0, 0.4, 1.0], p=[0.55, 0.3, 0.15])
        angles += rng.normal(0, 0.02 + 0.14 * wildness, N_ANGLES) * (UPPER_LIMITS - LOWER_LIMITS)
        tilt = np.append(rng.normal(0, 0.03 + 0.35 * wildness**2 * rng.choice([1, 1, 1, 3]), 2), 0)
        poses.append(Pose(position, cv2.Rodrigues(tilt)[0] @ rotation, np.clip(angles, LOWER_LIMITS, UPPER_LIMITS)))
    return poses


def tumbling_poses(count: int, rng: np.random.Generator) -> list[Pose]:
    """Poses that are far from upright: cartwheels and handstands in loose styles, and any pose laid on its side."""
    poses = [pose._replace(rotation=cv2.Rodrigues(np.pi / 2 * np.array([np.cos(turn), np.sin(turn), 0]))[0]
                           @ pose.rotation)
             for pose, turn in zip(random_poses(count // 5, rng), rng.uniform(0, 2 * np.pi, count // 5), strict=True)]
    while len(poses) < count:
        motion = random_motion(rng, 6.0, 20.0, "cartwheel")
        for pose in map(motion.pose, np.flatnonzero(motion.rotations[:, 2, 2] < 0.8)):
            angles = pose.angles + rng.normal(0, rng.uniform(0.03, 0.14), N_ANGLES) * (UPPER_LIMITS - LOWER_LIMITS)
            rotation = pose.rotation @ cv2.Rodrigues(rng.normal(0, [0.15, 0.25, 0.5]))[0]
            poses.append(Pose(pose.position, rotation, np.clip(angles, LOWER_LIMITS, UPPER_LIMITS)))
    return poses[:count]


def silhouettes(poses: list[Pose], rng: np.random.Generator) -> Iterator[Silhouette]:
    for number, pose in enumerate(poses):
        if number % VIEWS_PER_BODY == 0:
            body = Body.random(rng)
        joints = joint_centres(pose, body.proportions)
        camera, elevation = random_camera(joints.mean(axis=0), rng)
        yield Silhouette(draw(body, pose, camera, rng), figure_of(joints, camera).astype(np.float32), elevation)


def _blotches(rng: np.random.Generator, cells: int) -> Array:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def clothed(labels: Array, rng: np.random.Generator) -> Array:
    """A clean foreground map, a little fatter or thinner than the body, as clothes and thresholds make it."""
    coverage = cv2.GaussianBlur(((labels > 0) & (labels != SHADOW)).astype(np.float32), (5, 5), 0.8)
    return (np.clip((coverage - rng.uniform(0.2, 0.55)) * 3 + 0.5, 0, 1) * 255).astype(np.uint8)


def _add_boxes(foreground: Array, count: int, rng: np.random.Generator) -> None:
    for _ in range(count):
        (left, top), (width, height) = rng.integers(0, SIDE, 2), rng.integers(4, 30, 2)
        foreground[top:top + height, left:left + width] = 255 * (rng.random() < 0.8)


def clutter(rng: np.random.Generator) -> Array:
    """A foreground map with nobody in it."""
    level = _blotches(rng, int(rng.integers(6, 60))) - rng.uniform(1, 4)
    foreground = (np.clip(level * 3 + 0.5, 0, 1) * 255).astype(np.uint8)
    _add_boxes(foreground, int(rng.integers(3, 30)), rng)
    return foreground


def damaged(labels: Array, other: Array, rng: np.random.Generator) -> Array:
    """A foreground map with holes, shadow, reflection, speckle, boxes, a cut edge, or a passer-by labelled `other`."""
    strength = np.zeros(256, np.float32)
    strength[1:len(REGIONS) + 1] = np.where(rng.random(len(REGIONS)) < rng.choice([0, 0.05, 0.15]),
                                            rng.uniform(0, 0.7, len(REGIONS)), 1)
    strength[SHADOW] = rng.uniform(0, 1) * (rng.random() < 0.6)
    level = strength[labels]
    if rng.random() < 0.1:  # a polished floor
        feet = np.flatnonzero(((labels > 0) & (labels != SHADOW)).any(axis=1)).max(initial=1)
        mirrored = level[feet::-1][:SIDE - feet]
        fading = rng.uniform(0.3, 1) * np.exp(-np.arange(len(mirrored)) / rng.uniform(5, 30))
        level[feet:feet + len(mirrored)] += mirrored * fading[:, None]
    if rng.random() < 0.12:
        shift = rng.choice([-1, 1]) * rng.integers(20, 60), rng.integers(-15, 15)
        level = np.maximum(level, np.roll((other > 0) & (other != SHADOW), shift, axis=(1, 0)))
    level = cv2.GaussianBlur(level, (5, 5), rng.uniform(0.5, 1.3))
    level *= np.clip(rng.uniform(2.0, 5.0) + 1.5 * _blotches(rng, int(rng.integers(8, 30))), 0, 1)
    level += rng.uniform(0, 0.17) * _blotches(rng, int(rng.integers(10, 60)))
    foreground = (np.clip((level - rng.uniform(0.2, 0.55)) * 3 + 0.5, 0, 1) * 255).astype(np.uint8)
    _add_boxes(foreground, int(rng.integers(1, 14)) if rng.random() < 0.25 else 0, rng)
    if rng.random() < 0.1:
        np.rot90(foreground, rng.choice([0, 1, 2, 2, 3]))[:rng.integers(SIDE // 5, SIDE // 2 - 12)] = 0
    return foreground
