"""Triangles to pixels."""

import math

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.geometry.camera import NEAREST_DEPTH


@kernel
def rasterise(projected: Array, faces: Array, depth_buffer: Array, face_buffer: Array) -> None:
    """Draw the faces that look at the camera, wherever they are nearer than what the buffers hold.

    `projected` is (V, 3): column, row and depth. `depth_buffer` is (h, w), starting at infinity; `face_buffer` is
    (h, w), integer, and gets the index of the face seen at each pixel.
    """
    height, width = depth_buffer.shape
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by = projected[a, 0], projected[a, 1], projected[b, 0], projected[b, 1]
        cx, cy = projected[c, 0], projected[c, 1]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if not area < -1e-9 or min(projected[a, 2], projected[b, 2], projected[c, 2]) < NEAREST_DEPTH:
            continue
        for y in range(max(0, math.ceil(min(ay, by, cy))), min(height, math.floor(max(ay, by, cy)) + 1)):
            for x in range(max(0, math.ceil(min(ax, bx, cx))), min(width, math.floor(max(ax, bx, cx)) + 1)):
                share_a = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / area
                share_b = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / area
                share_c = 1 - share_a - share_b
                if min(share_a, share_b, share_c) >= -1e-9:
                    depth = share_a * projected[a, 2] + share_b * projected[b, 2] + share_c * projected[c, 2]
                    if depth < depth_buffer[y, x]:
                        depth_buffer[y, x], face_buffer[y, x] = depth, face
