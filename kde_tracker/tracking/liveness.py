"""Telling a person from things that differ from the background as a person would: moved furniture, and its gap."""

import math

import numpy as np

from kde_tracker.appearance.colours import PLAIN_ROOM, UNEXPLAINED, read_pixels
from kde_tracker.appearance.layers import sample_cells
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pulls import DIRECTION, VERTEX
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.body.surface import REGIONS
from kde_tracker.geometry.camera import project_points
from kde_tracker.tracking.facing import FACE, HAIR, colours_under, tones_of
from kde_tracker.tracking.fit import Fit
from kde_tracker.tracking.track import Track
from kde_tracker.tracking.verdict import PLAIN, oddity, stray_areas

ACROSS = 0.025  # metres to each side of the outline at which contrast is measured
STIRRING, FEWEST_PIXELS = 0.05, 8  # the share of those under a fit that must show the room again, and their number
LOW_PELVIS = 0.33  # body heights above the ankles; standing, it is about a half
ANKLES = [JOINT_NAMES.index(name) for name in ("left_ankle", "right_ankle")]
TRUNK = np.isin(REGIONS, ("chest", "back", "belly"))
PROBATION_TIME, LONE_WAIT = 0.5, 0.09  # seconds: at most, and at least for a likely fit in one view
WALKED = 0.2  # metres
LIKELY_IN_CLUTTER, LIKELY_IN_STRIDE, LIKELY, CERTAIN = 0.42, 0.465, 0.5, 0.535  # scores
ODD = 36.0  # the `oddity` that a likely fit must stay below
USUAL_STRAY, FAINT_HEAD = 0.03, 0.15  # square metres of foreground left over beside a person; a `head_contrast`
STRAY_PRICE, MOST_FOR_STRAY, SIGN_PRICE, HEADLESS_PRICE = 1.5, 0.15, 0.07, 0.12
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


def head_contrast(fit: Fit) -> float:
    """How far the face or the hair is in tone from the trunk, in the median view that shows both."""
    contrasts = []
    for sight in range(len(fit.sights)):
        regions, colours = colours_under(fit, sight)
        trunk, *head = (tones_of(colours[:, part]) for part in (TRUNK[regions], regions == FACE, regions == HAIR))
        gaps = [math.dist(np.median(part, 1), np.median(trunk, 1)) for part in head
                if min(part.shape[1], trunk.shape[1]) >= FEWEST_PIXELS]
        contrasts += [max(gaps)] if gaps else []
    return float(np.median(contrasts)) if contrasts else 0.0


def _contrasts(colours: Array) -> Array:
    inside, outside = np.split(colours.astype(int), 2)
    return np.abs(inside - outside).sum(1)


class Probation:
    """A newcomer is not published until the fit is plainly a person, or is likely one and has moved.

    `cluttered` says that most views are full of other foreground, which lowers the score of a person too.
    `floored` says that a lone camera expects people on the floor.
    """

    def __init__(self, track: Track, cluttered: bool, floored: bool) -> None:
        fit = track.fit
        self._place, self._cluttered, self._floored = fit.pose.position, cluttered, floored
        self._doubts = [self._doubt(track)]  # one per frame, so that no lucky frame decides
        self._covered: dict[int, Array] = {}
        for (view, evidence, _), layers in zip(fit.sights, fit.layers, strict=True):
            places = sample_cells(layers, fit.slot, 2, 0)[0]
            self._covered[view] = np.ascontiguousarray(places[:, read_pixels(evidence, places).as_room < UNEXPLAINED])

    def passed_by(self, track: Track) -> bool:
        """Call this once in each frame."""
        self._doubts.append(self._doubt(track))
        age, alone = track.time - track.born, len(track.fit.sights) == 1
        if track.form.crossed and age < PROBATION_TIME / 2:
            return False  # the legs are first tried the other way
        walked = track.distance_to(self._place) > WALKED
        if not (track.verdict.widely_seen or walked):
            return False  # an onlooker at the edge of the rig
        striding = walked and not alone and not is_seated(track.fit)
        bar = LIKELY_IN_CLUTTER if self._cluttered else LIKELY_IN_STRIDE if striding else LIKELY
        likely = self._score(track) > bar and oddity(track.fit) < ODD
        return self.is_plain(track) or (likely and age > LONE_WAIT * alone and self._stirs(track.fit))

    def is_plain(self, track: Track) -> bool:
        """Whether the fit is too good to be anything but a person, even if it never moves."""
        return track.verdict.outline > PLAIN and self._score(track) > CERTAIN

    def _score(self, track: Track) -> float:
        return track.form.likeness - sum(self._doubts) / len(self._doubts)

    def _doubt(self, track: Track) -> float:
        """The price, in `Form.likeness`, of the signs that a body has been fitted into a piece of furniture."""
        fit = track.fit
        left_over = 0.0 if self._cluttered else float(np.median(stray_areas(fit))) - USUAL_STRAY
        signs = [is_seated(fit), fit.pose.rotation[2, 2] < 0.5, self._floored and not track.floor_weight]
        return (min(STRAY_PRICE * max(left_over, 0.0), MOST_FOR_STRAY) + SIGN_PRICE * sum(signs)
                + HEADLESS_PRICE * (head_contrast(fit) < FAINT_HEAD))

    def _stirs(self, fit: Fit) -> bool:
        """Whether some of the pixels under the first fit show the room again."""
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
