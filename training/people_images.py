"""Images of generated people, with their masks and joints, as varied as can be: what the learned voter is taught by."""

from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Motion
from kde_tracker.body.skeleton import LOWER_LIMITS, UPPER_LIMITS
from kde_tracker.geometry.camera import Camera
from kde_tracker.synthetic.costume import SKIN_TONES, Look, random_colour
from kde_tracker.synthetic.mesh import Lighting, Mesh
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.synthetic.people import leg_scale, placed
from kde_tracker.synthetic.room import FURNITURE, Room, furniture
from kde_tracker.synthetic.view import View, aimed_camera
from kde_tracker.voting.learned_features import PATCH
from kde_tracker.voting.learned_window import Window
from training.body_model import random_morphs
from training.detailed_body import DetailedBody
from training.makehuman import MakeHuman

BODIES, ROOMS, MOTIONS = 90, 24, 900
# scikit-image's photographs that are CC0 or in the public domain and show nobody.
PHOTOGRAPHS = ("brick.png", "grass.png", "gravel.png", "coffee.png", "chelsea.png", "rocket.jpg")
FIRST_BOLD = 1600  # from this seed on, most examples have twisted poses and tilted cameras
CANVAS = (6000, 6000)  # pixels of the imagined image that close-ups are cut from


class Example(NamedTuple):
    image: Image  # whole patches
    labels: Array  # (height, width): the person seen at each pixel, or -1. A close-up is of person 0.
    points: Array  # (people, N_JOINTS, 3), metres, optical frame
    camera: Camera


def read_panorama(path: Path) -> Image:
    """An OpenEXR panorama, tone-mapped, without its stretched poles."""
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
        light = np.maximum(frame.reformat(format="gbrpf32le").to_ndarray()[..., ::-1], 0)
    light = light[len(light) // 6:-len(light) // 6]
    return (255 * (light / (light + 2.5 * np.median(light))) ** 0.6).astype(np.uint8)


@cache
def _motion(number: int) -> Motion:
    return random_motion(np.random.default_rng([4, number]), 3.5, 10)


def _random_lighting(rng: np.random.Generator) -> Lighting:
    directions = rng.normal(0, 0.7, (2, 3))
    directions[:, 2] = rng.uniform(0.35, 1, 2)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return Lighting(tuple(map(tuple, directions)), (rng.uniform(0.1, 0.8), rng.uniform(0, 0.4)), rng.uniform(0.35, 0.9),
                    rng.uniform(0, 0.4))


def _scatter(rng: np.random.Generator, canvas: Array, count: int) -> None:
    """Paint blobs, bars and lines on `canvas`, some in the colours of skin, so that none of them means a person."""
    for _ in range(count):
        colour = rng.choice(SKIN_TONES).tolist() if rng.random() < 0.12 else random_colour(rng)
        centre, sides = rng.random(2) * canvas.shape[1::-1], 3 * 45 ** rng.random(2)
        shape = (tuple(centre), tuple(sides), rng.choice([0, rng.uniform(0, 180)]))
        if rng.random() < 0.3:
            cv2.ellipse(canvas, shape, colour, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)


def _degrade(rng: np.random.Generator, light: Array) -> Image:
    """What lenses, sensors and codecs do."""
    size = light.shape[1::-1]
    glow = cv2.resize(rng.normal(1, 0.13, (4, 3)).astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    light = (light * glow[..., None] * rng.normal(1, 0.06, 3).astype(np.float32) / 255).clip(0, 1)
    haze = rng.choice([0, rng.uniform(0, 0.35)], p=(0.75, 0.25))
    image = cv2.convertScaleAbs(light ** float(np.exp(rng.normal(0, 0.25))), None, 255 * (1 - haze), 200 * haze)
    if rng.random() < 0.15:
        streak = np.ones((1, rng.integers(2, 8)))
        image = cv2.filter2D(image, -1, streak / streak.size)
    shrink = rng.choice([1, rng.uniform(0.3, 1)], p=(0.55, 0.45))
    image = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    image = cv2.add(image, rng.normal(0, rng.uniform(0, 4), image.shape).astype(np.float32), dtype=cv2.CV_8U)
    if rng.random() < 0.06:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    coded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 98))])[1]
    return cv2.resize(cv2.imdecode(coded, cv2.IMREAD_COLOR), size)


