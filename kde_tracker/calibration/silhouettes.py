"""The silhouette of one person, from a camera whose place is not known."""

import cv2
import numpy as np

from kde_tracker.appearance.background import Background
from kde_tracker.appearance.colours import SHADOWS, Evidence
from kde_tracker.appearance.foreground import grid_shape, sample_foreground
from kde_tracker.appearance.surroundings import NO_COLOURS
from kde_tracker.arrays import Array, Image

GRID_POINTS = 30_000  # at which a whole image is searched
MIN_SHARE = 0.001  # of the image; a smaller figure is noise, or too far to be of use
RIVAL_SHARE = 0.5  # a second figure this large, against the first, leaves it open who the walker is
JOIN = 0.06  # of the figure's height; gaps this wide, as at a belt of the wall's colour, are bridged


def foreground(background: Background, image: Image, shape: tuple[int, int],
               crop: tuple[slice, slice] = (slice(None), slice(None))) -> Array:
    """Flags, uint8, on a grid of `shape` over a `crop` of `image`: 1 where it is neither the room nor a shadow."""
    part, nobody = image[crop].copy(), np.zeros((1, 1, 2), np.float32)
    part.flags.writeable = False  # as the tracker's images are, so that one compiled form serves both
    evidence = Evidence(np.zeros(1), part, background.room[crop].copy(), background.light, float(background.noise),
                        SHADOWS, NO_COLOURS, 1.0, nobody, nobody)
    return (sample_foreground(evidence, *shape)[0] > 127).astype(np.uint8)


def lone_figure(background: Background, image: Image) -> Array | None:
    """Column and row, (n, 2), of every pixel of the one person in `image`; None if there is nobody, or a rival."""
    image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image
    background.follow_light(image)
    shape = grid_shape(background.size, GRID_POINTS)
    coarse = cv2.medianBlur(foreground(background, image, shape), 3)
    figure = _largest(coarse, 7)
    if background.blind or figure is None or figure.mean() < MIN_SHARE:
        return None
    left, top, width, height = np.array(cv2.boundingRect(figure)) * image.shape[0] / shape[0]
    corner = np.maximum([left - 0.2 * height, top - 0.2 * height], 0).astype(int)
    crop = np.s_[corner[1]:int(top + 1.2 * height), corner[0]:int(left + width + 0.2 * height)]
    speck = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(height / 250) + 1,) * 2)
    fine = cv2.morphologyEx(foreground(background, image, image[crop].shape[:2], crop), cv2.MORPH_OPEN, speck)
    figure = _largest(fine, round(JOIN * height) + 1)
    return None if figure is None else cv2.findNonZero(figure).reshape(-1, 2) + corner


def _largest(mask: Array, gap: int) -> Array | None:
    """The largest group of blobs that lie within `gap` pixels of each other, without its crumbs."""
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(mask)
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
    mask = (areas > 0.005 * areas.max()).astype(np.uint8)[blobs]
    _, groups = cv2.connectedComponents(cv2.dilate(mask, np.ones((gap, gap // 2 + 1), np.uint8)))
    sizes = np.bincount(groups[mask > 0], minlength=2)
    second, first = np.argsort(sizes)[-2:]
    return mask * (groups == first) if sizes[second] < RIVAL_SHARE * sizes[first] else None
