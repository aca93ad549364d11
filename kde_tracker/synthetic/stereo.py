"""What a stereo depth camera makes of true depth."""

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.io.pictures import millimetres

BASELINE = 0.055  # metres; the second camera is to the right
MATCHING_ERROR = 0.09  # pixels of disparity, at a width of 848
BLOCK = 6  # pixels over which that error is alike
HOLES, FLYING = 0.01, 0.3  # shares: of all blocks, with no match; and of the pixels on edges, between the two surfaces
RANGE = (0.25, 10.0)  # metres


def measured(depth: Array, focal: float, rng: np.random.Generator) -> Array:
    """Millimetres, uint16, from `depth` in metres, (h, w), through a lens with `focal` pixels."""
    height, width = depth.shape
    disparity = (focal * BASELINE / depth).astype(np.float32)
    # The second camera cannot see a point that a nearer one, to its right, passes in front of.
    columns = np.arange(width) - disparity
    shadowed = columns > np.minimum.accumulate(columns[:, ::-1], axis=1)[:, ::-1] + 0.5
    flying = rng.random(depth.shape) < FLYING
    disparity[flying] = cv2.blur(disparity, (3, 3))[flying]
    errors, holes = (cv2.resize(blocks((height // BLOCK, width // BLOCK)), (width, height), interpolation=how)
                     for blocks, how in ((rng.standard_normal, cv2.INTER_CUBIC), (rng.random, cv2.INTER_NEAREST)))
    found = focal * BASELINE / np.maximum(disparity + MATCHING_ERROR * width / 848 * errors, 1e-3)
    return millimetres(found * (~shadowed & (holes > HOLES) & (RANGE[0] < found) & (found < RANGE[1])))
