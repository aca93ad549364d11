"""A coarse picture of the posed bodies around one person: what is in front at each cell, and what lies behind it.

A cell holds the two nearest segments, each as one integer, so that the nearer compares as the smaller.
From the high bits down: depth, the person's slot, the segment, the colour region.
"""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.parts import N_SEGMENTS, Parts
from kde_tracker.arrays import Array
from kde_tracker.compiled import inlined, kernel
from kde_tracker.geometry.camera import FOCAL, NEAREST_DEPTH, SIZE
from kde_tracker.geometry.raster import rasterise

f32 = np.float32

CELL = 0.02  # metres, at the person's distance
MARGIN = 0.25  # metres around the person
MAX_CELLS = 256  # along each side, reached only by somebody who brushes past the lens
DEPTH_UNIT = 0.002  # metres
SEGMENT_SHIFT, SLOT_SHIFT, DEPTH_SHIFT = 5, 9, 15
EMPTY = np.iinfo(np.int32).max


class Layers(NamedTuple):
    cells: Array  # (rows, columns, 2), int32: the nearest entry, then the next of another segment
    left: float  # the image position of cell (0, 0), pixels
    top: float
    pitch: float  # pixels per cell


@inlined
def entry_at(depth: float) -> int:
    """The smallest entry at this depth in metres."""
    return min(max(int(depth / DEPTH_UNIT), 0), 0xFFFE) << DEPTH_SHIFT


@inlined
def depth_of(entry: int) -> float:
    return (entry >> DEPTH_SHIFT) * DEPTH_UNIT


@inlined
def owner(slot: int, segment: int) -> int:
    return slot << (SLOT_SHIFT - SEGMENT_SHIFT) | segment


@inlined
def owner_of(entry: int) -> int:
    return (entry & (1 << DEPTH_SHIFT) - 1) >> SEGMENT_SHIFT


@inlined
def slot_of(entry: int) -> int:
    return (entry & (1 << DEPTH_SHIFT) - 1) >> SLOT_SHIFT


@inlined
def segment_of(entry: int) -> int:
    return (entry & (1 << SLOT_SHIFT) - 1) >> SEGMENT_SHIFT


@inlined
def region_of(entry: int) -> int:
    return entry & (1 << SEGMENT_SHIFT) - 1


@inlined
def entry_of(slot: int, region: int) -> int:
    """An entry that names only whose colours to use."""
    return slot << SLOT_SHIFT | region


@inlined
def cell_at(layers: Layers, x: float, y: float) -> np.uint32:
    """Where a pixel's nearest entry is among the flattened cells. Beyond the layers, it is that of their border."""
    rows, columns = layers.cells.shape[:2]
    column = min(max((f32(x) - f32(layers.left)) / f32(layers.pitch) + f32(0.5), f32(0)), f32(columns - 1))
    row = min(max((f32(y) - f32(layers.top)) / f32(layers.pitch) + f32(0.5), f32(0)), f32(rows - 1))
    return np.uint32(2 * (np.int32(row) * np.int32(columns) + np.int32(column)))


@inlined
def entries_at(layers: Layers, x: float, y: float) -> tuple[int, int]:
    """The nearest and the next entry at a pixel."""
    cell = cell_at(layers, x, y)
    return layers.cells.flat[cell], layers.cells.flat[cell + 1]


