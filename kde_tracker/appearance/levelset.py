"""The contour of eq. 11 in Brox et al.: a level set between the image's colours and the model's outline."""

import cv2
import numpy as np

from kde_tracker.appearance.colours import Evidence, covering_ratios, read_pixels
from kde_tracker.appearance.layers import CELL, EMPTY, Layers, cells_of
from kde_tracker.arrays import Array

REFINEMENT = 4  # level-set points per layer cell, at most
REACH = 0.06  # metres from the model's outline beyond which the contour does not go
COUPLING = 0.05  # the paper's lambda, for distances in centimetres
SOFTNESS = 2.0  # centimetres: the width of the smoothed step function
SMOOTHING, STEP, STEPS = 0.6, 4.0, 6


def draw_contour(mask: Array, evidence: Evidence, layers: Layers, slot: int) -> None:
    """Set to 255 the pixels of `mask` inside one person's contour."""
    inside = cells_of(layers, slot)
    if not inside.any():
        return
    inward = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5)
    outward, labels = cv2.distanceTransformWithLabels((~inside).view(np.uint8), cv2.DIST_L2, 5,
                                                      labelType=cv2.DIST_LABEL_PIXEL)
    entries = layers.cells[inside, 0][labels - 1]  # the person's nearest cell lends its colours
    scale = min(REFINEMENT, layers.pitch)
    size = round(inside.shape[1] * scale), round(inside.shape[0] * scale)
    distances = np.where(inside, inward - 0.5, 0.5 - outward).astype(np.float32) * np.float32(100 * CELL)
    model = cv2.warpAffine(distances, np.eye(2, 3) * scale, size, borderMode=cv2.BORDER_REPLICATE)
    rows, columns = np.nonzero(np.abs(model) < 100 * REACH)
    places = (np.array([columns, rows]) * layers.pitch / scale + [[layers.left], [layers.top]]).astype(np.float32)
    covers = cv2.resize(entries, size, interpolation=cv2.INTER_NEAREST)[rows, columns]
    log_ratios = np.zeros_like(model)
    pixels = read_pixels(evidence, places)
    log_ratios[rows, columns] = np.log(covering_ratios(evidence, pixels, covers, np.full_like(covers, EMPTY)))
    level = model
    for _ in range(STEPS):  # gradient descent, with the coupling taken implicitly
        spike = SOFTNESS / (SOFTNESS**2 + level**2)
        level = (level + STEP * (spike * log_ratios + 2 * COUPLING * model)) / (1 + 2 * STEP * COUPLING)
        level = cv2.GaussianBlur(level, (3, 3), SMOOTHING)
    pitch, left, top = layers.pitch / scale, int(layers.left), int(layers.top)
    crop = mask[top:top + int(size[1] * pitch), left:left + int(size[0] * pitch)]
    to_crop = np.array([[pitch, 0, layers.left - left], [0, pitch, layers.top - top]])
    crop[cv2.warpAffine(level, to_crop, crop.shape[::-1], borderMode=cv2.BORDER_REPLICATE) > 0] = 255
