"""Cues that tell a pose from its look-alikes: its tilt, the colours that it implies, and crossed legs."""

import math

import numpy as np

from kde_tracker.appearance.colours import read_pixels
from kde_tracker.appearance.layers import SEGMENT_SHIFT, sample_cells
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.body.surface import REGIONS
from kde_tracker.tracking.fit import Fit

FACE, HAIR = REGIONS.index("face"), REGIONS.index("hair")
OFTEN_BARE = np.isin(REGIONS, ("face", "hair", "neck", "hand"))
KNEES = [JOINT_NAMES.index(name) for name in ("left_knee", "right_knee")]
USUAL_SKIN = 0.3  # the share of a head that shows skin, between that of the front and the back
USUAL_TILT = 0.25  # radians
SHADES = 0.1  # by which the log of a colour varies within one region
LOG_LEVELS = np.log(np.arange(256) + 20.0)
SKIN_PRIZE, MOTLEY_PRICE, TILT_PRICE = 0.16, 0.18, 0.025  # in the unit of `verdict.merit`


def lone_view_cues(fit: Fit) -> float:
    """How much speaks for a pose besides its silhouette in the only view."""
    regions, colours = colours_under(fit, 0)
    tilt = math.log1p(2 * (1 - fit.pose.rotation[2, 2]) / USUAL_TILT**2)
    return (SKIN_PRIZE * skin_on_face(regions, colours) - MOTLEY_PRICE * motley(regions, colours)
            - TILT_PRICE * min(tilt, 2.0))


def colours_under(fit: Fit, sight: int) -> tuple[Array, Array]:
    """The region of each layer cell that shows the person, (n,), and the image's colour there, (3, n)."""
    places, entries, _, _ = sample_cells(fit.layers[sight], fit.slot, 1, 0)
    return entries & (1 << SEGMENT_SHIFT) - 1, read_pixels(fit.sights[sight].evidence, places).colours


def tones_of(colours: Array) -> Array:
    """Logs of `colours`, (3, n), in which shading counts less than hue."""
    tones = LOG_LEVELS[colours]
    return tones - 0.2 * tones.sum(0)


def knees_apart(joints: Array, rotation: Array) -> float:
    """Metres by which the left knee is to the left of the right one, for a pelvis of this `rotation`."""
    return float((joints[KNEES[0]] - joints[KNEES[1]]) @ rotation[:, 1])


def skin_on_face(regions: Array, colours: Array) -> float:
    """From -1 to 1: whether the head shows skin where the face should be, and none where the hair should be.

    Skin of every tone is redder than it is green, and greener than blue. Hair of that hue is darker.
    """
    wanted = OFTEN_BARE[regions]
    regions, (blue, green, red) = regions[wanted], colours[:, wanted].astype(float)
    skin = (red > 1.12 * green) & (red < 2 * green) & (green > 0.95 * blue)
    on_head = (regions == FACE) | (regions == HAIR)
    if np.count_nonzero(skin) < 5 or not on_head.any():
        return 0.0
    skin &= red > 0.6 * np.sort(red[skin])[int(0.95 * np.count_nonzero(skin))]
    return float((np.where(regions == FACE, 1, -1) * (skin - USUAL_SKIN))[on_head].mean())


def motley(regions: Array, colours: Array) -> float:
    """How far `colours`, (3, n), stray from the mean of their region. A wrong pose mixes hands with shirts."""
    tones, counts = tones_of(colours), np.maximum(np.bincount(regions), 1)
    squares = sum((tone - (np.bincount(regions, tone) / counts)[regions]) ** 2 for tone in tones)
    return float(np.log1p(squares / SHADES**2).sum()) / max(len(regions), 1)
