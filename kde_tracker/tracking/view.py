"""One camera while tracking: its background, and its latest image as evidence."""

import logging
import math
from collections.abc import Sequence

import cv2
import numpy as np

from kde_tracker.appearance.background import Background
from kde_tracker.appearance.clutter import Sieve
from kde_tracker.appearance.colours import Evidence
from kde_tracker.appearance.foreground import mark_people, uncovered
from kde_tracker.appearance.layers import Layers
from kde_tracker.appearance.palette import Palettes
from kde_tracker.appearance.survey import Survey
from kde_tracker.arrays import Array, Image
from kde_tracker.geometry.camera import Camera
from kde_tracker.tracking.first_look import FirstLook
from kde_tracker.tracking.inputs import checked_image
from kde_tracker.voting.hypothesis import Hypothesis

logger = logging.getLogger(__name__)

OUTLINE_MARGIN = 0.03  # of an outline's height: how far around it the room is left unknown
FILLED_PER_FRAME = 1000  # pixels
BAKED_IN = 0.4  # the `Verdict.support` below which a person is taken to be part of the background
STAGGER = 0.382  # of the cameras' surveys; the golden ratio spreads any number of them
BLIND_TIME = 2.0  # seconds
KEY = (255, 0, 255)  # the colour that stands for the room where a mask is given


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
        self.survey = Survey(self.camera.size, self.index * STAGGER % 1)
        self.sieve = Sieve()
        self.evidence: Evidence | None = None
        self.time = -math.inf
        self.sighted: list[Hypothesis] = []  # by the network, in the latest image
        self._filled, self._clear_at = 0, math.inf

    def check(self, image: Image) -> None:
        """Refuse an image that does not fit the calibration."""
        self._calibrated.resized(image.shape[1::-1])

    def see(self, image: Image, time: float, mask: Array | None = None, searching: bool = False) -> None:
        """Take a checked image and mask. While `searching`, the network outlines people before an unknown room."""
        self._adopt_size(image.shape[1::-1])
        self._image, self.time, self.sighted = image, time, []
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
            shown = uncovered(self.evidence, places, occupied, *next(iter(people.items())))
            background.fill_in(self._image, batch[shown])
            self._filled += FILLED_PER_FRAME
            if self._filled >= len(background.missing):
                self._filled = 0
                background.forget_filled()

    def welcome(self, layers: Layers, support: float) -> None:
        """Somebody new is here. If a background taken from the footage has them in it, that part is opened again."""
        if self._given is None and support < BAKED_IN and len(layers.cells) > 1:
            self.open_around(layers)

    def open_around(self, layers: Layers) -> None:
        """Forget the room behind a person."""
        around = self.occupied(self.survey.shape, [layers]).view(np.uint8)
        if self.background:
            where = cv2.resize(around, self.camera.size, interpolation=cv2.INTER_NEAREST)
            self.background.leave_open(self._image, where > 0)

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
            self.sighted += sighting.hypotheses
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
        return cv2.copyTo(image, mask, self._screen.copy()), self._key

    def _wait_for_the_room(self, image: Image, time: float) -> None:
        """A view that stays unlike its background has been moved or given the wrong one; it then learns its own."""
        self._clear_at = min(self._clear_at, time)
        if time - self._clear_at > BLIND_TIME and image[::16, ::16].std((0, 1)).max() > 10:
            logger.warning("camera '%s' does not show its background; learning a new one. If the camera was moved, "
                           "calibrate it again", self.camera.name)
            self.forget(relearn=True)
