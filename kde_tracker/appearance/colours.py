"""How likely pixels are as background, and as each region of each person.

Likelihoods are densities over the cube of 8-bit colours. A constant is added to both sides of every ratio, so a
colour that nothing explains, such as an occluder's, counts for nothing. Pixels are judged in batches: fetching
them in one loop overlaps the waits for memory, and the arithmetic in the next runs on whole vectors.
"""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.layers import EMPTY, region_of, slot_of
from kde_tracker.arrays import Array
from kde_tracker.compiled import inlined, kernel

f32 = np.float32

UNEXPLAINED = f32(6e-7)  # the constant on both sides
ANY_COLOUR = f32(5e-6)  # the likelihood of every colour on somebody whose clothes are not known yet
PLAIN_ROOM = f32(5e-5)  # the likelihood from which a pixel is plainly background, and not just like its shadow
MAX_RATIO = f32(12)  # the most that one pixel can say
UNKNOWN = 255  # the tolerance of a background pixel that has never been seen
GUESS_TOLERANCE = f32(7)  # grey levels, for the guess that stands in for such a pixel
DARKEST_SHADOW = f32(0.5)
SHADOWS = 0.12  # the share of the room that is in shadow
SHOWING_THROUGH = f32(0.3)  # how likely the room stays where the coarse layers say that a body hides it
HIDDEN = -1  # in place of what is behind a sample: something is in front of it
OUTSIDE = f32(-1)  # in place of a likelihood: the sample is not in the image
LUMA_BINS, CHROMA_BINS = 12, 18
N_BINS = LUMA_BINS * CHROMA_BINS**2
NO_DEPTH = np.zeros((0, 0), np.uint16)


def _bin_table() -> Array:
    """The histogram bin of each colour at five bits a channel. Shading moves a colour along one axis only."""
    blue, green, red = np.mgrid[4:256:8, 4:256:8, 4:256:8].reshape(3, -1)
    total = blue + green + red
    luma = (total / 768) ** 0.65 * LUMA_BINS
    yellowness, redness = ((np.tanh(2.2 * opponent / (total + 120)) + 1) / 2 * (CHROMA_BINS - 1) + 0.25
                           for opponent in ((red + green) / 2 - blue, red - green))
    return np.ravel_multi_index((luma.astype(int), yellowness.astype(int), redness.astype(int)),
                                (LUMA_BINS, CHROMA_BINS, CHROMA_BINS)).astype(np.uint16)


BINS = _bin_table()
# One over each bin's volume. Clothes never fill the wide bins of vivid colours, so those count as narrower.
PER_COLOUR = (1 / (8**3 * np.bincount(BINS, minlength=N_BINS).clip(1, 24))).astype(f32)


class Evidence(NamedTuple):
    """One image, with all that is needed to judge its pixels."""

    camera: Array  # `Camera.packed`
    image: Array  # (h, w, 3), uint8
    room: Array  # (h, w), uint32: the bytes of the empty room's colour and of a tolerance that is wider on its edges
    light: Array  # (rows, columns, 3), float32: by how much each part of the room is brighter now
    noise: float  # grey levels
    shadows: float  # the share of the room that is expected to be in shadow
    surroundings: Array  # (N_BINS,), the likelihood of each bin around the people, wherever the room does not show
    trust: float  # the share of the image around the people that matches the room
    counts: Array  # (slots, N_REGIONS, N_BINS), float32: colours seen on each person, per unit of volume
    scales: Array  # (slots, N_REGIONS, 2), float32: likelihood = counts * scales[0] + scales[1]
    depth: Array = NO_DEPTH  # as `appearance.depth` has it; empty if there is none


class Pixels(NamedTuple):
    colours: Array  # (3, n), uint8
    bins: Array  # (n,), uint16
    as_room: Array  # (n,), float32: the likelihood as background, or OUTSIDE


@inlined
def colour_bin(blue: int, green: int, red: int) -> int:
    return BINS[np.uint32((blue >> 3) << 10 | (green >> 3) << 5 | red >> 3)]


@inlined
def in_image(evidence: Evidence, x: float, y: float) -> bool:
    return (x > -0.5) & (x < evidence.image.shape[1] - 0.5) & (y > -0.5) & (y < evidence.image.shape[0] - 0.5)


