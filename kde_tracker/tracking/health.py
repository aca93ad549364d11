"""The rig watches itself: how well each camera agrees with the others, with its background and with its own depth.

A camera has been turned if its whole background has shifted, if its looks keep seeing people beside where the other
cameras put them, or if its outlines do. Three cameras can tell which one it is; two can only widen the deviations.
"""

import logging
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.appearance.inputs import UNITS
from kde_tracker.arrays import Array
from kde_tracker.fitting.optimiser import Posed
from kde_tracker.fitting.terms.votes import CHEST, Vote
from kde_tracker.io.pictures import ALIGNING
from kde_tracker.tracking import alignment
from kde_tracker.tracking.alignment import LAG, TURN, Misalignment
from kde_tracker.tracking.looks import ON_SURFACE, SCALE_RANGE, Detection
from kde_tracker.tracking.track import TrackHypothesis

logger = logging.getLogger(__name__)

LOOKS = 3  # through one camera, that must agree on a fault
OFFSET = 0.055  # metres at the person; real rigs and clothes stay below it
CLEAR, CLEAR_JOINTS = 0.05, 8  # metres of deviation; a look with fewer such joints says nothing of its camera
OUTVOTING = 3  # cameras, with which it is plain which one is at fault
ALIGNING_INTERVAL, SETTLING_TIME = 0.1, 0.4  # seconds: between looks at the outlines, and of a track before the first
MISALIGNED = 4.0  # the `Misalignment.gain` from which a camera is at fault, unless its step is slight
LEAST_TURN, LEAST_LAG = math.radians(0.25), 0.008  # radians and seconds, of a step that is not slight
TOLD_TURN, TOLD_LAG = math.radians(1.2), 0.015  # radians and seconds of correction; less is not told
PAIR_DOUBT = 0.15  # metres by which two cameras misplace people, about, once their outlines disagree
BLIND_TIME, BUMP_INTERVAL = 0.3, 0.4  # seconds
RECALIBRATE = "check which recording is which camera, and calibrate again"


