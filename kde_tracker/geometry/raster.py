"""Triangles to pixels."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import inlined, kernel
from kde_tracker.geometry.camera import NEAREST_DEPTH


@inlined
def _area(projected: Array, faces: Array, face: int) -> float:
    """Twice the face's area in the image; negative if it looks at the camera."""
    a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
    return ((projected[b, 0] - projected[a, 0]) * (projected[c, 1] - projected[a, 1])
            - (projected[b, 1] - projected[a, 1]) * (projected[c, 0] - projected[a, 0]))


@kernel
def rasterise(projected: Array, faces: Array, depth_buffer: Array, face_buffer: Array) -> tuple[int, int, int, int]:
    """Draw the faces that look at the camera, wherever they are nearer than what the buffers hold.

    `projected` is (V, 3): column, row and depth. `depth_buffer` is (h, w), starting at infinity; `face_buffer` is
    (h, w), integer, and gets the index of the face seen at each pixel. Returns a box around what was drawn: left,
    top, and just past the right and the bottom.
    """
    height, width = depth_buffer.shape
    box = width, height, 0, 0
    front, count = np.empty(len(faces) + 1, np.uint32), 0
    for face in range(len(faces)):  # gathered without a branch, since every other face looks away
        front[count] = face
        count += _area(projected, faces, face) < -1e-9
    for face in front[:count]:
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        ax, ay, bx, by = projected[a, 0], projected[a, 1], projected[b, 0], projected[b, 1]
        cx, cy = projected[c, 0], projected[c, 1]
        area = _area(projected, faces, face)
        if min(projected[a, 2], projected[b, 2], projected[c, 2]) < NEAREST_DEPTH:
            continue
        left, right = max(0, math.ceil(min(ax, bx, cx))), min(width, math.floor(max(ax, bx, cx)) + 1)
        top, bottom = max(0, math.ceil(min(ay, by, cy))), min(height, math.floor(max(ay, by, cy)) + 1)
        if left >= right or top >= bottom:
            continue
        box = min(box[0], left), min(box[1], top), max(box[2], right), max(box[3], bottom)
        for y in range(np.uint32(top), np.uint32(bottom)):
            for x in range(np.uint32(left), np.uint32(right)):
                share_a = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / area
                share_b = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / area
                share_c = 1 - share_a - share_b
                depth = share_a * projected[a, 2] + share_b * projected[b, 2] + share_c * projected[c, 2]
                seen = (min(share_a, share_b, share_c) >= -1e-9) & (depth < depth_buffer[y, x])
                depth_buffer[y, x] = depth if seen else depth_buffer[y, x]
                face_buffer[y, x] = face if seen else face_buffer[y, x]
    return box
