"""Move a rough outline onto the edges of the image."""

import cv2
import numpy as np
from scipy.special import expit

from kde_tracker.arrays import Array, Image
from kde_tracker.voting.learned.head import CELLS
from kde_tracker.voting.learned.rivals import Figure

WORKING_SIDE = 560  # pixels along a window's longer side; the lengths below are shares of that side
REACHES = (0.012, 0.008)  # of the colour means, in each round
SMOOTHING = 0.002
COLOUR_NOISE = 10.0  # grey levels
COLOUR_SAY = 3.0  # the most that a pixel's colour adds to its logit


def outline_of(figure: Figure, image: Image) -> Array:
    """The probability, (height, width), that each pixel of `image` shows this person."""
    window, outline = figure.window, np.zeros(image.shape[:2], np.float32)
    left, top = np.floor(window.corners.min(0)).clip(0, np.subtract(outline.shape[::-1], 1)).astype(int).tolist()
    right, bottom = np.ceil(window.corners.max(0)).clip((left + 1, top + 1), outline.shape[::-1]).astype(int).tolist()
    cells = figure.outline.reshape(window.rows, window.columns, CELLS, CELLS).swapaxes(1, 2)
    to_area = window.to_image(CELLS) - [[0, 0, left], [0, 0, top]]
    logits = cv2.warpAffine(cells.reshape(window.rows * CELLS, -1).astype(np.float32), to_area,
                            (right - left, bottom - top), borderValue=(-12,))
    outline[top:bottom, left:right] = sharpen(logits, image[top:bottom, left:right])
    return outline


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
        person = expit(refined)
        inside, outside = local_mean(person**4, reach), local_mean((1 - person) ** 4, reach)
        lean = (square(colours - outside) - square(colours - inside)) / (square(inside - outside) + 3 * COLOUR_NOISE**2)
        refined = rough + cv2.GaussianBlur(COLOUR_SAY * np.clip(lean, -1, 1), (0, 0), SMOOTHING * max(size))
    return expit(cv2.resize(refined, image.shape[1::-1], interpolation=cv2.INTER_LINEAR))