class RigHealth:
    def __init__(self, cameras: Sequence[CameraState]) -> None:
        self._cameras = cameras
        self.faults: list[str] = []  # for as long as each is true
        self.history: list[str] = []  # every fault that there has been
        self.doubt = 0.0  # metres by which the cameras disagree, where none can be blamed
        self.irreconcilable = ""  # the fault, if several cameras see somebody and no two agree on where
        self._offsets: list[deque[Array]] = [deque(maxlen=LOOKS) for _ in cameras]  # rotation vectors
        self._misalignments = [Misalignment() for _ in cameras]
        self._corrected: set[int] = set()
        self._rotations = [state.camera.rotation for state in cameras]  # as calibrated
        self._voted_doubt, self._aligned = 0.0, -math.inf
        self._checked = [-math.inf] * len(cameras)  # when each was last tested for a bump
        self._sighted = [math.inf] * len(cameras)  # when each last showed its background
        # Looks in a row: searches that found only somebody unexplained, close ones that missed, and ones whose depth
        # spoke against what is believed of it.
        self._strays, self._misses, self._dissents = ([0] * len(cameras) for _ in range(3))
        self._depth_judged = [False] * len(cameras)

    def hear(self, view: int, vote: Vote, posed: Posed) -> None:
        """Compare a look at a confirmed person with the pose that all the cameras gave."""
        self._strays[view] = self._misses[view] = 0
        clear = vote.deviations[:, 0] < CLEAR
        if len(self._cameras) < 2 or np.count_nonzero(clear) < CLEAR_JOINTS:
            return
        ray = posed.joints[CHEST] - vote.origin
        offset = np.median((vote.beside(posed.joints, posed.body.height) - posed.joints)[clear], axis=0)
        self._offsets[view].append(np.cross(ray, offset) / (ray @ ray))
        sizes = np.linalg.norm(ray) * np.array([_steady(offsets) for offsets in self._offsets])
        if len(self._cameras) < OUTVOTING:
            self._voted_doubt = float(sizes.sum() * (sizes.sum() > OFFSET))
        elif sizes[view] > OFFSET and sizes[view] >= sizes.max():
            self._cameras[view].turn(np.median(self._offsets[view], axis=0))
            self._note_turn(view)

    def note_search(self, view: int, stray: bool) -> None:
        """A search found people of whom the other cameras know nothing, or else it did not."""
        self._strays[view] = (self._strays[view] + 1) * stray

    def note_miss(self, view: int) -> None:
        self._misses[view] += 1

    def note_depth(self, detection: Detection) -> None:
        """The first look at somebody decides whether a camera's depth is used. Later, it takes several."""
        view, state = detection.view, self._cameras[detection.view]
        if math.isnan(detection.on_surface):
            return
        fault = (f"has depth that does not lie on the people in its images, which is left out; {ALIGNING}"
                 if detection.on_surface < ON_SURFACE else "" if SCALE_RANGE[0] < detection.scale < SCALE_RANGE[1] else
                 f"has depth in another unit, which is left out; {UNITS}")
        self._dissents[view] = (self._dissents[view] + 1) * (bool(fault) != bool(state.depth_fault))
        if self._dissents[view] >= LOOKS or not self._depth_judged[view]:
            state.depth_fault, self._dissents[view], self._depth_judged[view] = fault, 0, True

    def watch(self, track: TrackHypothesis | None, floor_fault: str) -> None:
        """Once a frame, with the first confirmed `track` and what is wrong with the floor under it."""
        if len(self._cameras) > 1:
            if track and not track.hidden and len(track.silhouette.sights) > 1:
                self._align(track)
            self._follow_bumps()
        strays = [state.camera.name for state in self._cameras if self._strays[state.index] > LOOKS]
        self.irreconcilable = (f"{' and '.join(strays)} each see somebody, but not in one place; {RECALIBRATE}"
                               if len(strays) > 1 and not track else "")
        faults = [f"{state.camera.name} {fault}" for state in self._cameras for fault in self._faults_of(state)]
        if self.doubt:
            faults.append(f"{' and '.join(state.camera.name for state in self._cameras)} disagree on where the person "
                          "is, so positions are unsure; calibrate again")
        before, self.faults = self.faults, [*faults, *filter(None, [self.irreconcilable, floor_fault])]
        for fault in self.faults:
            if fault not in before:
                logger.warning("%s", fault)
                self.history += [fault] * (fault not in self.history)

    @property
    def misplaced(self) -> bool:
        """Whether any fault is one of the cameras' poses."""
        return bool(self.doubt or self.irreconcilable) or any(
            self._is_turned(state) or self._is_astray(state) for state in self._cameras)

    def _align(self, track: TrackHypothesis) -> None:
        time = track.now.time
        if 0 <= time - self._aligned < ALIGNING_INTERVAL - 1e-3 or time - track.states[0].time < SETTLING_TIME:
            return
        self._aligned = time
        for view, hessian, gradient in alignment.equations(track):
            self._misalignments[view].add(hessian, gradient, ALIGNING_INTERVAL)
        gains = [misalignment.gain for misalignment in self._misalignments]
        worst, pair = int(np.argmax(gains)), len(self._cameras) < OUTVOTING
        slight = not self._misalignments[worst].exceeds(math.inf if pair else LEAST_TURN, LEAST_LAG)
        if gains[worst] > MISALIGNED and not slight:
            self._corrected.add(1 if pair else worst)
            track.identity.remeasure()
        for view in self._corrected:
            state, step = self._cameras[view], self._misalignments[view].step
            step[TURN] *= len(track.silhouette.sights) >= OUTVOTING and not state.moving
            state.turn(step[TURN])
            # A pose is carried to a view's time by its velocity. Over more than a frame, that would oscillate.
            step[LAG] = min(max(state.lag + step[LAG], -track.seconds), track.seconds) - state.lag
            state.lag += step[LAG]
            self._misalignments[view].take(step)
            if view == worst and gains[view] > MISALIGNED:  # the others were dragged by it
                self._misalignments = [one if index == view or pair else Misalignment()
                                       for index, one in enumerate(self._misalignments)]
        if pair:  # half the evidence keeps a doubt that has been raised
            turned = gains[1] * (1 + bool(self.doubt)) > 2 * MISALIGNED and self._misalignments[1].exceeds(
                LEAST_TURN, math.inf)
            self.doubt = max(self._voted_doubt, PAIR_DOUBT * turned)

    def _follow_bumps(self) -> None:
        for state in self._cameras:
            due = state.unlearned and not 0 <= state.time - self._checked[state.index] < BUMP_INTERVAL
            if due and state.change.still and not state.moving:
                self._checked[state.index] = state.time
                if state.follow_bump():
                    self._note_turn(state.index)
            blind = state.time > -math.inf and state.blind and not state.moving
            self._sighted[state.index] = min(self._sighted[state.index], state.time) if blind else math.inf

    def _note_turn(self, view: int) -> None:
        self._corrected.add(view)
        self._misalignments = [Misalignment() for _ in self._cameras]
        for offsets in self._offsets:
            offsets.clear()

    def _is_turned(self, state: CameraState) -> bool:
        return state.index in self._corrected and not state.moving and bool(
            np.linalg.norm(state.camera.rotation - self._rotations[state.index]) > 2**0.5 * TOLD_TURN)

    def _is_astray(self, state: CameraState) -> bool:
        return len(self._cameras) > 1 and self._misses[state.index] >= LOOKS and self._strays[state.index] > 0

    def _faults_of(self, state: CameraState) -> list[str]:
        return [fault for fault, true in (
            ("does not show its background, and is left out; uncover it",
             state.time - self._sighted[state.index] > BLIND_TIME),
            ("has turned since it was calibrated, and has been corrected; keep that with --save-calibration, or "
             "calibrate again", self._is_turned(state)),
            (f"shows events {'early' if state.lag > 0 else 'late'}, which is corrected by up to a frame; "
             "'kde-tracker check' measures its whole offset", abs(state.lag) > TOLD_LAG),
            (f"sees the person elsewhere than the other cameras do, and is left out; {RECALIBRATE}",
             self._is_astray(state)),
            (state.depth_fault, state.depth_fault)) if true]


def _steady(offsets: deque[Array]) -> float:
    """The angle that all of a camera's last offsets share; 0 if they scatter."""
    if len(offsets) < LOOKS:
        return 0.0
    mean = np.mean(offsets, axis=0)
    return max(float(np.min(np.array(offsets) @ mean) / (np.linalg.norm(mean) + 1e-12)), 0.0)
