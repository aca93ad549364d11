"""Tracked people drawn over the images."""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from kde_tracker.arrays import Image
from kde_tracker.body.skeleton import JOINT_NAMES, STICKS
from kde_tracker.tracking.person import Person

LEFT, RIGHT, TRUNK, OUTLINE = (0, 160, 255), (255, 190, 60), (245, 245, 245), (20, 20, 20)  # BGR: orange, blue
MOSAIC_PIXELS = 1600 * 900
_COLOURS = [{"left": LEFT, "right": RIGHT}.get(name.split("_")[0], TRUNK) for name in JOINT_NAMES]
_HEAD = JOINT_NAMES.index("head")
_SHIFT = 4  # OpenCV's fractional bits, so that slow motion does not step from pixel to pixel


def draw_people(image: Image, camera_name: str, people: Sequence[Person], scale: float = 1.0) -> Image:
    """Draw stick figures on `image` in place, and return it. `scale` is its size over the tracked image's.

    The left side is orange and the right blue. Joints that were inferred, not seen, have thin lines and no dot.
    """
    width = max(round(max(image.shape[:2]) / 400), 2)
    for person in people:
        pixels = person.image_joints.get(camera_name)
        if pixels is None or not np.isfinite(pixels).all():
            continue
        scaled = np.clip((pixels + 0.5) * scale - 0.5, -30000, 30000)
        points = [(x, y) for x, y in np.rint(scaled * 2**_SHIFT).astype(int).tolist()]
        for start, end in STICKS:
            cv2.line(image, points[start], points[end], _COLOURS[end], width if person.seen[end] else 1, cv2.LINE_AA,
                     _SHIFT)
        for joint in np.flatnonzero(person.seen):
            cv2.circle(image, points[joint], (width + 1) << _SHIFT, OUTLINE, -1, cv2.LINE_AA, _SHIFT)
            cv2.circle(image, points[joint], width << _SHIFT, _COLOURS[joint], -1, cv2.LINE_AA, _SHIFT)
        if len(people) > 1 or person.id:
            _label(image, str(person.id), (int(scaled[_HEAD, 0]) + 6 * width, int(scaled[_HEAD, 1]) - 6 * width))
    return image


def _label(image: Image, text: str, corner: tuple[int, int]) -> None:
    for colour, shift in ((OUTLINE, 1), (TRUNK, 0)):
        cv2.putText(image, text, (corner[0] + shift, corner[1] + shift), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1,
                    cv2.LINE_AA)


class Mosaic:
    """All cameras' overlays side by side in one picture of at most about `pixels`, as near 16:9 as they allow."""

    def __init__(self, sizes: Mapping[str, tuple[int, int]], pixels: int = MOSAIC_PIXELS) -> None:
        width, height = np.max(list(sizes.values()), axis=0).tolist()
        grids = [(columns, -(-len(sizes) // columns)) for columns in range(1, len(sizes) + 1)]
        columns, rows = min(grids, key=lambda grid: max(grid[0] * width / 16, grid[1] * height / 9))
        shrink = min(math.sqrt(pixels / (columns * width * rows * height)), 1)
        width, height = (max(2 * round(side * shrink / 2), 2) for side in (width, height))
        self._picture = np.zeros((rows * height, columns * width, 3), np.uint8)
        self._tiles = {}
        for i, (name, size) in enumerate(sizes.items()):
            scale, top, left = min(width / size[0], height / size[1]), i // columns * height, i % columns * width
            self._tiles[name] = self._picture[top:top + min(math.ceil(size[1] * scale), height),
                                              left:left + min(math.ceil(size[0] * scale), width)]

    def draw(self, images: Mapping[str, Image], people: Sequence[Person]) -> Image:
        """The picture, which the next call overwrites. A camera with no new image keeps its last tile."""
        for name, image in images.items():
            tile = self._tiles[name]
            scale = tile.shape[1] / image.shape[1]
            while image.shape[1] > 2.5 * tile.shape[1]:  # halving is the one fast case of area averaging
                image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            cv2.resize(image, tile.shape[1::-1], dst=tile)
            draw_people(tile, name, people, scale)
            _label(tile, name, (8, 20))
        return self._picture
