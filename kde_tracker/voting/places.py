"""Places in a foreground map where a person may be, and how well a figure explains the outline there."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES, STICKS
from kde_tracker.compiled import kernel
from kde_tracker.voting.patches import Patches, Pyramid
from kde_tracker.voting.sites import as_complex, as_points

# The patches that vote for the joints: x, y and size, in spreads from the centre.
SITES = np.array([[0, 0, 4.6], [0, -0.4, 3.4], [0, 0.8, 3.2], [0, -0.9, 2.4], [0, 1.4, 2.4], [-0.7, -0.5, 2.8],
                  [0.7, -0.5, 2.8], [0, 0, 2.2]])
SMALLEST_SPREAD = 0.03  # in lengths of the image's shorter side; a standing person's is 0.27 of their height
WINDOW, WINDOW_SIDE = 5.5, 48  # a figure is compared with the foreground over so many spreads, in so many samples
# Half the thickness of the part that ends at each kind of joint, as a share of the summed length of all sticks.
_RADII = {"chest": 0.027, "neck": 0.025, "head": 0.019, "shoulder": 0.012, "elbow": 0.0105, "wrist": 0.008,
          "hand": 0.007, "hip": 0.017, "knee": 0.016, "ankle": 0.011, "toe": 0.008}
_STICKS = np.array(STICKS)
_STICK_RADII = np.array([_RADII[JOINT_NAMES[end].rpartition("_")[2]] for _, end in STICKS])


class Place(NamedTuple):
    """The centroid of a person's silhouette, and the root-mean-square distance of its pixels from there."""

    centre: complex  # column + i row
    spread: float  # pixels
    angle: float = 0.0  # by which an upright patch is turned there
    elevation: float = 0.0  # radians by which the view looks down there

    @classmethod
    def of(cls, foreground: Array, corner: complex = 0) -> "Place":
        moments = cv2.moments(foreground)
        mass = max(moments["m00"], 1e-9)
        return cls(corner + complex(moments["m10"], moments["m01"]) / mass,
                   max(math.sqrt((moments["mu20"] + moments["mu02"]) / mass), 1.0))

    @classmethod
    def between(cls, ends: Array) -> "Place":
        return cls(complex(*ends.mean(axis=0)), max(float(np.linalg.norm(ends[1] - ends[0])) / 2, 1.0))

    def is_near(self, other: "Place") -> bool:
        return abs(other.centre - self.centre) < 0.4 * self.spread

    def ends(self) -> Array:
        """The place as a pose to vote for: the points a spread above and below the centre, (2, 2)."""
        return as_points(self.centre + np.array([-1j, 1j]) * self.spread)

    def patches(self) -> Patches:
        centres = self.centre + as_complex(SITES) * cmath.rect(self.spread, self.angle)
        return Patches(as_points(centres), SITES[:, 2] * self.spread, self.angle)


def blob_places(foreground: Array, most: int) -> list[Place]:
    """The places of the largest connected pieces of foreground, across thin gaps and without speckle."""
    solid = cv2.threshold(cv2.blur(foreground, (3, 3)), 100, 255, cv2.THRESH_BINARY)[1]
    outlines = cv2.findContours(cv2.dilate(solid, np.ones((3, 3), np.uint8)), cv2.RETR_EXTERNAL,
                                cv2.CHAIN_APPROX_SIMPLE)[0]
    places = []
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:most]:
        left, top, width, height = cv2.boundingRect(outline)
        inside = cv2.drawContours(np.zeros((height, width), np.uint8), [outline], 0, (255,), -1, offset=(-left, -top))
        places.append(Place.of(inside & foreground[top:top + height, left:left + width], complex(left, top)))
    return [place for place in places if place.spread > max(SMALLEST_SPREAD * min(foreground.shape), 2.5)]


def outline_fits(pyramid: Pyramid, place: Place, figures: Array) -> Array:
    """For each figure, the correlation between the foreground around `place` and its sticks, drawn thick."""
    centre, step = as_points(np.array([place.centre])), WINDOW * place.spread / WINDOW_SIDE
    window = pyramid.crops(Patches(centre, np.array([WINDOW * place.spread])), WINDOW_SIDE, outside=0)[0]
    drawn = _draw((figures - np.append(centre, 0)) / step + (WINDOW_SIDE - 1) / 2, _STICKS, _STICK_RADII)
    along = (np.arange(WINDOW_SIDE) - (WINDOW_SIDE - 1) / 2) * step
    columns, rows = (np.abs(centre[0, axis] + along - pyramid.size[axis] / 2) < pyramid.size[axis] / 2
                     for axis in range(2))
    seen = np.flatnonzero(rows[:, None] & columns)
    if not len(seen):
        return np.zeros(len(figures))
    both = np.vstack([drawn.reshape(len(figures), -1)[:, seen], window.ravel()[seen]])
    both -= both.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ns,ns->n", both, both)) + 1e-6
    return both[:-1] @ both[-1] / (lengths[:-1] * lengths[-1])


@kernel
def _draw(figures: Array, sticks: Array, radii: Array) -> Array:
    drawn = np.zeros((len(figures), WINDOW_SIDE, WINDOW_SIDE), np.float32)
    for i in range(len(figures)):
        figure, length = figures[i], 0.0
        for a, b in sticks:
            length += math.sqrt((figure[a, 0] - figure[b, 0]) ** 2 + (figure[a, 1] - figure[b, 1]) ** 2
                                + (figure[a, 2] - figure[b, 2]) ** 2)
        for stick in range(len(sticks)):
            x, y = figure[sticks[stick, 0], 0], figure[sticks[stick, 0], 1]
            dx, dy = figure[sticks[stick, 1], 0] - x, figure[sticks[stick, 1], 1] - y
            reach, inverse = radii[stick] * length + 0.5, 1 / (dx * dx + dy * dy + 1e-9)
            for row in range(max(int(y + min(dy, 0) - reach), 0), min(int(y + max(dy, 0) + reach) + 1, WINDOW_SIDE)):
                for column in range(max(int(x + min(dx, 0) - reach), 0),
                                    min(int(x + max(dx, 0) + reach) + 1, WINDOW_SIDE)):
                    along = min(max(((column - x) * dx + (row - y) * dy) * inverse, 0.0), 1.0)
                    gap = math.sqrt((column - x - along * dx) ** 2 + (row - y - along * dy) ** 2)
                    drawn[i, row, column] = max(drawn[i, row, column], min(reach - gap, 1.0))
    return drawn
