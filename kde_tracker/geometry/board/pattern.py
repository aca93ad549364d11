"""A calibration board. Its frame is at its centre, with x right, y down and z into the printed face."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError, KdeTrackerError

MARKER_SHARE = 0.75  # a marker's side, in squares
SQUARE_RANGE = (0.005, 1.0)  # metres
SQUARES_RANGE = (4, 40)
DICTIONARIES = ("4x4", "5x5", "6x6", "7x7")


def aruco() -> Any:
    if not hasattr(cv2, "aruco"):
        raise KdeTrackerError("this OpenCV has no aruco module; install OpenCV 4.7 or later, or use a checkerboard")
    return cv2.aruco


@dataclass(frozen=True)
class Board:
    columns: int = 7  # of squares, not of corners
    rows: int = 5
    square: float = 0.05  # side, metres
    markers: str | None = "4x4"  # the family of ArUco markers, or None for a plain checkerboard

    def __post_init__(self) -> None:
        if not all(SQUARES_RANGE[0] <= count <= SQUARES_RANGE[1] for count in (self.columns, self.rows)):
            raise InputError(f"the board has {self.columns}x{self.rows} squares; use one with {SQUARES_RANGE[0]} to "
                             f"{SQUARES_RANGE[1]} each way")
        if not SQUARE_RANGE[0] <= self.square < SQUARE_RANGE[1]:
            raise InputError(f"a square's side is given as {self.square:g} m; give it in metres, as 0.055 for 55 mm")
        if self.markers not in (None, *DICTIONARIES):
            raise InputError(f"there are no '{self.markers}' markers; choose one of {', '.join(DICTIONARIES)}")

    def __str__(self) -> str:
        kind = f"ChArUco board with {self.markers} markers" if self.markers else "checkerboard"
        return f"{self.columns}x{self.rows} {kind}"

    @cached_property
    def grid(self) -> Array:
        """The inner corners row by row, (n_corners, 2), in squares from the board's top left."""
        return np.mgrid[1:self.rows, 1:self.columns][::-1].reshape(2, -1).T.astype(float)

    @cached_property
    def corners(self) -> Array:
        """The inner corners, (n_corners, 3), metres, board frame."""
        return np.pad((self.grid - (self.columns / 2, self.rows / 2)) * self.square, ((0, 0), (0, 1)))

    @cached_property
    def orders(self) -> list[Array]:
        """Each numbering of the corners that a detector may return: a checkerboard looks the same upside down."""
        ids = np.arange(len(self.grid)).reshape(self.rows - 1, self.columns - 1)
        turns = (0,) if self.markers else (0, 1, 2, 3) if self.rows == self.columns else (0, 2)
        return [np.rot90(ids, turn).ravel() for turn in turns]

    @cached_property
    def dictionary(self) -> Any:
        """OpenCV's smaller dictionaries are the first markers of its larger ones, so one size reads them all."""
        count = next(size for size in (50, 100, 250, 1000) if size >= self.columns * self.rows // 2)
        return aruco().getPredefinedDictionary(getattr(aruco(), f"DICT_{str(self.markers).upper()}_{count}"))

    def white_squares(self, first_is_white: bool = False) -> Array:
        """Column and row, (n, 2), of each white square, in the order of the markers' ids."""
        return np.argwhere(np.indices((self.rows, self.columns)).sum(axis=0) % 2 != first_is_white)[:, ::-1]

    def picture(self) -> Array:
        """The pattern, uint8, with a whole number of pixels for every cell of every marker."""
        cells = int(self.markers[0]) + 2 if self.markers else 6
        marker, side = 6 * cells, round(6 * cells / MARKER_SHARE)
        picture = np.zeros((self.rows * side, self.columns * side), np.uint8)
        for index, (column, row) in enumerate(self.white_squares()):
            square = picture[row * side:(row + 1) * side, column * side:(column + 1) * side]
            square[:] = 255
            if self.markers:
                draw = getattr(aruco(), "generateImageMarker", None) or aruco().drawMarker  # renamed in OpenCV 4.7
                square[cells:-cells, cells:-cells] = draw(self.dictionary, index, marker)
        return picture
