"""One camera while tracking: its background, the colours around people, and its latest image as evidence."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from kde_tracker.appearance.background import Background
from kde_tracker.appearance.change import ChangeDetector
from kde_tracker.appearance.colours import NO_DEPTH, PLAIN_ROOM, Evidence, read_pixels
from kde_tracker.appearance.foreground import mark_people, uncovered
from kde_tracker.appearance.inputs import checked_image
from kde_tracker.appearance.layers import Layers, sample_cells
from kde_tracker.appearance.palette import Palettes
from kde_tracker.appearance.surroundings import NO_COLOURS, Surroundings
from kde_tracker.appearance.survey import Survey
from kde_tracker.arrays import Array, Image
from kde_tracker.geometry.box import Box
from kde_tracker.geometry.camera import Camera

logger = logging.getLogger(__name__)

CLEARANCE, OPENING = 4.0, 7.0  # layer cells around a body: that teach no background, and whose background is forgotten
FILLED_PER_FRAME = 1000  # pixels
BAKED_IN = 0.5  # the share of a person that matches the background, from which they are taken to be in it
STAGGER = 0.382  # of the cameras' surveys; the golden ratio spreads any number of them
SURROUNDINGS_INTERVAL = 0.06  # seconds
STALE = 0.6  # the `Surroundings.trust` below which a learned background is replaced
STALE_TIME, BLIND_TIME = 0.5, 2.0  # seconds of still images after which a learned, and a given, background is replaced
KEY = (255, 0, 255)  # the colour that stands for the room where a mask is given


class CameraState:
    """`index` is the camera's place in the `palettes`. Without a `background`, the first image stands for the room."""

    def __init__(self, camera: Camera, background: Image | None, index: int, palettes: Palettes) -> None:
        self.camera = self._calibrated = camera
        self.index, self._palettes = index, palettes
        self._picture = None if background is None else checked_image(background, f"the background of '{camera.name}'")
        if self._picture is not None:
            camera.resized(self._picture.shape[1::-1])
        self._key: Background | None = None
        self.lag = 0.0  # seconds after their stamps at which its images have been found to be taken
        self.depth_fault = ""  # why its depth is left out
        self.moving = False  # whether its pose has been given with an image
        self.workspace: Box | None = None  # foreground whose line of sight misses it is of no interest
        self.forget(relearn=False)

    def forget(self, relearn: bool) -> None:
        """Go back to the given background, or with `relearn` take the room from the next image."""
        self._picture = None if relearn else self._picture
        self.background = self._given = None if self._picture is None else Background(self._picture)
        self.restart()

    def restart(self) -> None:
        """Keep the room, but forget the time and the latest image."""
        self.survey = Survey(self.camera.size, self.index * STAGGER % 1)
        self.change, self._surroundings = ChangeDetector(), Surroundings()
        self.time = self._surroundings_time = -math.inf
        self._filled, self._matched_at = 0, math.inf
        self.unlearned = False  # whether an image has been seen since the last `learn`

    @property
    def blind(self) -> bool:
        """Whether the latest image has nothing to do with the background: covered, blank or turned away."""
        return self._shown.blind

    def turn(self, rotation: Array) -> None:
        """Correct the camera so that it sees the world turned about its centre by this rotation vector."""
        turned = self.camera.rotation @ cv2.Rodrigues(rotation)[0]
        self.place(turned, -turned @ self.camera.centre)

    def place(self, rotation: Array, translation: Array) -> None:
        """Set the camera's pose, from the world to its optical frame."""
        self.camera, self._calibrated = (replace(camera, rotation=rotation, translation=translation, placed=True)
                                         for camera in (self.camera, self._calibrated))

    def recalibrate(self, camera: Camera) -> None:
        self.camera = self._calibrated = camera

    def follow_bump(self) -> bool:
        """If the given background has shifted as a whole in the latest image, turn the camera to match, and say so."""
        shift = self._given.shift_in(self.image) if self._given and self._shown is self._given else None
        if shift is None or not self._given:
            return False
        self._given.shift(shift)
        before, after = self.camera.rays(self.camera.matrix[:2, 2]
                                         + np.array([0 * shift, shift])) @ self.camera.rotation
        self.turn(np.cross(before, after))
        return True

    def check(self, image: Image) -> None:
        """Refuse an image that does not fit the calibration."""
        self._calibrated.resized(image.shape[1::-1])

    def see(self, image: Image, time: float, mask: Array | None = None, depth: Array = NO_DEPTH) -> Evidence:
        """Take a checked image, mask and depth."""
        self._adopt_size((image.shape[1], image.shape[0]))
        self.image, self.time, self.unlearned = image, time, True
        self.change.see(image, time)
        if mask is None:
            self._shown = self.background = self.background or Background(image)
            self._shown.follow_light(image)
        else:
            image, self._shown = self._keyed(image, mask)
        image, shown = image.view(), self._shown
        image.flags.writeable = False  # as a message's is: the kernels are then compiled for one type only
        trust = 1.0 if mask is not None else 0.0 if shown.blind else self._surroundings.trust
        self.evidence = Evidence(self.camera.packed, image, shown.room, shown.light, shown.noise, shown.shadows,
                                 self._surroundings.likelihoods if mask is None else NO_COLOURS, trust,
                                 self._palettes.counts[self.index], self._palettes.scales[self.index], depth)
        return self.evidence

    def occupied(self, shape: tuple[int, int], people: Sequence[Layers], clearance: float = CLEARANCE) -> Array:
        """The points of a grid over the image that are within `clearance` layer cells of a body."""
        occupied = np.zeros(shape, bool)
        for layers in people:
            mark_people(occupied, layers, *self.camera.size, clearance)
        return occupied

    def welcome(self, evidence: Evidence, layers: Layers, slot: int) -> None:
        """Learn what is around a newcomer. If a learned background has them in it, that part is forgotten."""
        if self._shown is not self.background or evidence.room.shape != self._shown.room.shape:
            return
        under = read_pixels(evidence._replace(surroundings=NO_COLOURS), sample_cells(layers, slot, 3, 0)[0]).as_room
        if self._shown is not self._given and np.count_nonzero(under > PLAIN_ROOM) > BAKED_IN * len(under):
            self._shown.leave_open(self.occupied(self.survey.shape, [layers], OPENING))
        for _ in range(4):
            self._surroundings.learn(evidence, layers, self.time)

    def learn(self, people: Mapping[int, Layers], occupied: Array | None = None) -> None:
        """Learn the room from the latest image, around the `people` in it (by slot) or the `occupied` survey points."""
        background, due, self.unlearned = self._shown, self.survey.due(self.time), False
        own = background is self.background
        if own and people and self.time - self._surroundings_time > SURROUNDINGS_INTERVAL:
            self._surroundings_time = self.time
            for layers in people.values():
                self._surroundings.learn(self.evidence, layers, self.time)
        filling = bool(people and len(background.missing) and self.change.still)
        if not (due or filling):
            return
        if occupied is None:
            occupied = self.occupied(self.survey.shape, list(people.values()))
        if due:
            self.survey.look(self.evidence._replace(trust=1.0), background, occupied, self.time, own and not self.blind,
                             self._watched())
        if filling:
            self._fill_in(occupied, *next(iter(people.items())))
        if due and own:
            self._renew(list(people.values()))

    def _watched(self) -> Array | bool:
        """Which of the survey's points look into the workspace."""
        if self.workspace is None:
            return True
        cells = np.indices(self.survey.shape)[::-1].reshape(2, -1).T + 0.5
        rays = self.camera.rays(cells * self.camera.size / self.survey.shape[::-1]) @ self.camera.rotation
        return self.workspace.crossed_by(self.camera.centre, rays).reshape(self.survey.shape)

    def _fill_in(self, occupied: Array, slot: int, layers: Layers) -> None:
        background = self._shown
        batch = background.missing[self._filled:self._filled + FILLED_PER_FRAME]
        shown = uncovered(self.evidence, np.ascontiguousarray(batch.T[::-1], np.float32), occupied, slot, layers)
        background.fill_in(self.image, batch[shown])
        self._filled += FILLED_PER_FRAME
        if self._filled >= len(background.missing):
            self._filled = 0
            background.forget_filled()

    def _renew(self, people: Sequence[Layers]) -> None:
        """A camera that has come to rest before another view learns that. A given background returns once it fits."""
        if self._given and self.background is not self._given:
            self._given.follow_light(self.image)
            if not self._given.blind:
                self.background = self._given
                return
        given = self.background is self._given
        stale = self.blind or (not given and bool(people) and self._surroundings.trust < STALE)
        self._matched_at = min(self._matched_at, self.time) if stale and self.change.still else math.inf
        if self.time - self._matched_at > (BLIND_TIME if given else STALE_TIME) and not self.change.blank:
            if given:
                logger.warning("camera '%s' does not show its background; learning a new one. If the camera was moved, "
                               "calibrate it again", self.camera.name)
            self.background, self._matched_at = Background(self.image), math.inf
            self.background.leave_open(self.occupied(self.survey.shape, people, OPENING))

    def _adopt_size(self, size: tuple[int, int]) -> None:
        if size != self.camera.size:
            self.camera = self._calibrated.resized(size)
            self.restart()
            logger.info("camera '%s' was calibrated at %dx%d; scaling that to its %dx%d images", self.camera.name,
                        *self._calibrated.size, *size)
        if self.background is not None and self.background.size != size:
            self.background = self._given = None if self._picture is None else Background(
                cv2.resize(self._picture, size, interpolation=cv2.INTER_AREA))

    def _keyed(self, image: Image, mask: Array) -> tuple[Image, Background]:
        """`image` before a plain screen, so that a mask drives the same fit as a background does."""
        if self._key is None or self._key.size != self.camera.size:
            self._screen = np.full_like(image, KEY)
            self._key = Background(self._screen)
        return cv2.copyTo(image, mask, self._screen.copy()), self._key
