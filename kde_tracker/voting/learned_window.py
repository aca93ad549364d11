"""The parts of an image that the patch network is shown: the whole of it, or one person at a standard size."""

from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.voting.learned_features import PATCH
from kde_tracker.voting.patches import Patches

OVERVIEW_ROWS = 22  # patches over a whole image's height: a person of 15% of it covers three
OVERVIEW_PATCHES = (420, 760)  # the least and the most for a whole image
PERSON_PATCHES = 22  # along the longer side of a person's box
MARGIN = 1.5  # patches around that box
NARROWEST = 10  # patches


class Window(NamedTuple):
    """A grid of patches over an image. Boxes are left, top, right and bottom, along the pixels' edges."""

    left: int
    top: int
    right: int
    bottom: int
    rows: int
    columns: int

    @classmethod
    def overview(cls, size: tuple[int, int]) -> "Window":
        aspect = size[0] / size[1]
        count = np.clip(OVERVIEW_ROWS**2 * aspect, *OVERVIEW_PATCHES)
        rows, columns = np.clip(np.rint(np.sqrt([count / aspect, count * aspect])), 1, 64).astype(int).tolist()
        return cls(0, 0, *size, rows, columns)

    @classmethod
    def around(cls, box: Array, size: tuple[int, int]) -> "Window":
        """A window on the person in `box`, within an image of `size`."""
        extent = np.maximum(box[2:] - box[:2], 1)
        step = extent.max() / PERSON_PATCHES
        counts = np.minimum(np.maximum(np.ceil(extent / step + 2 * MARGIN), NARROWEST), np.rint(np.divide(size, step)))
        sides = np.clip(np.rint(counts * step), 1, size)
        corner = np.clip(np.rint((box[:2] + box[2:] - sides) / 2), 0, size - sides)
        left, top, right, bottom, rows, columns = map(int, (*corner, *(corner + sides), *np.maximum(counts[::-1], 1)))
        return cls(left, top, right, bottom, rows, columns)

    @property
    def area(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in the image's pixels."""
        return self.right - self.left, self.bottom - self.top

    @property
    def patches(self) -> Patches:
        """Row by row, in the image's pixels."""
        steps = np.divide(self.size, (self.columns, self.rows))
        cells = np.stack(np.meshgrid(np.arange(self.columns), np.arange(self.rows)), -1).reshape(-1, 2)
        return Patches((cells + 0.5) * steps + (self.left - 0.5, self.top - 0.5), np.full(len(cells), steps.max()))

    def cut(self, image: Image) -> Image:
        """This part of the image, with `PATCH` pixels to a patch."""
        shrinks = self.size[0] > self.columns * PATCH
        return cv2.resize(image[self.area], (self.columns * PATCH, self.rows * PATCH),
                          interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
