"""What one camera makes of a room and the meshes in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.geometry.camera import Camera, project_points
from kde_tracker.synthetic.mesh import Lighting, Mesh, joined, nearest_faces, shade
from kde_tracker.synthetic.room import Room

OVERSAMPLING = 2  # samples per pixel, along each axis
SHADOW_CELL = 4  # pixels
NEAREST = 0.25  # metres; faces nearer to the camera are left out


def aimed_camera(name: str, size: tuple[int, int], centre: Array, target: Array, focal: float, k1: float = 0.0,
                 roll: float = 0.0) -> Camera:
    """A camera at `centre` that looks at `target`. `focal` is in pixels and `roll` in radians."""
    ahead = np.subtract(target, centre) / np.linalg.norm(np.subtract(target, centre))
    right = np.cross(ahead, (0, 0, 1))
    right /= np.linalg.norm(right)
    rotation = cv2.Rodrigues(np.array([0, 0, roll], float))[0] @ np.stack([right, np.cross(ahead, right), ahead])
    matrix = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
    return Camera(name, size, matrix, np.array([k1, 0, 0, 0]), rotation=rotation, translation=-rotation @ centre)


def camera_ring(rng: np.random.Generator, size: tuple[int, int], azimuths: Sequence[float] = (35, 125, 215, 315),
                distance: float = 3.8) -> dict[str, Camera]:
    """Cameras cam01, cam02... with barrel distortion, roughly at these `azimuths` (degrees) around the origin."""
    cameras = []
    for number, azimuth in enumerate(np.radians(azimuths + rng.uniform(-6, 6, len(azimuths))), 1):
        radius = distance + rng.uniform(-0.2, 0.2)
        centre = np.array([radius * np.cos(azimuth), radius * np.sin(azimuth), rng.uniform(1.3, 2.3)])
        cameras.append(aimed_camera(f"cam{number:02}", size, centre, np.array([0, 0, 0.9]),
                                    rng.uniform(1.05, 1.14) * size[1], rng.uniform(-0.1, -0.03)))
    return {camera.name: camera for camera in cameras}


@dataclass(frozen=True)
class Sensor:
    """How a camera turns light into an image."""

    gains: tuple[float, float, float] = (1, 1, 1)  # blue, green, red
    drift: float = 0.03  # the exposure swings by this share
    drift_period: float = 6.0  # seconds
    grey: bool = False
    noise: float = 2.5  # grey levels

    def develop(self, light: Array, noise: Array, time: float, brightness: float = 1.0) -> Image:
        """The image of (h, w, 3) `light`, given `noise` of that shape with unit variance."""
        exposure = brightness * (1 + self.drift * np.sin(2 * np.pi * time / self.drift_period))
        image = cv2.addWeighted(cv2.transform(light, np.diag(self.gains) * exposure), 1, noise, self.noise, 0,
                                dtype=cv2.CV_8U)
        return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR) if self.grey else image


class View:
    """A camera before a fixed backdrop."""

    def __init__(self, camera: Camera, backdrop: Array, depth: Array, on_floor: Array, lighting: Lighting) -> None:
        """Take the backdrop's light, (h, w, 3), its depth in metres, (h, w), and flags for where shadows fall."""
        self.camera, self.backdrop, self.depth, self.lighting = camera, backdrop, depth, lighting
        self._on_floor = on_floor.astype(np.float32)

    @classmethod
    def of_room(cls, camera: Camera, room: Room) -> "View":
        bare = cls(camera, *room.trace(camera.centre, _rays(camera)), room.lighting)
        return bare.with_props(room.furniture) if room.furniture else bare

    def with_props(self, meshes: Sequence[Mesh]) -> "View":
        """This view with `meshes` made part of the backdrop."""
        light, _, depth = self.shoot([joined(meshes)])
        return View(self.camera, light, depth, self._on_floor * (depth == self.depth), self.lighting)

    def shoot(self, meshes: Sequence[Mesh]) -> tuple[Array, Array, Array]:
        """The light, (h, w, 3); which of the `meshes` each pixel shows, (h, w), or -1; and the depth, (h, w)."""
        light, depth = self.backdrop.copy(), self.depth.copy()
        labels = np.full(depth.shape, -1, np.int8)
        for mesh in meshes:
            self._cast_shadows(mesh, light)
        for label, mesh in enumerate(meshes):
            projected, faces = self._project(mesh.vertices, mesh.faces)
            window = self._window(projected, 2)
            if window is None:
                continue
            rows, columns = window
            size = (columns.stop - columns.start, rows.stop - rows.start)
            projected[:, :2] = (projected[:, :2] - (columns.start, rows.start) + 0.5) * OVERSAMPLING - 0.5
            near, index = nearest_faces(projected, faces, (size[1] * OVERSAMPLING, size[0] * OVERSAMPLING))
            index[near > cv2.resize(depth[window], near.shape[::-1], interpolation=cv2.INTER_NEAREST)] = -1
            layer = cv2.resize(shade(projected, faces, mesh.colours, index), size, interpolation=cv2.INTER_AREA)
            light[window] = light[window] * (1 - layer[..., 3:]) + layer[..., :3]
            covered = layer[..., 3] >= 0.5
            labels[window][covered] = label
            depth[window][covered] = cv2.erode(near, np.ones((OVERSAMPLING,) * 2), anchor=(0, 0))[
                ::OVERSAMPLING, ::OVERSAMPLING][covered]
        return light, labels, depth

    @cached_property
    def floor_depth(self) -> Array:
        """Metres, (h, w), to the plane of the floor, which `shoot` counts as infinitely far."""
        descents = -_rays(self.camera)[..., 2]
        return self.camera.centre[2] / np.maximum(descents, 1e-6)

    def _project(self, vertices: Array, faces: Array) -> tuple[Array, Array]:
        projected = project_points(self.camera.packed, np.ascontiguousarray(vertices, float))
        ahead = projected[:, 2] > NEAREST
        return projected, faces if ahead.all() else faces[ahead[faces].all(1)]

    def _window(self, projected: Array, margin: int) -> tuple[slice, slice] | None:
        """The rows and columns around the projected points, or None if they all miss the image."""
        columns, rows, depth = projected.T
        ahead = depth > NEAREST
        spans = [slice(max(int(part.min()) - margin, 0), min(int(part.max()) + margin + 1, limit))
                 for part, limit in zip((rows[ahead], columns[ahead]), self.depth.shape, strict=True) if len(part)]
        return (spans[0], spans[1]) if spans and all(span.stop > span.start for span in spans) else None

    def _cast_shadows(self, mesh: Mesh, light: Array) -> None:
        for direction in np.array(self.lighting.directions):
            projected, faces = self._project(mesh.vertices - np.outer(mesh.vertices[:, 2], direction / direction[2]),
                                             mesh.faces)
            window = self._window(projected, 3 * SHADOW_CELL)
            if window is None:
                continue
            height, width = self.depth[window].shape
            cells = (height // SHADOW_CELL + 1, width // SHADOW_CELL + 1)
            projected[:, :2] = (projected[:, :2] - (window[1].start, window[0].start) + 0.5) / SHADOW_CELL - 0.5
            shadow = cv2.GaussianBlur((nearest_faces(projected, faces, cells)[1] >= 0).astype(np.float32), (0, 0), 0.9)
            shadow = cv2.resize(shadow, None, fx=SHADOW_CELL, fy=SHADOW_CELL)[:height, :width]
            light[window] *= (1 - self.lighting.shadow * shadow * self._on_floor[window])[..., None]


def _rays(camera: Camera) -> Array:
    """Through every pixel, (h, w, 3), world frame, each a metre deep."""
    width, height = camera.size
    pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)
    return (camera.rays(pixels) @ camera.rotation).reshape(height, width, 3)
