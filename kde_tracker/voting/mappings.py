"""How a reference patch's pose becomes a vote at a query patch: the paper's three mappings g, and its kernels."""

import math
from dataclasses import dataclass

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.density.modes import Kernels
from kde_tracker.voting.patches import Patches

MAPPINGS = ("image", "space", "identity", "flat")


@dataclass(frozen=True)
class PoseMapping:
    """A pose is (points, coordinates), and `kind` says how it moves with the patch.

    - "image" (eq. 1): x and y are pixels; they shift, scale and turn with the patch. Further coordinates, such as a
      depth in pixels, only scale.
    - "space": x, y and z are lengths along the image's axes. A patch that moves by a pixel moves them by `pixel_size`.
    - "identity": the pose does not depend on where the patch is, as with angles.
    - "flat": as "image", but further coordinates stay as they are. It serves the local round of 3-D points.

    A vote's deviation for a point is `hypot(floor, growth * distance from the patch)`: eq. 5, with `growth` as mu.
    `floor` is in patch sizes, or for "identity" in the pose's own unit.
    """

    kind: str = "image"
    floor: float = 0.05
    growth: float = 0.15
    pixel_size: float = 1.0

    def origin(self, image_size: Array) -> Array:
        """The pixel from which patches are measured: for "space" the principal point, taken to be the centre."""
        return (np.asarray(image_size) - 1) / 2 * (self.kind == "space")

    def to_pixels(self, pose: Array, image_size: Array) -> Array:
        """Image or 3-D points as columns and rows, and depths in pixels."""
        return pose / self.pixel_size + np.pad(self.origin(image_size), (0, pose.shape[-1] - 2))

    def from_pixels(self, pixels: Array, image_size: Array) -> Array:
        return (pixels - np.pad(self.origin(image_size), (0, pixels.shape[-1] - 2))) * self.pixel_size

    def kernels(self, poses: Array, rows: Array, references: Patches, queries: Patches, weights: Array) -> Kernels:
        """One vote for each of `rows` of the float32 `poses`, seen at `references` and cast from `queries`."""
        source, target = (patches.centres[:, 0] + 1j * patches.centres[:, 1] for patches in (references, queries))
        gains: Array
        if self.kind in ("image", "flat"):
            gains = queries.sizes / references.sizes * complex(math.cos(queries.angle), math.sin(queries.angle))
            floors, growth = self.floor * queries.sizes, self.growth
        elif self.kind == "space":
            source, target = source * self.pixel_size, target * self.pixel_size
            gains, floors, growth = np.ones(len(rows)), self.floor * self.pixel_size * references.sizes, self.growth
        else:
            source = target = np.zeros(len(rows), complex)
            gains, floors, growth = np.ones(len(rows)), np.full(len(rows), self.floor), 0.0
        motions = np.array([gains.real, gains.imag, source.real, source.imag, target.real, target.imag, floors],
                           np.float32)
        centres = np.ascontiguousarray(poses.take(rows, axis=0).transpose(1, 2, 0))
        if self.kind == "image":
            centres[:, 2:] *= np.abs(gains).astype(np.float32)
        return Kernels(centres, _carry(centres, motions, float(growth)), weights.astype(np.float32))


@kernel
def _carry(centres: Array, motions: Array, growth: float) -> Array:
    """Move x and y of `centres` in place from their reference patches to the query's; return the precisions."""
    points, coordinates, count = centres.shape
    precisions = np.empty((points, count), np.float32)
    cosine, sine, floor = motions[0], motions[1], motions[6]
    for point in range(points):
        squares = precisions[point]
        for i in range(count):
            squares[i] = floor[i] * floor[i]
        if coordinates > 1:
            xs, ys = centres[point, 0], centres[point, 1]
            for i in range(count):
                x, y = xs[i] - motions[2, i], ys[i] - motions[3, i]
                x, y = cosine[i] * x - sine[i] * y, sine[i] * x + cosine[i] * y
                xs[i], ys[i] = x + motions[4, i], y + motions[5, i]
                squares[i] += growth * growth * (x * x + y * y)
        for i in range(count):
            squares[i] = np.float32(1) / squares[i]
    return precisions
