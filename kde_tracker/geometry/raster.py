"""Triangles to pixels."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.geometry.camera import NEAREST_DEPTH


@kernel
def rasterise(projected: Array, faces: Array, depth_buffer: Array, face_buffer: Array) -> tuple[int, int, int, int]:
    """Draw the faces that look at the camera, wherever they are nearer than what the buffers hold.

    `projected` is (V, 3): column, row and depth. `depth_buffer` is (h, w), starting at infinity; `face_buffer` is
    (h, w), integer, and gets the index of the face seen at each pixel. Returns a box around what was drawn: left,
    top, and just past the right and the bottom.
    """
    height, width = depth_buffer.shape
    box = width, height, 0, 0
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        ax, ay, bx, by = projected[a, 0], projected[a, 1], projected[b, 0], projected[b, 1]
        cx, cy = projected[c, 0], projected[c, 1]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if not area < -1e-9 or min(projected[a, 2], projected[b, 2], projected[c, 2]) < NEAREST_DEPTH:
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
                if (min(share_a, share_b, share_c) >= -1e-9) & (depth < depth_buffer[y, x]):
                    depth_buffer[y, x], face_buffer[y, x] = depth, face
    return box
