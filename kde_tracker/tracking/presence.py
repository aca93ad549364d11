"""Whether anybody is there. Only "empty" says that nobody is, so every doubt gives something else."""

import math
from collections.abc import Sequence
from typing import Literal

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.tracking.frames import Frame
from kde_tracker.tracking.looks import Detection
from kde_tracker.tracking.target import Target

Presence = Literal["empty", "tracking", "something unexplained", "cannot see"]

CLEARING_TIME = 0.5  # seconds after the last sign of anybody, before a search that finds nobody counts
SILENCE = 0.5  # seconds without an image, after which a camera cannot see
FRESH, FRESH_MOVING = 3.0, 0.3  # seconds for which such a search holds: before a camera at rest, and one that moves


class PresenceMonitor:
    def __init__(self, cameras: Sequence[CameraState]) -> None:
        self._cameras = cameras
        self._sign = -math.inf  # when somebody was last tracked or detected
        self._cleared = [-math.inf] * len(cameras)  # when a search of each view last found nobody

    def note_search(self, view: int, time: float, detections: Sequence[Detection]) -> None:
        """One camera is unsure of distance, so somebody counts if any of their lines of sight enters the workspace."""
        workspace = self._cameras[view].workspace
        if any(workspace is None or workspace.crossed_by(vote.origin, vote.points - vote.origin).any()
               for vote in (detection.rivals[0] for detection in detections)):
            self._sign = max(self._sign, time)
        else:
            self._cleared[view] = time

    def judge(self, frame: Frame, targets: Sequence[Target]) -> Presence:
        if targets:
            self._sign = frame.time
        if any(target.confirmed and not target.leader.hidden for target in targets):
            return "tracking"
        if any(frame.time - state.time > SILENCE or state.change.blank or (state.blind and not state.moving)
               for state in self._cameras):
            return "cannot see"
        clear = all(cleared - self._sign > CLEARING_TIME and (
            frame.time - cleared < FRESH_MOVING if state.moving or not state.change.still else
            frame.time - cleared < FRESH * len(self._cameras) and not state.survey.busy)
            for state, cleared in zip(self._cameras, self._cleared, strict=True))
        return "empty" if clear else "something unexplained"