class Studio:
    """`assets` is MakeHuman's folder, and `panoramas` a folder of OpenEXR files. A seed fixes an example."""

    def __init__(self, assets: Path, panoramas: Path) -> None:
        self._human = MakeHuman(assets)
        self._pictures = [read_panorama(path) for path in sorted(panoramas.glob("*.exr"))] * 2 + [
            cv2.imread(str(files("skimage.data") / name)) for name in PHOTOGRAPHS]
        self._body, self._room = cache(self._make_body), cache(self._make_room)

    def _make_body(self, number: int) -> DetailedBody:
        rng = np.random.default_rng([1, number])
        return DetailedBody(self._human, random_morphs(rng), rng.uniform(1.55, 1.85), rng.random() < 0.2,
                            rng.uniform(0.5, 1.6) * (rng.random() < 0.07))

    def _make_room(self, number: int) -> Room:
        rng = np.random.default_rng([2, number])
        return Room.random(rng, (rng.uniform(3.5, 6), rng.uniform(3.5, 6), rng.uniform(3, 4.5)), 16,
                           random_colour(rng) if number % 2 else None, random_colour(rng) if number % 3 == 0 else None)

    def _person(self, rng: np.random.Generator, at: Array, lighting: Lighting, bold: bool) -> tuple[Mesh, Array]:
        body = self._body(int(rng.integers(BODIES)))
        motion = placed(_motion(int(rng.integers(MOTIONS))), yaw=rng.uniform(0, 2 * np.pi))
        pose = motion.pose(rng.integers(len(motion)))
        pose = pose._replace(position=np.array([*at, pose.position[2] * leg_scale(body)]),
                             angles=pose.angles + rng.normal(0, 0.05, len(pose.angles)))
        if bold:
            pose = pose._replace(angles=rng.normal(pose.angles, 0.27).clip(LOWER_LIMITS, UPPER_LIMITS))
        mesh = body.dress(Look.random(rng)).on(body.vertices(pose), lighting)
        return mesh._replace(colours=mesh.colours * rng.uniform(0.8, 1.2)), joint_centres(pose, body.proportions)

    def _view(self, rng: np.random.Generator, camera: Camera, room: Room, near: Array) -> View:
        """The room, or a photograph, with clutter, and with furniture around the place `near`."""
        view = View.of_room(camera, room)
        if rng.random() < 0.5:
            picture = self._pictures[rng.integers(len(self._pictures))]
            scale = min(np.divide(picture.shape[1::-1], camera.size)) * rng.uniform(0.65, 1)
            sides = (scale * np.array(camera.size)).astype(int)
            x, y = rng.integers(0, picture.shape[1::-1] - sides + 1)
            view.backdrop = cv2.resize(picture[y:y + sides[1], x:x + sides[0]][:, ::rng.choice([-1, 1])], camera.size,
                                       interpolation=cv2.INTER_CUBIC).astype(np.float32)
        if rng.random() < 0.45:
            _scatter(rng, view.backdrop, int(rng.integers(3, 70)))
        props = []
        for turn in rng.uniform(0, 2 * np.pi, rng.integers(0, 4)):
            at = near + rng.uniform(0.9, 2) * np.array([np.cos(turn), np.sin(turn)])
            kind = str(rng.choice(FURNITURE))
            if kind != "shelves" or np.linalg.norm(at - camera.centre[:2]) > np.linalg.norm(near - camera.centre[:2]):
                props.append(furniture(kind, tuple(at), turn * 3, random_colour(rng), room.lighting))
        return view.with_props(props) if props else view

    def example(self, seed: int, close_up: bool) -> Example:
        """A `Window` around one person (or, at times, around nobody), or a whole image with up to three."""
        rng = np.random.default_rng([3, seed, close_up])
        room = replace(self._room(int(rng.integers(ROOMS))), lighting=_random_lighting(rng))
        reach = np.array(room.reach[:2]) - 1
        spot, eye = rng.uniform(-reach, reach, (2, 2))
        while np.linalg.norm(spot - eye) < 1.7:
            spot, eye = rng.uniform(-reach, reach, (2, 2))
        centre = np.array([*eye, rng.choice([rng.uniform(0.8, 1.8), rng.uniform(0.2, 2.9)])])
        bold = seed >= FIRST_BOLD and seed % 5 < 3
        roll = rng.normal(0, rng.choice([0.03, 0.25], p=(0.65, 0.35)) + 0.22 * bold)
        count = rng.choice([1, 2], p=(0.8, 0.2)) if close_up else rng.choice(4, p=(0.12, 0.48, 0.27, 0.13))
        turns, gaps = rng.uniform(0, 2 * np.pi, 3), rng.uniform(0.7, 1.3 if close_up else 2.5, 3) * (0, 1, 1)
        places = spot + (gaps * [np.cos(turns), np.sin(turns)]).T
        people = [self._person(rng, place.clip(-reach, reach), room.lighting, bold) for place in places[:count]]
        if close_up:
            mesh, joints = people[0]
            camera = _close_up(rng, aimed_camera("view", CANVAS, centre, joints[0], 2000, roll=roll), mesh)
            people = people * (rng.random() > 0.06)
        else:
            columns, rows = [(15, 26), (24, 18), (27, 16)][rng.integers(3)]
            camera = aimed_camera("view", (columns * PATCH, rows * PATCH), centre, np.array([*spot, 0.9]),
                                  np.linalg.norm(spot - eye) / 1.7 * PATCH * 2.5 * 9 ** rng.random(), roll=roll)
            camera.matrix[:2, 2] += rng.uniform(-0.35, 0.35, 2) * camera.size
        light, labels, _ = self._view(rng, camera, room, spot).shoot([mesh for mesh, _ in people])
        points = [joints @ camera.rotation.T + camera.translation for _, joints in people]
        return Example(_degrade(rng, light), labels, np.array(points), camera)


def _close_up(rng: np.random.Generator, camera: Camera, mesh: Mesh) -> Camera:
    """The camera of a window on `mesh`, from a box as rough as a first look gives, at times cut by the image's edge."""
    pixels = camera.project(mesh.vertices[::20])
    box = np.concatenate([pixels.min(0), pixels.max(0)])
    extent = np.tile(box[2:] - box[:2], 2)
    if rng.random() < 0.15:
        side = rng.choice(4, p=(0.15, 0.15, 0.15, 0.55))
        box[side] += (1 if side < 2 else -1) * rng.uniform(0.15, 0.25 if side == 1 else 0.5) * extent[side]
    window = Window.around(box + rng.normal(0, 0.04, 4) * extent.max(), CANVAS)
    scale = window.rows * PATCH / window.size[1]
    cutting = np.array([[scale, 0, -scale * window.left], [0, scale, -scale * window.top], [0, 0, 1]])
    return replace(camera, size=(window.columns * PATCH, window.rows * PATCH), matrix=cutting @ camera.matrix)