@inlined
def room_likelihood(colour: tuple[f32, f32, f32], room: tuple[f32, f32, f32], tolerance: f32, shadows: f32) -> f32:
    """Of `colour`, where the empty room has the colour `room`: a heavy-tailed match, or a darker copy."""
    one = f32(1)
    length = np.sqrt(room[0] * room[0] + room[1] * room[1] + room[2] * room[2] + f32(1e-3))
    along = (colour[0] * room[0] + colour[1] * room[1] + colour[2] * room[2]) / length
    across2 = abs(colour[0] * colour[0] + colour[1] * colour[1] + colour[2] * colour[2] - along * along)
    precision = one / (tolerance * tolerance)
    # Student's t with five degrees of freedom, twice as wide in brightness as in hue.
    tail = one / (one + (across2 + f32(0.25) * (along - length) * (along - length)) * precision * f32(1 / 5))
    match = f32(0.036) * precision / tolerance * (tail * tail) * (tail * tail)
    tail = one / (one + across2 * precision * f32(1 / 6))
    shadow = shadows * f32(1 / (3 * math.pi)) * precision * tail * tail * tail / (
        (one - DARKEST_SHADOW) * length + f32(20))
    return match + shadow * f32((DARKEST_SHADOW * length < along) & (along < length))


@kernel
def read_pixels(evidence: Evidence, places: Array) -> Pixels:
    """The pixels nearest to `places`, (2, n), float32: columns, then rows."""
    count, (height, width) = places.shape[1], evidence.room.shape
    image, room, light = evidence.image.reshape(-1), evidence.room.reshape(-1), evidence.light.reshape(-1)
    offsets, cells, inside = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.bool_)
    cells_across, cells_down = f32(evidence.light.shape[1] / width), f32(evidence.light.shape[0] / height)
    for i in range(count):
        inside[i] = in_image(evidence, places[0, i], places[1, i])
        column = np.int32(places[0, i] + f32(0.5) if inside[i] else f32(0))
        row = np.int32(places[1, i] + f32(0.5) if inside[i] else f32(0))
        column, row = min(column, np.int32(width - 1)), min(row, np.int32(height - 1))
        offsets[i] = row * width + column
        cell_row, cell_column = np.int32(f32(row) * cells_down), np.int32(f32(column) * cells_across)
        cells[i] = 3 * (cell_row * evidence.light.shape[1] + cell_column)

    colours, rooms, gains = np.empty((3, count), np.uint8), np.empty(count, np.uint32), np.empty((3, count), f32)
    for i in range(count):
        rooms[i] = room[offsets[i]]
        for channel in range(3):
            colours[channel, i] = image[np.uint32(3 * offsets[i] + channel)]
            gains[channel, i] = light[np.uint32(cells[i] + channel)]

    as_room, noise, white = np.empty(count, f32), f32(evidence.noise), f32(255)
    for i in range(count):
        edginess = np.uint8(rooms[i] >> 24)
        lit = (min(f32(np.uint8(rooms[i])) * gains[0, i], white),
               min(f32(np.uint8(rooms[i] >> 8)) * gains[1, i], white),
               min(f32(np.uint8(rooms[i] >> 16)) * gains[2, i], white))
        tolerance = GUESS_TOLERANCE if edginess == UNKNOWN else noise + f32(0.25) * f32(edginess)
        likelihood = room_likelihood((f32(colours[0, i]), f32(colours[1, i]), f32(colours[2, i])), lit, tolerance,
                                     f32(evidence.shadows))
        as_room[i] = likelihood if inside[i] else OUTSIDE

    bins, trust = np.empty(count, np.uint16), f32(evidence.trust)
    for i in range(count):
        bins[i] = colour_bin(colours[0, i], colours[1, i], colours[2, i])
        if inside[i]:
            doubt = max(f32(1) - trust, f32(0.5) * f32(rooms[i] >> 24 == UNKNOWN))
            as_room[i] = trust * as_room[i] + doubt * evidence.surroundings[bins[i]]
    return Pixels(colours, bins, as_room)


@inlined
def body_likelihood(evidence: Evidence, entry: int, colour: int) -> f32:
    """Of a colour bin, on the person and region that a `Layers` entry names."""
    slot, region = np.uint32(slot_of(entry)), np.uint32(region_of(entry))
    return evidence.counts[slot, region, colour] * evidence.scales[slot, region, 0] + evidence.scales[slot, region, 1]


@kernel
def covering_ratios(evidence: Evidence, pixels: Pixels, covers: Array, behind: Array) -> Array:
    """How much likelier each pixel is as the `Layers` entry that `covers` it than as the one `behind` it.

    That may also be EMPTY, for the room, or HIDDEN. Pixels that are hidden or outside the image have the ratio 1.
    """
    _, bins, as_room = pixels
    ratios = np.empty(len(bins), f32)
    for i in range(len(bins)):
        bare, told = behind[i] == EMPTY, (behind[i] != HIDDEN) & (as_room[i] != OUTSIDE)
        as_other = body_likelihood(evidence, behind[i] if told & ~bare else covers[i], bins[i])
        otherwise = as_room[i] if bare else SHOWING_THROUGH * as_room[i] + as_other
        ratio = (body_likelihood(evidence, covers[i], bins[i]) + UNEXPLAINED) / (otherwise + UNEXPLAINED)
        ratios[i] = min(max(ratio, f32(1) / MAX_RATIO), MAX_RATIO) if told else f32(1)
    return ratios
