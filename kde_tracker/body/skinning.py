"""Linear blend skinning."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import Frames
from kde_tracker.compiled import inlined, kernel

INFLUENCES = 3  # bones per vertex


class Skin(NamedTuple):
    """One person's vertices, bound to the bones."""

    bones: Array  # (V, INFLUENCES), strongest first
    weights: Array  # (V, INFLUENCES), summing to 1
    local: Array  # (V, INFLUENCES, 3), metres, in each bone's frame


@inlined
def carried_point(frames: Frames, skin: Skin, vertex: int, influence: int) -> tuple[float, float, float]:
    """Where one of a vertex's bones alone would put it, in the world frame."""
    bone, turned, origins = skin.bones[vertex, influence], frames.rotations, frames.origins
    x, y, z = skin.local[vertex, influence, 0], skin.local[vertex, influence, 1], skin.local[vertex, influence, 2]
    return (origins[bone, 0] + turned[bone, 0, 0] * x + turned[bone, 0, 1] * y + turned[bone, 0, 2] * z,
            origins[bone, 1] + turned[bone, 1, 0] * x + turned[bone, 1, 1] * y + turned[bone, 1, 2] * z,
            origins[bone, 2] + turned[bone, 2, 0] * x + turned[bone, 2, 1] * y + turned[bone, 2, 2] * z)


@kernel
def skin_vertices(frames: Frames, skin: Skin) -> Array:
    """Vertices, (V, 3), metres, world frame."""
    vertices = np.empty((len(skin.bones), 3))
    for vertex in range(len(vertices)):
        sum_x = sum_y = sum_z = 0.0
        for influence in range(INFLUENCES):
            weight = skin.weights[vertex, influence]
            if weight == 0:
                break
            x, y, z = carried_point(frames, skin, vertex, influence)
            sum_x, sum_y, sum_z = sum_x + weight * x, sum_y + weight * y, sum_z + weight * z
        vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2] = sum_x, sum_y, sum_z
    return vertices


@kernel
def vertex_normals(vertices: Array, faces: Array) -> Array:
    """Outward unit normals, (V, 3), of a mesh whose faces run anticlockwise seen from outside."""
    normals = np.zeros((len(vertices), 3))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ux, uy, uz = vertices[b, 0] - vertices[a, 0], vertices[b, 1] - vertices[a, 1], vertices[b, 2] - vertices[a, 2]
        vx, vy, vz = vertices[c, 0] - vertices[a, 0], vertices[c, 1] - vertices[a, 1], vertices[c, 2] - vertices[a, 2]
        for corner in (a, b, c):
            normals[corner, 0] += uy * vz - uz * vy
            normals[corner, 1] += uz * vx - ux * vz
            normals[corner, 2] += ux * vy - uy * vx
    for vertex in range(len(normals)):
        scale = 1 / math.sqrt(normals[vertex, 0] ** 2 + normals[vertex, 1] ** 2 + normals[vertex, 2] ** 2 + 1e-30)
        for i in range(3):
            normals[vertex, i] *= scale
    return normals
