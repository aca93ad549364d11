"""Foreground over a whole image, on a grid: for the voter, and to notice newcomers."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.silhouette.colours import (
    ANY_COLOUR,
    UNKNOWN,
    Evidence,
    body_likelihood,
    light_at,
    read_pixel,
)
from kde_tracker.silhouette.layers import EMPTY, Layers, entries_at
from kde_tracker.silhouette.parts import N_REGIONS


def grid_shape(size: tuple[int, int], points: int) -> tuple[int, int]:
    """The rows and columns of a square grid of about so many points over an image of this width and height."""
    pitch = max(math.sqrt(size[0] * size[1] / points), 1.0)
    return max(round(size[1] / pitch), 1), max(round(size[0] / pitch), 1)


@kernel
def sample_foreground(evidence: Evidence, rows: int, columns: int) -> tuple[Array, Array]:
    """The chance that each grid point is not the room, (rows, columns) from 0 to 255, and its colour."""
    image = evidence.image
    foreground, colours = np.empty((rows, columns), np.uint8), np.empty((rows, columns, 3), np.uint8)
    for row in range(rows):
        y = (2 * row + 1) * image.shape[0] // (2 * rows)
        for column in range(columns):
            x = int((column + 0.5) * (image.shape[1] / columns))
            as_room = read_pixel(evidence, float(x), float(y), light_at(evidence, float(x), float(y)))[1]
            foreground[row, column] = 255 * ANY_COLOUR / (ANY_COLOUR + 3 * as_room)
            for channel in range(3):
                colours[row, column, channel] = image[y, x, channel]
    return foreground, colours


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
def fill_in(evidence: Evidence, pixels: Array, occupied: Array, slot: int, layers: Layers) -> None:
    """Learn the room at those `pixels` (row, column) that are clear of people.

    Near the person in `slot`, a pixel must also be unlike their colours, as it might be a limb that the fit has missed.
    """
    image, room = evidence.image, evidence.background
    for pixel in range(len(pixels)):
        row, column = pixels[pixel, 0], pixels[pixel, 1]
        x, y = float(column), float(row)
        if room[row, column, 3] != UNKNOWN or entries_at(layers, x, y)[0] != EMPTY:
            continue
        light = light_at(evidence, x, y)
        colour, as_room = read_pixel(evidence, x, y, light)
        as_person = 0.0
        for region in range(N_REGIONS):
            as_person = max(as_person, body_likelihood(evidence, slot, region, colour))
        near = (0 <= (y - layers.top) / layers.pitch < layers.cells.shape[0]
                and 0 <= (x - layers.left) / layers.pitch < layers.cells.shape[1])
        beside = occupied[row * len(occupied) // len(room), column * occupied.shape[1] // room.shape[1]]
        if not beside and (not near or as_person < 3 * as_room + ANY_COLOUR):
            for channel in range(3):
                room[row, column, channel] = min(image[row, column, channel] / light[channel] + 0.5, 255.0)
            room[row, column, 3] = 8
