"""The rig watches itself.

A camera has been turned if its whole background has shifted, or if it keeps seeing people beside where the other
cameras put them.
"""

import logging
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.arrays import Array
from kde_tracker.body.pulls import DIRECTION, DISTANCE, VERTEX, WEIGHT
from kde_tracker.fitting.optimiser import Posed
from kde_tracker.fitting.terms.votes import CHEST, Vote
from kde_tracker.tracking.track import TrackHypothesis

logger = logging.getLogger(__name__)

LOOKS = 3  # through one camera, that must agree on an offset
OFFSET = 0.055  # metres at the person; real rigs and clothes stay below it
CLEAR, CLEAR_JOINTS = 0.05, 8  # metres of deviation; a look with fewer such joints says nothing of its camera
OUTVOTING = 3  # cameras, with which it is plain which one is at fault
REFINING_TIME = 0.3  # seconds in which the outline takes up what is left of a corrected camera's error
BLIND_TIME, BUMP_INTERVAL = 0.3, 0.4  # seconds


class RigHealth:
    def __init__(self, cameras: Sequence[CameraState]) -> None:
        self._cameras = cameras
        self.faults: dict[str, str] = {}  # messages by camera name, for as long as each is true
        self.doubt = 0.0  # metres by which the cameras disagree, where none can be blamed
        self._offsets: list[deque[Array]] = [deque(maxlen=LOOKS) for _ in cameras]  # rotation vectors
        self._corrected: set[int] = set()
        self._checked = [-math.inf] * len(cameras)  # when each was last tested for a bump
        self._sighted = [math.inf] * len(cameras)  # when each last showed its background

    def hear(self, view: int, vote: Vote, posed: Posed) -> None:
        """Compare a look with the pose that all the cameras gave."""
        clear = vote.deviations[:, 0] < CLEAR
        if len(self._cameras) < 2 or np.count_nonzero(clear) < CLEAR_JOINTS:
            return
        ray = posed.joints[CHEST] - vote.origin
        offset = np.median((vote.beside(posed.joints, posed.body.height) - posed.joints)[clear], axis=0)
        self._offsets[view].append(np.cross(ray, offset) / (ray @ ray))
        sizes = np.linalg.norm(ray) * np.array([_steady(offsets) for offsets in self._offsets])
        if len(self._cameras) < OUTVOTING:
            self._note_disagreement(float(sizes.sum()))
        elif sizes[view] > OFFSET and sizes[view] >= sizes.max():
            self._cameras[view].turn(np.median(self._offsets[view], axis=0))
            self._corrected.add(view)
            for offsets in self._offsets:
                offsets.clear()

    def watch(self, track: TrackHypothesis | None) -> None:
        """Once a frame: note the cameras that are blind, and refine the corrected ones by a confirmed `track`."""
        if len(self._cameras) < 2:
            return
        if track and not track.hidden and len(track.silhouette.sights) >= OUTVOTING:
            for sight, pulls in zip(track.silhouette.sights, track.silhouette.pulls, strict=True):
                if sight.view in self._corrected:
                    state = self._cameras[sight.view]
                    state.turn(min(track.seconds / REFINING_TIME, 1) * _best_turn(pulls, track.now.posed,
                                                                                  state.camera.centre))
        for state in self._cameras:
            due = state.unlearned and not 0 <= state.time - self._checked[state.index] < BUMP_INTERVAL
            if due and state.change.still:
                self._checked[state.index] = state.time
                if state.follow_bump():
                    self._corrected.add(state.index)
            blind = state.time > -math.inf and state.blind
            self._sighted[state.index] = min(self._sighted[state.index], state.time) if blind else math.inf
            if state.time - self._sighted[state.index] > BLIND_TIME:
                self._report(state.camera.name, "does not show its background, and is left out; uncover it")
            elif state.index in self._corrected:
                self._report(state.camera.name, "has turned since it was calibrated, and has been corrected; keep that "
                             "with --save-calibration, or calibrate again")
            else:
                self.faults.pop(state.camera.name, None)

    def _note_disagreement(self, metres: float) -> None:
        names = " and ".join(state.camera.name for state in self._cameras)
        self.doubt = metres * (metres > OFFSET)
        if self.doubt:
            self._report(names, "disagree on where the person is, so positions are unsure; calibrate again")
        else:
            self.faults.pop(names, None)

    def _report(self, name: str, fault: str) -> None:
        if self.faults.get(name) != f"{name} {fault}":
            self.faults[name] = f"{name} {fault}"
            logger.warning("%s", self.faults[name])


def _steady(offsets: deque[Array]) -> float:
    """The angle that all of a camera's last offsets share; 0 if they scatter."""
    if len(offsets) < LOOKS:
        return 0.0
    mean = np.mean(offsets, axis=0)
    return max(float(np.min(np.array(offsets) @ mean) / (np.linalg.norm(mean) + 1e-12)), 0.0)


def _best_turn(pulls: Array, posed: Posed, centre: Array) -> Array:
    """The rotation vector about a camera's `centre` that best follows the `pulls` of its view."""
    levers = np.cross(posed.vertices[pulls[:, VERTEX].astype(int)] - centre, pulls[:, DIRECTION:DIRECTION + 3])
    weighted = levers.T * pulls[:, WEIGHT]
    return np.linalg.solve(weighted @ levers + 1e4 * np.eye(3), weighted @ pulls[:, DISTANCE])
