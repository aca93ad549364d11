"""A board's corners over time, as one camera saw them."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.calibration.board.detection import find_corners, follow_corners, gives_pose
from kde_tracker.errors import InputError
from kde_tracker.geometry.board.pattern import Board

INTERVAL = 0.2  # seconds between searches for a board that is not being followed
MAX_LEAD = 0.02  # seconds by which corners are extrapolated


@dataclass(frozen=True, eq=False)
class BoardTrack:
    name: str  # the camera's
    size: tuple[int, int]  # of its images
    times: Array  # (n,), seconds, rising
    corners: Array  # (n, n_corners, 2), pixels, NaN where hidden
    followed: Array  # (n,), bool: the board was followed here from the sample before
    picks: Array  # indices of about one sample per search interval

    def velocity(self, index: int) -> Array:
        """Of the corners at one sample, (n_corners, 2), pixels per second; zero where it is unknown."""
        first = index - int(self.followed[index])
        last = index + int(self.followed[index + 1:index + 2].any())
        return np.nan_to_num(self.corners[last] - self.corners[first]) / max(self.times[last] - self.times[first], 1e-9)

    def at(self, time: float, board: Board) -> tuple[Array, Array] | None:
        """Corners and their velocities at `time`, or None if the board was not seen about then."""
        later = int(np.searchsorted(self.times, time))
        if 0 < later < len(self.times) and self.followed[later]:
            # The cubic that has both samples' positions and velocities.
            gap, start = self.times[later] - self.times[later - 1], self.corners[later - 1]
            share, rise = (time - self.times[later - 1]) / gap, self.corners[later] - start
            early, late = gap * self.velocity(later - 1), gap * self.velocity(later)
            bend, twist = 3 * rise - 2 * early - late, early + late - 2 * rise
            corners = start + share * (early + share * (bend + share * twist))
            if gives_pose(board, corners):
                return corners, np.nan_to_num(early + share * (2 * bend + 3 * share * twist)) / gap
        nearest = int(np.abs(self.times - time).argmin())
        lead, velocity = time - self.times[nearest], self.velocity(nearest)
        return (self.corners[nearest] + lead * velocity, velocity) if abs(lead) < MAX_LEAD else None


def follow_board(name: str, frames: Iterable[tuple[float, Image]], board: Board,
                 interval: float = INTERVAL) -> BoardTrack:
    """Follow the board through a stream of times and images, and search for it every `interval` seconds."""
    times, corners, followed, slots = [], [], [], []
    earlier: Array = np.empty(0)
    held: Array | None = None
    carried: Array | None
    size, last_slot, flow = (0, 0), None, np.zeros(2)
    for time, image in frames:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
        if last_slot is not None and grey.shape != earlier.shape:
            raise InputError(f"the images of '{name}' change from {size[0]}x{size[1]} to {grey.shape[1]}x"
                             f"{grey.shape[0]} at {time:.2f} s; calibrate from images of one size")
        size, slot = (grey.shape[1], grey.shape[0]), np.floor((time + 1e-4) / interval)
        carried = None if held is None else follow_corners(board, earlier, held, grey, flow)
        flow = np.zeros(2) if carried is None else np.nanmedian(carried - held, axis=0)
        whole = carried is not None and np.isfinite(carried).all()
        just_lost = held is not None and carried is None
        found = find_corners(board, grey) if just_lost or (not whole and slot != last_slot) else None
        if found is not None and carried is not None:
            found = nearest_order(board, found, carried)
            if np.sum(np.abs(found - carried).max(axis=1) > 1) > 2:
                carried = None
        held, earlier, last_slot = carried if found is None else found, grey, slot
        if held is not None:
            times.append(time)
            corners.append(held)
            followed.append(carried is not None)
            slots.append(slot)
    return BoardTrack(name, size, np.array(times), np.reshape(corners, (len(times), len(board.grid), 2)),
                      np.array(followed, bool), np.unique(slots, return_index=True)[1])


def nearest_order(board: Board, corners: Array, like: Array) -> Array:
    """The rows of `corners`, numbered so that the pixels in their first two columns lie as those in `like` do."""
    like = like - np.nanmean(like, axis=0)
    return max((corners[order] for order in board.orders), key=lambda option: np.nansum(
        (option[:, :2] - np.nanmean(option[:, :2], axis=0)) * like))
