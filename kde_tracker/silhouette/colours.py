"""How likely a pixel's colour is as background, and as each region of each person.

Likelihoods are densities over the cube of 8-bit colours. A constant is added to both sides of every ratio, so a
colour that nothing explains, such as an occluder's, counts for nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import inlined
from kde_tracker.silhouette.layers import EMPTY, region_of, slot_of

UNEXPLAINED = 6e-7  # the constant on both sides
ANY_COLOUR = 5e-6  # the likelihood of every colour on somebody whose clothes are not known yet
MAX_RATIO = 12.0  # the most that one pixel can say
UNKNOWN = 255  # the tolerance of a background pixel that has never been seen
GUESS_TOLERANCE = 7.0  # grey levels, for the guess that stands in for such a pixel
DARKEST_SHADOW, SHADOW_SHARE = 0.5, 0.12
LUMA_BINS, CHROMA_BINS = 12, 18
N_BINS = LUMA_BINS * CHROMA_BINS**2


def _bin_table() -> Array:
    """The histogram bin of each colour at five bits a channel. Shading moves a colour along one axis only."""
    blue, green, red = np.mgrid[4:256:8, 4:256:8, 4:256:8].reshape(3, -1)
    total = blue + green + red
    luma = (total / 768) ** 0.65 * LUMA_BINS
    yellowness, redness = ((np.tanh(2.6 * opponent / (total + 120)) + 1) / 2 * (CHROMA_BINS - 1) + 0.25
                           for opponent in ((red + green) / 2 - blue, red - green))
    return np.ravel_multi_index((luma.astype(int), yellowness.astype(int), redness.astype(int)),
                                (LUMA_BINS, CHROMA_BINS, CHROMA_BINS)).astype(np.uint16)


BINS = _bin_table()
PER_COLOUR = (1 / (8**3 * np.bincount(BINS, minlength=N_BINS).clip(1))).astype(np.float32)  # one over each bin's volume


class Evidence(NamedTuple):
    """One image, with all that is needed to judge its pixels."""

    camera: Array  # `Camera.packed`
    image: Array  # (h, w, 3), uint8
    background: Array  # (h, w, 4), uint8: the empty room's colour, and a tolerance that is wider on its edges
    light: Array  # (rows, columns, 3), float32: by how much each part of the background is brighter now
    noise: float  # grey levels
    surroundings: Array  # (N_BINS,), the likelihood of each bin where the background is UNKNOWN
    counts: Array  # (slots, N_REGIONS, N_BINS), float32: colours seen on each person, per unit of volume
    scales: Array  # (slots, N_REGIONS, 2), float32: likelihood = counts * scales[0] + scales[1]


@inlined
def colour_bin(blue: int, green: int, red: int) -> int:
    return BINS[np.uint32((blue >> 3) << 10 | (green >> 3) << 5 | red >> 3)]


@inlined
def in_image(evidence: Evidence, x: float, y: float) -> bool:
    return -0.5 < x < evidence.image.shape[1] - 0.5 and -0.5 < y < evidence.image.shape[0] - 0.5


@inlined
def light_at(evidence: Evidence, x: float, y: float) -> tuple[float, float, float]:
    light = evidence.light
    row = np.uint32(min(max(y / evidence.image.shape[0], 0.0), 0.999) * light.shape[0])
    column = np.uint32(min(max(x / evidence.image.shape[1], 0.0), 0.999) * light.shape[1])
    return light[row, column, 0], light[row, column, 1], light[row, column, 2]


@inlined
def room_likelihood(colour: tuple[float, float, float], room: tuple[float, float, float], tolerance: float) -> float:
    """Of `colour`, where the empty room has the colour `room`: a heavy-tailed match, or a darker copy."""
    length = math.sqrt(room[0] * room[0] + room[1] * room[1] + room[2] * room[2] + 1)
    along = (colour[0] * room[0] + colour[1] * room[1] + colour[2] * room[2]) / length
    across2 = max(colour[0] * colour[0] + colour[1] * colour[1] + colour[2] * colour[2] - along * along, 0.0)
    precision = 1 / tolerance
    # Student's t with five degrees of freedom, twice as wide in brightness as in hue.
    tail = 1 / (1 + (across2 + 0.25 * (along - length) ** 2) * precision * precision / 5)
    match = 0.036 * precision**3 * tail**4
    tail = 1 / (1 + across2 * precision * precision / 6)
    shadow = SHADOW_SHARE / (3 * math.pi) * precision * precision * tail**3 / ((1 - DARKEST_SHADOW) * length + 20)
    return match + (shadow if DARKEST_SHADOW * length < along < length else 0.0)


@inlined
def read_pixel(evidence: Evidence, x: float, y: float, light: tuple[float, float, float]) -> tuple[int, float]:
    """The colour bin of a pixel that is `in_image`, and its likelihood as background."""
    image, room, row, column = evidence.image, evidence.background, np.uint32(y + 0.5), np.uint32(x + 0.5)
    blue, green, red = image[row, column, 0], image[row, column, 1], image[row, column, 2]
    colour = colour_bin(blue, green, red)
    lit = (min(room[row, column, 0] * light[0], 255.0), min(room[row, column, 1] * light[1], 255.0),
           min(room[row, column, 2] * light[2], 255.0))
    guessed = room[row, column, 3] == UNKNOWN
    as_room = room_likelihood((float(blue), float(green), float(red)), lit,
                              GUESS_TOLERANCE if guessed else evidence.noise + 0.25 * room[row, column, 3])
    return colour, as_room + 0.5 * evidence.surroundings[colour] if guessed else as_room


@inlined
def body_likelihood(evidence: Evidence, slot: int, region: int, colour: int) -> float:
    person, part = np.uint32(slot), np.uint32(region)
    return evidence.counts[person, part, colour] * evidence.scales[person, part, 0] + evidence.scales[person, part, 1]


@inlined
def covering_ratio(evidence: Evidence, slot: int, region: int, behind: int, colour: int, as_room: float) -> float:
    """How much likelier a pixel is as this region than as what is `behind` it: a `Layers` entry, or the room."""
    otherwise = as_room
    if behind != EMPTY:
        otherwise = 0.3 * as_room + body_likelihood(evidence, slot_of(behind), region_of(behind), colour)
    ratio = (body_likelihood(evidence, slot, region, colour) + UNEXPLAINED) / (otherwise + UNEXPLAINED)
    return min(max(ratio, 1 / MAX_RATIO), MAX_RATIO)
