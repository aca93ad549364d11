"""One camera while tracking: its background, its latest image, and the poses that image suggests."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.silhouette.background import Background
from kde_tracker.silhouette.clutter import Sieve
from kde_tracker.silhouette.colours import FEW_SHADOWS, SHADOWS, Evidence
from kde_tracker.silhouette.foreground import grid_shape, mark_people, sample_foreground, uncovered
from kde_tracker.silhouette.layers import Layers
from kde_tracker.silhouette.palette import Palettes
from kde_tracker.silhouette.survey import Survey
from kde_tracker.tracking.first_look import FirstLook
from kde_tracker.voting.hypothesis import Hypothesis

logger = logging.getLogger(__name__)

SIZE_RANGE = (32, 16384)  # pixels along a side
VOTING_POINTS = 240 * 180
SMALLEST_BLOB = 80  # of those points
ON_FOREGROUND = 0.55  # the share of a hypothesis's joints that must lie on or beside foreground
OUTLINE_MARGIN = 0.03  # of an outline's height: how far around it the room is left unknown
FILLED_PER_FRAME = 1000  # pixels
BAKED_IN = 0.4  # the `Verdict.support` below which a person is taken to be part of the background
BLIND_TIME = 2.0  # seconds
KEY = (255, 0, 255)  # the colour that stands for the room where a mask is given


class Guise(NamedTuple):
    """What one search takes people to look like."""

    shadows: float
    rolls: tuple[float, ...]  # radians by which they lean in the image

    def applied(self, evidence: Evidence) -> Evidence:
        return evidence._replace(shadows=min(self.shadows, evidence.shadows))


# Searches that fail take these in turn: also somebody upside down, in grey before a grey room, or lying.
GUISES = (Guise(SHADOWS, (0.0,)), Guise(SHADOWS, (0.0, math.pi)), Guise(FEW_SHADOWS, (0.0,)),
          Guise(SHADOWS, (0.0, math.pi / 2, -math.pi / 2)))


class View:
    def __init__(self, camera: Camera, background: Image | None, index: int, palettes: Palettes,
                 first_look: FirstLook) -> None:
        self.camera = self._calibrated = camera
        self.index, self._palettes, self._first_look = index, palettes, first_look
        self._given = None if background is None else checked_image(background, f"the background of '{camera.name}'")
        if self._given is not None:
            camera.resized(self._given.shape[1::-1])
        self._key: Background | None = None
        self.forget(relearn=False)

    def forget(self, relearn: bool) -> None:
        """Go back to the given background, or with `relearn` take the room from the next image."""
        self._given = None if relearn else self._given
        self.background = None if self._given is None else Background(self._given)
        self.restart()

    def restart(self) -> None:
        """Keep the room, but forget the time and the latest image."""
        self._first_look.restart(self.camera)
        self.survey = Survey(self.camera.size, self.index * 0.382 % 1)
        self.sieve = Sieve()
        self.evidence: Evidence | None = None
        self.time = -math.inf
        self._sighted: list[Hypothesis] = []
        self._filled, self._clear_at = 0, math.inf

    @property
    def outlined(self) -> bool:
        """Whether the network has just found somebody."""
        return bool(self._sighted)

    def check(self, image: Image, mask: Array | None) -> None:
        """Refuse an image or a mask that does not fit this camera."""
        self._calibrated.resized(image.shape[1::-1])
        if mask is not None and (mask.ndim != 2 or not mask.size or mask.dtype not in (np.uint8, bool) or abs(
                mask.shape[1] / mask.shape[0] * image.shape[0] / image.shape[1] - 1) > 0.02):
            raise InputError(f"the mask of '{self.camera.name}' is {mask.dtype} {mask.shape}; give uint8 or bool, "
                             f"{image.shape[:2]} or in that proportion")

    def see(self, image: Image, time: float, mask: Array | None = None, searching: bool = False) -> None:
        """Take a `checked_image`. While `searching`, people who hide an unknown room are outlined by the network."""
        self._adopt_size(image.shape[1::-1])
        self._image, self.time, self._sighted = image, time, []
        if mask is None and (self.background is None or (searching and len(self.background.missing))):
            mask = self._outline_people(image, time)
        if mask is not None:
            image, background = self._keyed(image, mask)
        else:
            assert self.background is not None
            background = self.background
        image = image.view()
        image.flags.writeable = False  # as a message's is: the kernels are then compiled for one type only
        if mask is None:
            background.follow_light(image)
        self._shown = background
        self.evidence = None if background.blind else Evidence(
            self.camera.packed, image, background.room, background.light, background.noise, background.shadows,
            background.surroundings, self._palettes.counts[self.index], self._palettes.scales[self.index])
        if background.blind:
            self._wait_for_the_room(image, time)
        else:
            self._clear_at = time

    def propose(self, people: Sequence[Layers] = (), guise: Guise = GUISES[0], patient: bool = False) -> list[Hypothesis]:
        """Vote on the latest image's foreground, less what these `people` explain."""
        from kde_tracker.voting.body import BodyVoter

        if self.evidence is None:
            return []
        shape = grid_shape(self.camera.size, VOTING_POINTS)
        foreground = self.sieve.sift(*sample_foreground(guise.applied(self.evidence), *shape),
                                     self.time, patient)
        foreground[self.occupied(shape, people, clearance=1.5)] = 0
        solid = cv2.morphologyEx((foreground > 127).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        if cv2.connectedComponentsWithStats(solid)[2][1:, cv2.CC_STAT_AREA].max(initial=0) < SMALLEST_BLOB:
            return self._sighted
        rolls = (0.0,) if self.sieve.colours is not None else guise.rolls
        rolled = [replace(self.camera, rotation=cv2.Rodrigues(np.array([0, 0, roll]))[0] @ self.camera.rotation)
                  for roll in rolls]
        near, scale = cv2.dilate(solid, np.ones((3, 3), np.uint8)), shape[1] / self.camera.size[0]
        voted = [hypothesis for camera in rolled for hypothesis in BodyVoter.default().propose(foreground, camera)]
        return self._sighted + [found for found in voted if _share_on(near, scale * found.pixels) > ON_FOREGROUND]

    def occupied(self, shape: tuple[int, int], people: Sequence[Layers], clearance: float = 4.0) -> Array:
        """The points of a grid over the image that are within `clearance` layer cells of a body."""
        occupied = np.zeros(shape, bool)
        for layers in people:
            mark_people(occupied, layers, *self.camera.size, clearance)
        return occupied

    def keep_up(self, people: dict[int, Layers], occupied: Array | None = None) -> None:
        """Learn the room from the latest image, around the `people` in it (by slot) or the `occupied` survey points."""
        if self.evidence is None:
            return
        background, due = self._shown, self.survey.due(self.time)
        if not due and not (people and len(background.missing)):
            return
        if occupied is None:
            occupied = self.occupied(self.survey.shape, list(people.values()))
        if due:
            self.survey.look(self.evidence, background, occupied, self.time, learn=background is self.background)
        if people and len(background.missing):
            batch = background.missing[self._filled:self._filled + FILLED_PER_FRAME]
            places = np.ascontiguousarray(batch.T[::-1], np.float32)
            background.fill_in(self._image, batch[uncovered(self.evidence, places, occupied, *next(iter(people.items())))])
            self._filled += FILLED_PER_FRAME
            if self._filled >= len(background.missing):
                self._filled = 0
                background.forget_filled()

    def welcome(self, layers: Layers, support: float) -> None:
        """Somebody new is here. If a background taken from the footage has them in it, that part is opened again."""
        if self._given is None and support < BAKED_IN and len(layers.cells) > 1:
            self._open_around(layers)

    def rehearse(self, people: dict[int, Layers]) -> None:
        """Run the code for a room that is partly unknown, and for clutter. The view is of no use afterwards."""
        for layers in people.values():
            self._open_around(layers)
        self.keep_up(people)
        cluttered = self._image.copy()
        cluttered[:len(cluttered) // 4] = KEY
        for step in (0.01, 0.02):
            self.see(cluttered, self.time + step)
            self.propose()

    def _open_around(self, layers: Layers) -> None:
        around = self.occupied(self.survey.shape, [layers]).view(np.uint8)
        if self.background:
            self.background.leave_open(self._image, cv2.resize(around, self.camera.size, interpolation=cv2.INTER_NEAREST) > 0)

    def _adopt_size(self, size: tuple[int, ...]) -> None:
        width, height = size
        if (width, height) != self.camera.size:
            self.camera = self._calibrated.resized((width, height))
            self.restart()
            logger.info("camera '%s' was calibrated at %dx%d; scaling that to its %dx%d images", self.camera.name,
                        *self._calibrated.size, width, height)
        if self.background is not None and self.background.size != (width, height):
            self.background = None if self._given is None else Background(
                cv2.resize(self._given, (width, height), interpolation=cv2.INTER_AREA))

    def _outline_people(self, image: Image, time: float) -> Array | None:
        """Learn the room around whoever the network finds. Returns their mask, if it looked and there is anybody."""
        sightings = self._first_look.find(image, self.camera, time, first=self.background is None)
        if sightings is None:
            return None
        mask, unknown = np.zeros(image.shape[:2], bool), np.zeros(image.shape[:2], bool)
        for sighting in sightings:
            outline = sighting.outline > 0.5
            reach = 2 * round(OUTLINE_MARGIN * max(cv2.boundingRect(outline.view(np.uint8))[2:])) + 1
            unknown |= cv2.dilate((sighting.outline > 0.2).view(np.uint8), np.ones((reach, reach), np.uint8)) > 0
            mask |= outline
            self._sighted += sighting.hypotheses
        if self.background is None:
            self.background = Background(image)
            self.background.leave_open(image, unknown)
        else:
            missing = self.background.missing
            self.background.fill_in(image, missing[~unknown[missing[:, 0], missing[:, 1]]])
            self.background.forget_filled()
        return mask.view(np.uint8) * np.uint8(255) if sightings else None

    def _keyed(self, image: Image, mask: Array) -> tuple[Image, Background]:
        """`image` before a plain screen, so that a mask drives the same fit as a background does."""
        if self._key is None or self._key.size != self.camera.size:
            self._screen = np.full_like(image, KEY)
            self._key = Background(self._screen)
        mask = mask.view(np.uint8)
        if mask.shape != image.shape[:2]:
            mask = cv2.resize(mask, self.camera.size, interpolation=cv2.INTER_LINEAR)
        inside = cv2.threshold(mask, 127 if mask.max() > 127 else 0, 255, cv2.THRESH_BINARY)[1]
        return cv2.copyTo(image, inside, self._screen.copy()), self._key

    def _wait_for_the_room(self, image: Image, time: float) -> None:
        """A view that stays unlike its background has been moved or given the wrong one; it then learns its own."""
        self._clear_at = min(self._clear_at, time)
        if time - self._clear_at > BLIND_TIME and image[::16, ::16].std((0, 1)).max() > 10:
            logger.warning("camera '%s' does not show its background; learning a new one. If the camera was moved, "
                           "calibrate it again", self.camera.name)
            self.forget(relearn=True)


def _share_on(mask: Array, points: Array) -> float:
    """Of the `points` (column, row) that lie within `mask`, the share at which it is set."""
    columns, rows = points[((points >= 0) & (points < mask.shape[::-1])).all(1)].astype(int).T
    return np.count_nonzero(mask[rows, columns]) / max(len(rows), len(points) / 3)


def checked_image(image: Array, what: str) -> Image:
    """`image` as contiguous BGR, from grey, BGR or BGRA."""
    channels = image.shape[2] if getattr(image, "ndim", 0) == 3 else 1
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.ndim not in (2, 3) or channels not in (1, 3, 4):
        found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise InputError(f"{what} is {found}; give a uint8 array, (height, width, 3) in BGR or (height, width) in grey")
    if not SIZE_RANGE[0] <= min(image.shape[:2]) <= max(image.shape[:2]) <= SIZE_RANGE[1]:
        raise InputError(f"{what} is {image.shape[1]}x{image.shape[0]}; each side must have {SIZE_RANGE[0]} to "
                         f"{SIZE_RANGE[1]} pixels")
    if channels != 3:
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)
    return np.ascontiguousarray(image)
