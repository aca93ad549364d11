"""Move a rough outline onto the edges of the image."""

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.voting.learned_readout import sigmoid

WORKING_SIDE = 560  # pixels along a window's longer side; the lengths below are shares of that side
REACHES = (0.012, 0.008)  # of the colour means, in each round
SMOOTHING = 0.002
COLOUR_NOISE = 10.0  # grey levels
COLOUR_SAY = 3.0  # the most that a pixel's colour adds to its logit


def sharpen(logits: Array, image: Image) -> Array:
    """The probability of a person at each pixel of `image`, from coarser `logits` over the same area.

    Each pixel is compared with the mean colours of the person and of the background close to it.
    """
    scale = min(1, WORKING_SIDE / max(image.shape[:2]))
    size = (max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1))
    colours = cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    rough = refined = cv2.resize(logits, size, interpolation=cv2.INTER_CUBIC)

    def local_mean(weights: Array, reach: float) -> Array:
        sums = cv2.GaussianBlur(np.dstack([colours * weights[..., None], weights]), (0, 0), reach * max(size))
        return (sums[..., :3] + 1e-3 * colours.mean((0, 1))) / (sums[..., 3:] + 1e-3)

    def square(values: Array) -> Array:
        return np.einsum("ijk,ijk->ij", values, values)

    for reach in REACHES:
        person = sigmoid(refined)
        inside, outside = local_mean(person**4, reach), local_mean((1 - person) ** 4, reach)
        lean = (square(colours - outside) - square(colours - inside)) / (square(inside - outside) + 3 * COLOUR_NOISE**2)
        refined = rough + cv2.GaussianBlur(COLOUR_SAY * np.clip(lean, -1, 1), (0, 0), SMOOTHING * max(size))
    return sigmoid(cv2.resize(refined, image.shape[1::-1], interpolation=cv2.INTER_LINEAR))
