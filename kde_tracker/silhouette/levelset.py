"""The contour of eq. 11 in Brox et al.: a level set between the image's colours and the model's outline."""

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.silhouette.colours import Evidence, covering_ratio, in_image, light_at, read_pixel
from kde_tracker.silhouette.layers import CELL, EMPTY, Layers, cells_of, region_of, slot_of

REFINEMENT = 4  # level-set points per layer cell, at most
REACH = 0.08  # metres from the model's outline beyond which the contour does not go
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
    log_ratios = np.log(_ratios(evidence, layers, entries, model, scale))
    level = model
    for _ in range(STEPS):  # gradient descent, with the coupling taken implicitly
        spike = SOFTNESS / (SOFTNESS**2 + level**2)
        level = (level + STEP * (spike * log_ratios + 2 * COUPLING * model)) / (1 + 2 * STEP * COUPLING)
        level = cv2.GaussianBlur(level, (3, 3), SMOOTHING)
    pitch, left, top = layers.pitch / scale, int(layers.left), int(layers.top)
    crop = mask[top:top + int(size[1] * pitch), left:left + int(size[0] * pitch)]
    to_crop = np.array([[pitch, 0, layers.left - left], [0, pitch, layers.top - top]])
    crop[cv2.warpAffine(level, to_crop, crop.shape[::-1], borderMode=cv2.BORDER_REPLICATE) > 0] = 255


@kernel
def _ratios(evidence: Evidence, layers: Layers, entries: Array, model: Array, scale: float) -> Array:
    """The likelihood as the person over that as the room, at each point near the model's outline."""
    ratios = np.ones(model.shape, np.float32)
    for row in range(model.shape[0]):
        for column in range(model.shape[1]):
            x, y = layers.left + column * layers.pitch / scale, layers.top + row * layers.pitch / scale
            if abs(model[row, column]) < 100 * REACH and in_image(evidence, x, y):
                entry = entries[min(int(row / scale + 0.5), len(entries) - 1),
                                min(int(column / scale + 0.5), entries.shape[1] - 1)]
                colour, as_room = read_pixel(evidence, x, y, light_at(evidence, x, y))
                ratios[row, column] = covering_ratio(evidence, slot_of(entry), region_of(entry), EMPTY, colour, as_room)
    return ratios