@kernel
def sample_cells(layers: Layers, slot: int, stride: int, phase: int) -> tuple[Array, Array, Array, Array]:
    """Every `stride`-th cell that shows one person.

    Returns its pixel, (2, n), its two entries, and whether it borders on another segment.
    """
    cells = layers.cells
    found, count = np.empty((cells.size // 2 // stride + len(cells) + 1, 2), np.uint32), 0
    for row in range(1, len(cells) - 1):
        for column in range(1 + (3 * row + phase) % stride, cells.shape[1] - 1, stride):
            found[count, 0], found[count, 1] = row, column
            count += slot_of(cells[row, np.uint32(column), 0]) == slot
    places, bordering = np.empty((2, count), np.float32), np.zeros(count, np.bool_)
    nearest, behind = np.empty(count, np.int32), np.empty(count, np.int32)
    for i in range(count):
        row, column = found[i, 0], found[i, 1]
        places[0, i], places[1, i] = layers.left + column * layers.pitch, layers.top + row * layers.pitch
        nearest[i], behind[i] = cells[row, column, 0], cells[row, column, 1]
        for near in (cells[row, column - 1, 0], cells[row, column + 1, 0], cells[row - 1, column, 0],
                     cells[row + 1, column, 0]):
            bordering[i] |= (near != EMPTY) & (owner_of(near) != owner_of(nearest[i]))
    return places, nearest, behind, bordering


def cells_of(layers: Layers, slot: int) -> Array:
    """Where this person is in front, (rows, columns), bool."""
    nearest = layers.cells[..., 0]
    return (nearest != EMPTY) & ((nearest & (1 << DEPTH_SHIFT) - 1) >> SLOT_SHIFT == slot)


@kernel
def layers_around(projected: Array, camera: Array) -> Layers:
    """Empty layers over the part of the image around these projected vertices; one cell if they are out of view."""
    left = top = math.inf
    right = bottom = -math.inf
    depth = 0.0
    for vertex in range(len(projected)):
        depth += projected[vertex, 2] / len(projected)
        left, right = min(left, projected[vertex, 0]), max(right, projected[vertex, 0])
        top, bottom = min(top, projected[vertex, 1]), max(bottom, projected[vertex, 1])
    pixels_per_metre = camera[FOCAL] / max(depth, NEAREST_DEPTH)
    margin = MARGIN * pixels_per_metre
    left, right = max(left - margin, 0.0), min(right + margin, camera[SIZE] - 1)
    top, bottom = max(top - margin, 0.0), min(bottom + margin, camera[SIZE + 1] - 1)
    pitch = max(CELL * pixels_per_metre, (right - left) / MAX_CELLS, (bottom - top) / MAX_CELLS)
    rows = columns = 1
    if depth > MARGIN and left < right and top < bottom:
        rows, columns = int((bottom - top) / pitch) + 1, int((right - left) / pitch) + 1
    return Layers(np.full((rows, columns, 2), EMPTY, np.int32), left, top, pitch)


@kernel
def draw_body(layers: Layers, projected: Array, parts: Parts, slot: int) -> None:
    """Add one person, from vertices projected to (column, row, depth)."""
    cells = layers.cells
    rows, columns = cells.shape[:2]
    if rows == 1:
        return
    in_cells = np.empty((len(projected), 3))
    for vertex in range(len(projected)):
        in_cells[vertex, 0] = (projected[vertex, 0] - layers.left) / layers.pitch
        in_cells[vertex, 1] = (projected[vertex, 1] - layers.top) / layers.pitch
        in_cells[vertex, 2] = projected[vertex, 2]
    depths, faces = np.full((rows, columns), np.inf, np.float32), np.zeros((rows, columns), np.int32)
    for segment in range(N_SEGMENTS):
        first = parts.first_face[segment]
        left, top, right, bottom = rasterise(in_cells, parts.faces[first:parts.first_face[segment + 1]], depths, faces)
        for row in range(top, bottom):
            for column in range(left, right):
                i, j = np.uint32(row), np.uint32(column)
                drawn = depths[i, j] < np.inf
                entry = np.int32(entry_at(depths[i, j] if drawn else 0.0) | owner(slot, segment) << SEGMENT_SHIFT
                                 | parts.face_regions[np.uint32(first + faces[i, j] * drawn)] if drawn else EMPTY)
                depths[i, j] = np.inf
                cells[i, j, 1] = min(cells[i, j, 1], max(entry, cells[i, j, 0]))
                cells[i, j, 0] = min(entry, cells[i, j, 0])
