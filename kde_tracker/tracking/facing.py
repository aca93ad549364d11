"""Cues that tell a pose from its look-alikes: balance, where the skin is, and whether the legs are crossed."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.body.surface import REGIONS
from kde_tracker.silhouette.colours import read_pixels
from kde_tracker.silhouette.layers import SEGMENT_SHIFT, sample_cells
from kde_tracker.tracking.fit import Fit

FACE, HAIR, NECK, HAND = (REGIONS.index(name) for name in ("face", "hair", "neck", "hand"))
TRUNK = [JOINT_NAMES.index(name) for name in ("pelvis", "chest")]
ANKLES = [JOINT_NAMES.index(name) for name in ("left_ankle", "right_ankle")]
KNEES = [JOINT_NAMES.index(name) for name in ("left_knee", "right_knee")]
SWAY = 0.1  # metres by which the trunk is usually off the line between the feet
USUAL_SKIN = 0.3  # the share of a head that shows skin, between that of the front and the back


def imbalance(fit: Fit) -> float:
    """Minus the log density of the trunk's place over the feet. It levels off, since people also sit and lie."""
    joints = joint_centres(fit.pose, fit.body.proportions)[:, :2]
    left, right = joints[ANKLES] + 0.04 * fit.pose.rotation[:2, 0] - joints[TRUNK].mean(0)
    along = min(max(left @ (left - right) / ((left - right) @ (left - right) + 1e-9), 0.25), 0.75)
    off = left + along * (right - left)
    return min(2 * math.log1p(off @ off / (3 * SWAY**2)), 4.0)


def knees_apart(joints: Array, rotation: Array) -> float:
    """Metres by which the left knee is to the left of the right one, for a pelvis of this `rotation`."""
    return float((joints[KNEES[0]] - joints[KNEES[1]]) @ rotation[:, 1])


def skin_on_face(fit: Fit) -> float:
    """From -1 to 1: whether the head shows skin where the face should be, and none where the hair should be.

    Skin of every tone is redder than it is green, and greener than blue. Hair of that hue is darker.
    """
    places, entries, _, _ = sample_cells(fit.layers[0], fit.slot, 1, 0)
    regions = entries & (1 << SEGMENT_SHIFT) - 1
    wanted = (regions == FACE) | (regions == HAIR) | (regions == NECK) | (regions == HAND)
    regions = regions[wanted]
    pixels = read_pixels(fit.sights[0].evidence, np.ascontiguousarray(places[:, wanted]))
    blue, green, red = pixels.colours.astype(float)
    skin = (red > 1.12 * green) & (red < 2 * green) & (green > 0.95 * blue)
    on_head = (regions == FACE) | (regions == HAIR)
    if np.count_nonzero(skin) < 5 or not on_head.any():
        return 0.0
    skin &= red > 0.6 * np.sort(red[skin])[int(0.95 * np.count_nonzero(skin))]
    return float((np.where(regions == FACE, 1, -1) * (skin - USUAL_SKIN))[on_head].mean())
