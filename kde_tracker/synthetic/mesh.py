"""Coloured triangle meshes for generated scenes, and the light that falls on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.geometry.raster import rasterise

SHADOW_MAP_SIZE = 192  # pixels
SHADOW_BIAS = 0.03  # metres


class Mesh(NamedTuple):
    vertices: Array  # (V, 3), metres, world frame
    faces: Array  # (F, 3), anticlockwise seen from outside
    colours: Array  # (V, 3), BGR from 0 to 255, as lit


def joined(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]),
                np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]),
                np.concatenate([mesh.colours for mesh in meshes]))


class Subdivision:
    """Splits each triangle into four, `times` over. The shape stays, and colours get finer."""

    def __init__(self, faces: Array, vertex_count: int, times: int) -> None:
        self._edges = []
        for _ in range(times):
            ends = np.sort(np.stack([faces, np.roll(faces, -1, 1)], -1), -1).astype(np.int64)
            keys, index = np.unique(ends[..., 0] * vertex_count + ends[..., 1], return_inverse=True)
            self._edges.append(np.divmod(keys, vertex_count))
            (a, b, c), (ab, bc, ca) = faces.T, vertex_count + index.reshape(-1, 3).T
            faces = np.stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca], 1).reshape(-1, 3)
            vertex_count += len(keys)
        self.faces = faces

    def __call__(self, values: Array) -> Array:
        """Per-vertex `values`, (V, ...), followed by their interpolation at the new vertices."""
        for first, second in self._edges:
            values = np.concatenate([values, (values.take(first, 0) + values.take(second, 0)) / 2])
        return values


@dataclass(frozen=True)
class Lighting:
    """Light from the whole sky, and distant lamps of which the first also shades a body with its own limbs."""

    directions: tuple[tuple[float, float, float], ...] = ((0.4, 0.3, 0.866), (-0.6, -0.3, 0.742))  # toward the lamps
    strengths: tuple[float, ...] = (0.42, 0.26)
    ambient: float = 0.66
    shadow: float = 0.2  # the share of the floor's light that one lamp's shadow takes

    def on(self, normals: Array, unshaded: Array | float = 1.0) -> Array:
        """Brightness, (V,), of surfaces with these normals; `unshaded` is 0 where the first lamp is hidden."""
        lamps = np.maximum(normals @ np.transpose(self.directions), 0) * self.strengths
        lamps[:, 0] *= unshaded
        return self.ambient * (0.85 + 0.2 * normals[:, 2] + 0.15 * np.abs(normals[:, 0])) + lamps.sum(1)

    def unshaded(self, vertices: Array, faces: Array) -> Array:
        """How far, (V,) from 0 to 1, each vertex is clear of its own mesh as seen from the first lamp."""
        ahead = -np.array(self.directions[0])
        right = np.cross(ahead, (0.01, 0, 1))
        right /= np.linalg.norm(right)
        seen = vertices @ np.stack([right, np.cross(ahead, right), ahead], 1)
        seen -= seen.min(0) - (0, 0, 100)
        seen[:, :2] *= (SHADOW_MAP_SIZE - 1) / seen[:, :2].max()
        depth, _ = nearest_faces(seen, faces, (SHADOW_MAP_SIZE, SHADOW_MAP_SIZE))
        columns, rows = np.rint(seen[:, :2]).astype(int).T
        return np.clip(2 - (seen[:, 2] - depth[rows, columns]) / SHADOW_BIAS, 0, 1)


def nearest_faces(projected: Array, faces: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Depth (infinite where empty) and face index (-1 where empty) per pixel, for (V, 3) column, row and depth."""
    depth, index = np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32)
    rasterise(np.ascontiguousarray(projected, float), np.ascontiguousarray(faces, np.int32), depth, index)
    return depth, index


@kernel
def shade(projected: Array, faces: Array, colours: Array, index: Array) -> Array:
    """Blend the vertex colours over the faces in `index`: (height, width, 4), BGR and 1 where there is a face."""
    layer = np.zeros((index.shape[0], index.shape[1], 4), np.float32)
    for y in range(index.shape[0]):
        for x in range(index.shape[1]):
            if index[y, x] < 0:
                continue
            a, b, c = faces[index[y, x], 0], faces[index[y, x], 1], faces[index[y, x], 2]
            p = abs((projected[b, 0] - x) * (projected[c, 1] - y) - (projected[b, 1] - y) * (projected[c, 0] - x))
            q = abs((projected[c, 0] - x) * (projected[a, 1] - y) - (projected[c, 1] - y) * (projected[a, 0] - x))
            r = abs((projected[a, 0] - x) * (projected[b, 1] - y) - (projected[a, 1] - y) * (projected[b, 0] - x))
            for channel in range(3):
                layer[y, x, channel] = (p * colours[a, channel] + q * colours[b, channel]
                                        + r * colours[c, channel]) / (p + q + r + 1e-12)
            layer[y, x, 3] = 1
    return layer
