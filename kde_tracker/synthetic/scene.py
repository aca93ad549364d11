"""Generated footage with exact truth: people in a room, before calibrated cameras."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array, Image
from kde_tracker.body.surface import Body
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import sees
from kde_tracker.io.calibration import write_calibration
from kde_tracker.io.results import JOINT_COLUMNS
from kde_tracker.io.video_writer import VideoWriter
from kde_tracker.synthetic import stereo
from kde_tracker.synthetic.costume import Look
from kde_tracker.synthetic.mesh import Lighting, Mesh
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.synthetic.people import Performer, dress, placed, steered
from kde_tracker.synthetic.room import Room, furniture
from kde_tracker.synthetic.view import Sensor, View, camera_ring

BLUR_SAMPLES = 5  # exposures that make one blurred image
NOISE_MARGIN = 64  # pixels by which the one noise image is shifted about
LOOKS = (Look(),
         Look(skin=(70, 100, 150), hair=(18, 18, 22), shirt=(60, 190, 235), trousers=(60, 55, 55),
              shoes=(225, 225, 225), sleeves=1.9, legs=0.8, socks=0.08, seed=1),
         Look(skin=(165, 190, 232), hair=(60, 110, 160), shirt=(110, 140, 30), trousers=(110, 45, 100),
              pattern="stripes", sleeves=-0.1, hair_length=0.13, seed=2))


class Figure(Protocol):
    """Anything that moves in a scene. Both methods give None while it is absent."""

    def mesh(self, time: float, lighting: Lighting) -> Mesh | None: ...

    def joints(self, time: float) -> Array | None:
        """Joint centres, (N_JOINTS, 3), metres, world frame; always None for a thing."""


class Shot(NamedTuple):
    """One frame of a scene. Images and masks are keyed by camera, and joints by the figure's index."""

    frame: int
    time: float  # seconds
    images: dict[str, Image]
    masks: dict[str, Array]  # (height, width), uint8: 255 where a person is visible
    joints: dict[int, Array]  # (N_JOINTS, 3), of each person whose hips are in view of two cameras, or of the only one
    depths: dict[str, Array]  # uint16 millimetres, if the scene has `depth`
    poses: dict[str, Array]  # (4, 4), from the optical frame to the world, of the cameras that move


@dataclass(frozen=True, eq=False)
class Scene:
    """Iterating gives a `Shot` per frame."""

    cameras: Mapping[str, Camera]
    room: Room
    figures: Sequence[Figure]
    frames: int
    fps: float = 30.0
    sensors: Mapping[str, Sensor] = field(default_factory=dict)  # by camera; the others have the default
    shutter: float = 0.0  # seconds for which motion blurs an image
    brightness: Callable[[float], float] = lambda _: 1.0  # of the room's light, by time
    depth: bool = False  # whether the cameras are stereo depth cameras too
    paths: Mapping[str, Callable[[float], Camera]] = field(default_factory=dict)  # of the cameras that move, by time

    @cached_property
    def _views(self) -> dict[str, View]:
        return {name: View.of_room(camera, self.room) for name, camera in self.cameras.items()}

    @cached_property
    def _noise(self) -> Array:
        width, height = np.max([camera.size for camera in self.cameras.values()], 0) + NOISE_MARGIN
        return np.random.default_rng(0).standard_normal((height, width, 3), np.float32)

    def _develop(self, name: str, light: Array, frame: int) -> Image:
        row, column = np.random.default_rng([frame + 1, *name.encode()]).integers(0, NOISE_MARGIN, 2)
        time = max(frame, 0) / self.fps
        return self.sensors.get(name, Sensor()).develop(
            light, self._noise[row:row + light.shape[0], column:column + light.shape[1]], time, self.brightness(time))

    def _meshes(self, time: float) -> dict[int, Mesh]:
        meshes = enumerate(figure.mesh(time, self.room.lighting) for figure in self.figures)
        return {index: mesh for index, mesh in meshes if mesh is not None}

    def _in_view(self, hips: Array) -> bool:
        watching = sum(bool(sees(camera, hips)) for camera in self.cameras.values())
        return bool((np.abs(hips) < self.room.reach).all()) and watching >= min(2, len(self.cameras))

    def backgrounds(self) -> dict[str, Image]:
        """Each camera's picture of the room with nobody in it, and things where they start."""
        things = [mesh for index, mesh in self._meshes(0).items() if self.figures[index].joints(0) is None]
        return {name: self._develop(name, view.shoot(things)[0], -1) for name, view in self._views.items()}

    def shot(self, frame: int) -> Shot:
        time = frame / self.fps
        posed = enumerate(figure.joints(time) for figure in self.figures)
        people = {index: joints for index, joints in posed if joints is not None}
        meshes = self._meshes(time)
        offsets = np.linspace(-0.5, 0.5, BLUR_SAMPLES) * self.shutter
        blurs = [list(self._meshes(time + offset).values()) for offset in offsets if offset]
        mask_values = np.array([255 * (index in people) for index in meshes] + [0], np.uint8)
        images, masks, depths, poses = {}, {}, {}, {}
        for name, view in self._views.items():
            if name in self.paths:
                view = View.of_room(self.paths[name](time), self.room)
                poses[name] = np.block([[view.camera.rotation.T, view.camera.centre[:, None]], [np.eye(4)[3]]])
            light, labels, depth = view.shoot(list(meshes.values()))
            if self.depth:
                depths[name] = stereo.measured(np.minimum(depth, view.floor_depth), view.camera.matrix[0, 0],
                                               np.random.default_rng([frame, *name.encode()]))
            if blurs:
                light = sum((view.shoot(moved)[0] for moved in blurs), light) / BLUR_SAMPLES
            images[name], masks[name] = self._develop(name, light, frame), mask_values[labels]
        return Shot(frame, time, images, masks,
                    {index: joints for index, joints in people.items() if self._in_view(joints[0])}, depths, poses)

    def __len__(self) -> int:
        return self.frames

    def __iter__(self) -> Iterator[Shot]:
        return map(self.shot, range(self.frames))


