"""Telling a person from things that differ from the background as a person would: moved furniture, and its gap."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pulls import DIRECTION, VERTEX
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.geometry.camera import project_points
from kde_tracker.silhouette.colours import PLAIN_ROOM, UNEXPLAINED, read_pixels
from kde_tracker.silhouette.layers import sample_cells
from kde_tracker.tracking.fit import Fit

ACROSS = 0.025  # metres to each side of the outline at which contrast is measured
STIRRING, FEWEST_PIXELS = 0.05, 8  # the share of those under a fit that must show the room again, and their number
LOW_PELVIS = 0.33  # body heights above the ankles; standing, it is about a half
ANKLES = [JOINT_NAMES.index(name) for name in ("left_ankle", "right_ankle")]
SAME_PLACE = 0.5  # metres
PATIENCE, LONGEST_WAIT = 3, 2.0  # failures at one place that bring no wait; seconds


def is_gap(fit: Fit) -> bool:
    """Whether the outline is sharper in the backgrounds than in the images: something was there, and has gone."""
    in_images, in_rooms = [], []
    for (_, evidence, _), pulls in zip(fit.sights, fit.pulls, strict=True):
        points, out = fit.vertices[pulls[:, VERTEX].astype(int)], ACROSS * pulls[:, DIRECTION:DIRECTION + 3]
        ends = project_points(evidence.camera, np.concatenate([points - out, points + out]))[:, 1::-1]
        rows, columns = ends.round().clip(0, np.subtract(evidence.room.shape, 1)).astype(int).T
        in_images.append(_contrasts(evidence.image[rows, columns]))
        in_rooms.append(_contrasts(evidence.room[rows, columns].view(np.uint8).reshape(-1, 4)[:, :3]))
    return bool(np.median(np.concatenate(in_images)) < np.median(np.concatenate(in_rooms)))


def is_seated(fit: Fit) -> bool:
    """Whether the pelvis is low above both feet, as in sitting, kneeling and crouching."""
    joints = joint_centres(fit.pose, fit.body.proportions)
    return bool(np.abs(joints[ANKLES, 2] - fit.pose.position[2]).max() < LOW_PELVIS * fit.body.height)


def _contrasts(colours: Array) -> Array:
    inside, outside = np.split(colours.astype(int), 2)
    return np.abs(inside - outside).sum(1)


class Probation:
    """The pixels under a doubtful first fit. A person soon uncovers some of them; a chair does not."""

    def __init__(self, fit: Fit, bar: float) -> None:
        self.place, self.bar = fit.pose.position, bar  # the `Form.likeness` that it must also reach
        self._covered: dict[int, Array] = {}
        for (view, evidence, _), layers in zip(fit.sights, fit.layers, strict=True):
            places = sample_cells(layers, fit.slot, 2, 0)[0]
            self._covered[view] = np.ascontiguousarray(places[:, read_pixels(evidence, places).as_room < UNEXPLAINED])

    def stirs(self, fit: Fit) -> bool:
        uncovered = [read_pixels(evidence, self._covered[view]).as_room > PLAIN_ROOM
                     for view, evidence, _ in fit.sights if view in self._covered]
        stirring = sum(np.count_nonzero(pixels) > max(STIRRING * len(pixels), FEWEST_PIXELS) for pixels in uncovered)
        return bool(stirring >= min(2, len(self._covered)))


class TurnedAway:
    """Places where auditions keep failing are tried ever more rarely."""

    def __init__(self) -> None:
        self._failures: list[tuple[Array, float]] = []  # place and time

    def note(self, place: Array, time: float) -> None:
        self._failures = [failure for failure in self._failures if time - failure[1] < 5 * LONGEST_WAIT]
        self._failures.append((place, time))

    def shuns(self, place: Array, time: float) -> bool:
        times = [when for where, when in self._failures if math.dist(where, place) < SAME_PLACE]
        return len(times) > PATIENCE and time - times[-1] < min(0.1 * 2 ** (len(times) - PATIENCE), LONGEST_WAIT)
