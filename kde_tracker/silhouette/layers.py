"""A coarse picture of the posed bodies around one person: what is in front at each cell, and what lies behind it.

A cell holds the two nearest segments, each as one integer, so that the nearer compares as the smaller.
From the high bits down: depth, the person's slot, the segment, the colour region.
"""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import inlined, kernel
from kde_tracker.geometry.camera import FOCAL, NEAREST_DEPTH, SIZE
from kde_tracker.geometry.raster import rasterise
from kde_tracker.silhouette.parts import N_SEGMENTS, Parts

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
def entries_at(layers: Layers, x: float, y: float) -> tuple[int, int]:
    """The nearest and the next entry at a pixel."""
    column, row = (x - layers.left) / layers.pitch + 0.5, (y - layers.top) / layers.pitch + 0.5
    if 0 <= column < layers.cells.shape[1] and 0 <= row < layers.cells.shape[0]:
        return layers.cells[np.uint32(row), np.uint32(column), 0], layers.cells[np.uint32(row), np.uint32(column), 1]
    return EMPTY, EMPTY


def cells_of(layers: Layers, slot: int) -> Array:
    """Where this person is in front, (rows, columns), bool."""
    nearest = layers.cells[..., 0]
    return (nearest != EMPTY) & ((nearest & (1 << DEPTH_SHIFT) - 1) >> SLOT_SHIFT == slot)


@kernel
def layers_around(projected: Array, camera: Array) -> Layers:
    """Empty layers over the part of the image around these projected vertices; no cells if they are out of view."""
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
    rows = columns = 0
    if depth > MARGIN and left < right and top < bottom:
        rows, columns = int((bottom - top) / pitch) + 1, int((right - left) / pitch) + 1
    return Layers(np.full((rows, columns, 2), EMPTY, np.int32), left, top, pitch)


@kernel
def draw_body(layers: Layers, projected: Array, parts: Parts, slot: int) -> None:
    """Add one person, from vertices projected to (column, row, depth)."""
    cells = layers.cells
    rows, columns = cells.shape[:2]
    in_cells = np.empty((len(projected), 3))
    for vertex in range(len(projected)):
        in_cells[vertex, 0] = (projected[vertex, 0] - layers.left) / layers.pitch
        in_cells[vertex, 1] = (projected[vertex, 1] - layers.top) / layers.pitch
        in_cells[vertex, 2] = projected[vertex, 2]
    depths, faces = np.full((rows, columns), np.inf), np.empty((rows, columns), np.int32)
    for segment in range(N_SEGMENTS):
        first = parts.first_face[segment]
        left, top, right, bottom = rasterise(in_cells, parts.faces[first:parts.first_face[segment + 1]], depths, faces)
        for row in range(top, bottom):
            for column in range(left, right):
                if depths[row, column] < np.inf:
                    entry = (entry_at(depths[row, column]) | owner(slot, segment) << SEGMENT_SHIFT
                             | parts.face_regions[first + faces[row, column]])
                    depths[row, column] = np.inf
                    cells[row, column, 1] = min(cells[row, column, 1], max(entry, cells[row, column, 0]))
                    cells[row, column, 0] = min(entry, cells[row, column, 0])