def make_scene(activities: Sequence[str] = ("circling",), *, seconds: float = 3.0, fps: float = 30.0,
               size: tuple[int, int] = (640, 480), cameras: int = 4, visitor: bool = False, crate: bool = False,
               seed: int = 0) -> Scene:
    """A room with one person for each of `activities` (see `motion.generate.ACTIVITIES`), side by side.

    A `visitor` is one more person, who walks in by one door and out by the other, which takes about
    seven seconds, and then returns. A `crate` stands between the first camera and the people.
    """
    if not (1 <= cameras <= 8 and 0 < seconds <= 600 and 0 < fps <= 240 and 32 <= min(size) <= max(size) <= 4096):
        raise InputError("a scene needs 1 to 8 cameras of 32 to 4096 pixels a side, for up to 600 s at up to 240 fps")
    rng = np.random.default_rng(seed)
    room = Room.random(rng, (3.7, 4.4, 3.2))
    ring = camera_ring(rng, size, (35, 125, 215, 315, 80, 260, 145, 325)[:cameras])
    figures: list[Performer] = []

    def cast(*acts: tuple) -> None:
        body, look = Body.random(rng), LOOKS[len(figures)] if len(figures) < len(LOOKS) else Look.random(rng)
        figures.append(Performer(body, dress(body, look), acts))

    for number, activity in enumerate(activities):
        motion = random_motion(rng, seconds + 1, fps, activity)
        cast((0, placed(motion, (0, 1.5 * (number - (len(activities) - 1) / 2)), rng.uniform(0, 2 * np.pi))))
    if visitor:
        x = np.linspace(-1, 1, 50)
        aside = max((figure.acts[0][1].positions[:, 1].max() + 0.8 for figure in figures), default=0)
        path = np.column_stack([x * (room.reach[0] + 0.8), aside * (1 + np.cos(np.pi * x)) / 2])
        there = steered(random_motion(rng, 20, fps, "walking"), path)
        back = steered(random_motion(rng, 20, fps, "walking"), path[::-1])
        cast((0, there), (len(there) / fps + 0.5, back))
    if crate:
        x, y, _ = 0.55 * ring["cam01"].centre
        obstacle = furniture("crate", (x, y), 0.3, (90, 140, 180), room.lighting)
        room = replace(room, furniture=(*room.furniture, obstacle))
    return Scene(ring, room, figures, max(round(seconds * fps), 1), fps)


def write_case(folder: str | Path, scene: Scene | None = None, *, masks: bool = False) -> Path:
    """Write `scene`, by default `make_scene()`, as videos/, backgrounds/, calibration.toml and truth.csv.

    With `masks`, the true silhouettes go into masks/. A scene's depth goes into depth/. truth.csv appears last, so it
    marks a whole case.
    """
    folder, scene = Path(folder), make_scene() if scene is None else scene
    kinds = ("videos", "masks") if masks else ("videos",)
    for kind in ("backgrounds", *kinds):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    write_calibration(folder / "calibration.toml", scene.cameras)
    for name, image in scene.backgrounds().items():
        (folder / "backgrounds" / f"{name}.jpg").write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(folder / "truth.csv"))
        truth = csv.writer(stack.enter_context(draft.open("w", newline="", encoding="utf-8")), lineterminator="\n")
        truth.writerow(["frame", "time", "person", *JOINT_COLUMNS])
        videos = {(kind, name): stack.enter_context(VideoWriter(folder / kind / f"{name}.mp4", scene.fps))
                  for kind in kinds for name in scene.cameras}
        for shot in scene:
            truth.writerows([shot.frame, round(shot.time, 5), person, *joints.round(4).ravel().tolist()]
                            for person, joints in shot.joints.items())
            for name, depth in shot.depths.items():
                (folder / "depth" / name).mkdir(parents=True, exist_ok=True)
                (folder / "depth" / name / f"{shot.frame:06}.png").write_bytes(cv2.imencode(".png", depth)[1].tobytes())
            for (kind, name), video in videos.items():
                video.write(shot.images[name] if kind == "videos" else shot.masks[name])
    return folder
