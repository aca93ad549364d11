"""A lone camera and the floor at z = 0. The floor gives a person's distance, or else their known size tests it."""

import math
from collections import deque

import numpy as np

from kde_tracker.appearance.parts import body_parts
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import TYPICAL_HEIGHT
from kde_tracker.tracking.track import TrackHypothesis

FLOOR_ERROR = 0.06  # metres by which a calibration's floor may be off, and one camera none the wiser
ADULT_SPREAD = 0.11  # metres of height
WRONG_FLOOR = 0.1  # the chance of a floor far from z = 0, times the density of the heights that it makes, per metre
SAMPLES, INTERVAL = 8, 0.1  # of the lowest point's height; seconds between them


class FloorCheck:
    """Of one person."""

    def __init__(self) -> None:
        self.fault = ""
        self.doubt: Array = np.zeros(3)  # metres along the line of sight: one deviation of their place
        self._levels: deque[float] = deque(maxlen=SAMPLES)
        self._time = -math.inf

    def watch(self, track: TrackHypothesis) -> None:
        identity, (sight,) = track.identity, track.silhouette.sights
        height, ray = identity.body.height, track.now.belief.pose.position - sight.camera.centre
        if identity.sized or not identity.on_floor:
            self.doubt = ray * ADULT_SPREAD / height * (not identity.sized)
            self._test(track, identity.in_view[sight.view])
            return
        adult = math.exp(-((height - TYPICAL_HEIGHT) / ADULT_SPREAD) ** 2 / 2) / (2.5 * ADULT_SPREAD)
        wrong = WRONG_FLOOR / (WRONG_FLOOR + adult)
        self.doubt = ray * math.hypot(FLOOR_ERROR / sight.camera.centre[2],
                                      wrong**0.5 * math.hypot(TYPICAL_HEIGHT - height, ADULT_SPREAD) / height)
        self.fault = (f"{sight.camera.name} sees somebody {'tall' if height > TYPICAL_HEIGHT else 'short'} enough to "
                      "doubt that the floor is at z = 0, so positions are unsure; --height settles it") * (wrong > 0.5)

    def _test(self, track: TrackHypothesis, in_view: Array) -> None:
        vertices = track.now.posed.vertices
        lowest = vertices[:, 2].argmin()
        if track.now.time - self._time > INTERVAL - 1e-3 and in_view[body_parts().joints[lowest]] > 0.5:
            self._time = track.now.time
            self._levels.append(vertices[lowest, 2])
            if len(self._levels) == SAMPLES and not track.identity.on_floor:
                track.identity.on_floor = bool(abs(np.median(self._levels)) < FLOOR_ERROR)
                self.fault = ("the person does not stand on a floor at z = 0, so their distance comes from their "
                              "height alone; calibrate with the origin on the floor"
                              ) * (not track.identity.on_floor and not track.identity.measured)
