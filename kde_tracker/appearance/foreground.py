"""Foreground over a whole image, on a grid: for the voter, and to notice newcomers."""

import math

import numpy as np

from kde_tracker.appearance.colours import ANY_COLOUR, Evidence, body_likelihood, read_pixels
from kde_tracker.appearance.layers import EMPTY, Layers, entries_at, entry_of
from kde_tracker.appearance.parts import N_REGIONS
from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel


def grid_shape(size: tuple[int, int], points: int) -> tuple[int, int]:
    """The rows and columns of a square grid of about so many points over an image of this width and height."""
    pitch = max(math.sqrt(size[0] * size[1] / points), 1.0)
    return max(round(size[1] / pitch), 1), max(round(size[0] / pitch), 1)


@kernel
def sample_foreground(evidence: Evidence, rows: int, columns: int) -> tuple[Array, Array]:
    """The chance that each grid point is not the room, (rows, columns) from 0 to 255, and its colour, (3, ...)."""
    (height, width), places = evidence.room.shape, np.empty((2, rows * columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            places[0, row * columns + column] = int((column + 0.5) * (width / columns))
            places[1, row * columns + column] = int((row + 0.5) * (height / rows))
    colours, _, as_room = read_pixels(evidence, places)
    foreground = np.empty(rows * columns, np.uint8)
    for i in range(len(foreground)):
        foreground[i] = 255 * ANY_COLOUR / (ANY_COLOUR + 3 * as_room[i])
    return foreground.reshape(rows, columns), colours.reshape(3, rows, columns)


@kernel
def mark_people(occupied: Array, layers: Layers, width: int, height: int, clearance: float) -> None:
    """Set the points of a grid over the whole image that are within `clearance` cells of a body."""
    per_x, per_y, reach = occupied.shape[1] / width, occupied.shape[0] / height, clearance * layers.pitch
    for row in range(0, layers.cells.shape[0], 2):
        for column in range(0, layers.cells.shape[1], 2):
            if layers.cells[row, column, 0] != EMPTY:
                x, y = layers.left + column * layers.pitch, layers.top + row * layers.pitch
                for i in range(max(round((y - reach) * per_y), 0), min(round((y + reach) * per_y), len(occupied))):
                    for j in range(max(round((x - reach) * per_x), 0),
                                   min(round((x + reach) * per_x), occupied.shape[1])):
                        occupied[i, j] = True


@kernel
def uncovered(evidence: Evidence, places: Array, occupied: Array, slot: int, layers: Layers) -> Array:
    """Which of these pixels, (2, n), now show the room that somebody used to hide.

    They must be clear of all bodies, and unlike the colours of the person in `slot`, as the fit might miss a limb.
    Beside a body they must also look like the room's guess.
    """
    (height, width), (_, bins, as_room) = evidence.room.shape, read_pixels(evidence, places)
    shown = np.empty(len(bins), np.bool_)
    for i in range(len(bins)):
        x, y, as_person = places[0, i], places[1, i], 0.0
        for region in range(N_REGIONS):
            as_person = max(as_person, float(body_likelihood(evidence, entry_of(slot, region), bins[i])))
        near = (0 <= (y - layers.top) / layers.pitch < layers.cells.shape[0]
                and 0 <= (x - layers.left) / layers.pitch < layers.cells.shape[1])
        if occupied[int(y) * len(occupied) // height, int(x) * occupied.shape[1] // width]:
            shown[i] = entries_at(layers, x, y)[0] == EMPTY and as_room[i] > 10 * as_person + ANY_COLOUR
        else:
            shown[i] = not near or as_person < 3 * as_room[i] + ANY_COLOUR
    return shown
