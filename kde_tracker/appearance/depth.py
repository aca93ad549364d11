"""What a depth image says of pixels: that the room shows there, however it is coloured, or that something is in front.

Depth images are uint16 millimetres along the optical axis, 0 where nothing was measured, and aligned to the colour
image at any size.
"""

import numpy as np

from kde_tracker.appearance.colours import HIDDEN, MAX_RATIO, Evidence, in_image
from kde_tracker.appearance.layers import EMPTY, depth_of
from kde_tracker.arrays import Array
from kde_tracker.compiled import inlined, kernel
from kde_tracker.geometry.camera import FOCAL

NOISE = 0.002  # metres at one metre; a stereo camera's grows with the square of the distance
SPREAD = 0.06  # metres by which a measured surface misses the body's, at a rim or in a rough pose
BULGE = 0.02  # metres by which it is nearer, on average
IN_FRONT = 0.25  # metres before the body from which a surface is something else
# Likelihoods of a depth, against a perfect match: as a flying pixel; as the room; and as the room where the surface
# goes on for `ASIDE` metres to both sides, as a floor or a sofa does.
STRAY, AS_ROOM, AS_WIDE, ASIDE = 0.01, 0.06, 0.6, 0.35


@inlined
def depth_at(evidence: Evidence, x: float, y: float) -> float:
    """Metres at a pixel of the colour image; 0 if unknown."""
    if not (evidence.depth.size and in_image(evidence, x, y)):
        return 0.0
    rows, columns = evidence.depth.shape
    row, column = (y + 0.5) * rows / evidence.image.shape[0], (x + 0.5) * columns / evidence.image.shape[1]
    return 0.001 * evidence.depth[min(int(row), rows - 1), min(int(column), columns - 1)]


@inlined
def _match(measured: float, entry: int) -> float:
    tail = 1 / (1 + (measured + BULGE - depth_of(entry)) ** 2 / (4 * (SPREAD**2 + (NOISE * measured**2) ** 2)))
    return tail * tail * tail + STRAY


@inlined
def _as_room(evidence: Evidence, x: float, y: float, measured: float) -> float:
    aside = ASIDE * evidence.camera[FOCAL] / measured
    step = max(depth_at(evidence, x - aside, y), depth_at(evidence, x + aside, y)) - measured
    return AS_ROOM if step > IN_FRONT else AS_WIDE


@kernel
def weigh_by_depth(ratios: Array, evidence: Evidence, places: Array, covers: Array, behind: Array) -> None:
    """Multiply the `colours.covering_ratios` at `places` by those of the depths there."""
    for i in range(len(ratios) if evidence.depth.size else 0):
        measured = depth_at(evidence, places[0, i], places[1, i])
        if not measured or behind[i] == HIDDEN:
            continue
        if measured < depth_of(covers[i]) - IN_FRONT:
            ratios[i] = 1
        else:
            otherwise = (_as_room(evidence, places[0, i], places[1, i], measured) if behind[i] == EMPTY else
                         _match(measured, behind[i]) + AS_ROOM)
            ratios[i] = min(max(ratios[i] * _match(measured, covers[i]) / otherwise, 1 / MAX_RATIO), MAX_RATIO)


@kernel
def depths_at(evidence: Evidence, pixels: Array) -> Array:
    """`depth_at` each of `pixels`, (n, 2)."""
    depths = np.empty(len(pixels))
    for i in range(len(pixels)):
        depths[i] = depth_at(evidence, pixels[i, 0], pixels[i, 1])
    return depths
