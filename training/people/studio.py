"""Staging and shooting one example: a window on somebody, framed as cameras really frame people, or a whole image."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from kde_tracker.arrays import Array, Image
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS, TYPICAL_HEIGHT
from kde_tracker.geometry.camera import Camera
from kde_tracker.synthetic.costume import random_colour
from kde_tracker.synthetic.mesh import Lighting, Mesh
from kde_tracker.synthetic.room import FURNITURE, Room, furniture
from kde_tracker.synthetic.things import LOOK_ALIKES, Capsule, heap, held_thing, mesh_of
from kde_tracker.synthetic.view import View, aimed_camera
from kde_tracker.voting.learned.descriptor import PATCH
from kde_tracker.voting.learned.window import PADDING, Window
from training.people import photography
from training.people.poses import GAIT, UPPER, WHOLE, random_pose
from training.people.wardrobe import Wardrobe

ROOMS, SHOTS_PER_MODEL = 30, 5
FIRST_HARD = 22_500  # from this seed on, most examples are what is hardest: strides from the side, and things up close
CANVAS, FOCAL = 8000, 2000.0  # pixels: the side of the imagined picture that images are cut from, and its focal length
ASPECTS = ((16, 9), (16, 9), (4, 3), (9, 16), (1, 1))
PELVIS, CHEST, NECK, HEAD = (JOINT_NAMES.index(name) for name in ("pelvis", "chest", "neck", "head"))
HANDS = [JOINT_NAMES.index(side + "_hand") for side in ("left", "right")]
SEATED = ("sitting", "at_a_desk")


class Example(NamedTuple):
    image: Image  # whole patches
    labels: Array  # (height, width): the person seen at each pixel, or -1
    figures: Array  # (people, N_JOINTS, 3): places in the window, and metres beyond the chest for a typical person
    scales: Array  # (people,): patches to the metre of a typical person, at the chest


class Extra(NamedTuple):
    """Somebody on the set."""

    mesh: Mesh
    joints: Array  # (N_JOINTS, 3), world frame
    size: float  # as a multiple of a typical person's
    props: list[Mesh]


class Studio:
    """`assets` is MakeHuman's folder, and `panoramas` a folder of OpenEXR files. A seed fixes an example."""

    def __init__(self, assets: Path, panoramas: Path) -> None:
        self._pictures = photography.read_pictures(panoramas)
        self._wardrobe, self._room = Wardrobe(assets, self._pictures), cache(_make_room)

    def example(self, seed: int, overview: bool) -> Example:
        rng = np.random.default_rng([3, seed])
        room = replace(self._room(int(rng.integers(ROOMS))), lighting=photography.random_lighting(rng))
        hard = seed >= FIRST_HARD
        upper_body, spot = rng.random() < 0.24, rng.uniform(-1, 1, 2)
        shares = UPPER if upper_body else GAIT if hard and rng.random() < 0.75 else WHOLE
        distance = rng.uniform(0.6, 2.2) if upper_body else rng.choice([rng.uniform(1.4, 3), rng.uniform(2.5, 4.8)])
        bearing = rng.uniform(0, math.tau)
        toward = np.array([math.cos(bearing), math.sin(bearing)])
        facing = bearing + (rng.normal(0, 0.45) if rng.random() < 0.25 + 0.35 * upper_body
                            else rng.uniform(0, math.tau))
        if shares is GAIT:
            facing = bearing + rng.choice([-1, 1]) * rng.normal(math.pi / 2, 0.35)
        people = [self._extra(rng, seed // SHOTS_PER_MODEL, spot, facing, shares, room.lighting)]
        for other in range(1, rng.choice([1, 2, 3], p=(0.55, 0.3, 0.15) if overview else (0.8, 0.17, 0.03))):
            aside = rng.choice([-1, 1]) * rng.uniform(0.15, 2.2 if overview else 0.9)
            ahead = rng.uniform(-2, 0.3 * distance)
            if math.hypot(aside, ahead) > 0.55 and all(math.dist(spot + ahead * toward + aside * toward[::-1] * (1, -1),
                                                                 extra.joints[PELVIS, :2]) > 0.5 for extra in people):
                people.append(self._extra(rng, max(seed // SHOTS_PER_MODEL - other, 0),
                                          spot + ahead * toward + aside * toward[::-1] * (1, -1),
                                          rng.uniform(0, math.tau), WHOLE, room.lighting))
        target = people[0].joints[NECK if upper_body else CHEST]
        height = target[2] + distance * rng.normal(0.03, 0.22) if upper_body else rng.choice(
            [rng.uniform(0.7, 1.8), rng.uniform(0.15, 3)], p=(0.65, 0.35))
        eye = np.array([*(target[:2] + distance * toward), np.clip(height, 0.15, 3)])
        camera = aimed_camera("view", (CANVAS, CANVAS), eye, target + distance * rng.normal(0, 0.1, 3), FOCAL,
                              roll=rng.normal(0, rng.choice([0.02, 0.2], p=(0.8, 0.2))))
        pixels, scale = camera.project(people[0].joints), people[0].size * FOCAL / np.linalg.norm(target - eye)
        corner, size = _framing(rng, pixels, scale, upper_body, overview)
        window = Window.overview(size) if overview else _rough_window(rng, pixels - corner, scale, size)
        props = [prop for extra in people for prop in extra.props] + _props(rng, spot, toward, distance, room.lighting)
        nobody = 0.55 if hard and shares is not GAIT else 0.2 if overview else 0.09
        if rng.random() < nobody:  # mostly with something else in their place
            people = []
            if rng.random() < 0.75:
                parts = heap(rng) if hard and rng.random() < 0.5 else LOOK_ALIKES[rng.integers(len(LOOK_ALIKES))](rng)
                lift = max(target[2] - rng.uniform(0.6, 1) * max(part.start[2] for part in parts), 0)
                props.append(mesh_of(parts, room.lighting, (*spot, lift * (upper_body or rng.random() < 0.5)), facing))
        return self._shoot(rng, _window_camera(camera, window, corner), room, people, props, window, size)

    def _extra(self, rng: np.random.Generator, model: int, at: Array, yaw: float, shares: dict[str, int],
               lighting: Lighting
               ) -> Extra:
        (body, costume, height), (pose, activity) = self._wardrobe.model(model), random_pose(rng, shares)
        pose = pose._replace(rotation=Rotation.from_euler("z", yaw).as_matrix() @ pose.rotation)
        vertices = body.vertices(pose)
        shift = np.array([*at, rng.choice([0, rng.uniform(0, 0.3)], p=(0.85, 0.15)) - vertices[:, 2].min()])
        mesh, joints = costume.on(vertices + shift, lighting,
                                  rng.random()), joint_centres(pose, body.proportions) + shift
        ahead, props = np.array([math.cos(yaw), math.sin(yaw)]), []
        if activity in SEATED and joints[PELVIS, 2] < 0.7:
            props.append(furniture("chair", tuple(at + 0.04 * ahead), yaw, random_colour(rng), lighting))
        if activity in (*SEATED, "handling", "reaching") and rng.random() < 0.3:
            props.append(furniture(str(rng.choice(["table", "table", "cabinet", "crate"])),
                                   tuple(at + rng.uniform(0.55, 0.9) * ahead), yaw, random_colour(rng), lighting))
        if rng.random() < 0.15:
            props.append(mesh_of(held_thing(rng, joints[rng.choice(HANDS)]), lighting))
        if rng.random() < 0.04:
            back = joints[[PELVIS, NECK]].mean(0) - 0.2 * pose.rotation[:, 0], 0.1 * pose.rotation[:, 2]
            props.append(mesh_of([Capsule(back[0], back[0] + back[1], 0.15, random_colour(rng), 0.8, 0.4)], lighting))
        return Extra(mesh._replace(colours=mesh.colours * rng.uniform(0.85, 1.35)), joints, height / TYPICAL_HEIGHT,
                     props)

    def _shoot(self, rng: np.random.Generator, camera: Camera, room: Room, people: list[Extra], props: list[Mesh],
               window: Window, size: tuple[int, int]) -> Example:
        """`window` lies on an image of this `size`."""
        kind = rng.random()
        if kind < 0.5:
            view = View.of_room(camera, room)
        else:
            backdrop = (photography.crop(rng, self._pictures[rng.integers(len(self._pictures))], camera.size,
                                         window.roll)
                        if kind < 0.88 else np.full((*camera.size[::-1], 3), random_colour(rng), np.float32))
            view = View(camera, backdrop, np.full(backdrop.shape[:2], np.inf, np.float32), np.ones(backdrop.shape[:2]),
                        replace(room.lighting, directions=room.lighting.directions[:1]))
        if rng.random() < 0.4:
            photography.scatter(rng, view.backdrop, int(rng.integers(3, 70)))
        light, labels, _ = view.shoot([extra.mesh for extra in people] + props)
        labels[labels >= len(people)] = -1
        if rng.random() < 0.12:
            photography.cover(rng, light, labels)
        image = photography.degrade(rng, light)
        pixels = cv2.transform(np.dstack(np.meshgrid(*map(np.arange, camera.size))).astype(np.float32),
                               window.to_image(PATCH))
        beyond = ((pixels < -0.5) | (pixels > np.subtract(size, 0.5))).any(2)
        image[beyond], labels[beyond] = PADDING if rng.random() < 0.9 else 0, -1
        figures, scales = np.zeros((len(people), N_JOINTS, 3)), np.zeros(len(people))
        for number, extra in enumerate(people):
            distances = np.linalg.norm(extra.joints - camera.centre, axis=1)
            figures[number, :, :2] = (camera.project(extra.joints) - np.subtract(camera.size, 1) / 2) / PATCH
            figures[number, :, 2] = (distances - distances[CHEST]) / extra.size
            depth = camera.rotation[2] @ extra.joints[CHEST] + camera.translation[2]
            scales[number] = extra.size * camera.matrix[0, 0] / max(depth, 0.3) / PATCH
        return Example(image, labels, figures, scales)


def _make_room(number: int) -> Room:
    rng = np.random.default_rng([2, number])
    return Room.random(rng, (rng.uniform(6.5, 7.5), rng.uniform(6.5, 7.5), rng.uniform(3.2, 4.5)), 10,
                       random_colour(rng) if number % 2 else None, random_colour(rng) if number % 3 == 0 else None)


def _props(rng: np.random.Generator, spot: Array, toward: Array, distance: float, lighting: Lighting) -> list[Mesh]:
    """Furniture, machines and animals around a `spot`, mostly behind it as seen from `distance` metres `toward`."""
    props = []
    for turn in rng.uniform(0, math.tau, rng.integers(0, 4)):
        away = rng.uniform(0.7, 2) * np.array([math.cos(turn), math.sin(turn)])
        kind = str(rng.choice(FURNITURE))
        if away @ toward > 0 and (kind == "shelves" or away @ toward > 0.5 * distance):
            away = -away
        if rng.random() < 0.18:
            props.append(mesh_of(LOOK_ALIKES[rng.integers(len(LOOK_ALIKES))](rng), lighting, (*(spot + away), 0),
                                 3 * turn))
        else:
            props.append(furniture(kind, tuple(spot + away), 3 * turn, random_colour(rng), lighting))
    return props


def _framing(rng: np.random.Generator, pixels: Array, scale: float, upper_body: bool, overview: bool
             ) -> tuple[Array, tuple[int, int]]:
    """The corner and the size of an image, on the canvas, of somebody with `scale` pixels to the metre."""
    low, high = pixels.min(0) - 0.15 * scale, pixels.max(0) + 0.1 * scale
    aspect = np.divide(*ASPECTS[rng.integers(len(ASPECTS))])
    if upper_body:  # from above the head to somewhere between the shoulders and the knees
        top = pixels[HEAD, 1] - scale * rng.uniform(0.03, 0.4)
        height = pixels[HEAD, 1] + scale * (0.2 + 0.95 * rng.random() ** 1.2) - top
        width = max(height * aspect, 0.6 * scale)
        return np.array([pixels[NECK, 0] - width * rng.uniform(0.2, 0.8), top]), (round(width), round(height))
    height = max(high[1] - low[1], (high[0] - low[0]) / aspect) * (1.03 * 6 ** rng.random() ** 1.6 if overview else 2)
    size = np.array([height * aspect, height])
    corner = low - rng.random(2) * (size - (high - low))
    if rng.random() < 0.2:  # cut by an edge
        axis, far = int(rng.random() < 0.5), rng.random() < 0.6
        cut = rng.uniform(0.1, 0.28 if axis and not far else 0.55) * (high - low)[axis]
        corner[axis] = high[axis] - cut - size[axis] if far else low[axis] + cut
    return corner, (round(size[0]), round(size[1]))


def _rough_window(rng: np.random.Generator, pixels: Array, scale: float, size: tuple[int, int]) -> Window:
    """A window from a guess at the joints that is as rough as a track's, or at times as a first look's."""
    error = rng.choice([0.03, 0.12], p=(0.7, 0.3))
    roll = rng.choice([None, 0.0, rng.uniform(-math.pi, math.pi)], p=(0.78, 0.19, 0.03))
    window = Window.around(pixels + scale * rng.normal(0, error, pixels.shape), scale, size, roll)
    return window._replace(centre=window.centre + rng.normal(0, 0.3 + 6 * error, 2) * window.step,
                           step=window.step * math.exp(rng.normal(0, 0.04 + 1.3 * error)),
                           roll=window.roll + rng.normal(0, 0.2) * bool(window.roll))


def _window_camera(camera: Camera, window: Window, corner: Array) -> Camera:
    """The camera whose image is `window`, on an image with this `corner` on the `camera`'s canvas."""
    turn, size = Rotation.from_euler("z", -window.roll).as_matrix(), (window.columns * PATCH, window.rows * PATCH)
    zoom = PATCH / window.step
    principal = zoom * turn[:2, :2] @ (camera.matrix[:2, 2] - corner - window.centre) + np.subtract(size, 1) / 2
    matrix = np.array([[zoom * FOCAL, 0, principal[0]], [0, zoom * FOCAL, principal[1]], [0, 0, 1]])
    return replace(camera, size=size, matrix=matrix, rotation=turn @ camera.rotation,
                   translation=turn @ camera.translation)
