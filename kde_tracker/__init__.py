"""Live markerless motion capture from ordinary cameras, on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kde_tracker.body.skeleton import JOINT_NAMES, STATE_NAMES
    from kde_tracker.body.surface import Body
    from kde_tracker.errors import KdeTrackerError
    from kde_tracker.geometry.camera import Camera
    from kde_tracker.io.backgrounds import read_backgrounds
    from kde_tracker.io.calibration import read_calibration
    from kde_tracker.io.footage import Footage
    from kde_tracker.motion.prior import MotionPrior
    from kde_tracker.recording import track_recording
    from kde_tracker.settings import TrackerSettings
    from kde_tracker.tracking.person import Person
    from kde_tracker.tracking.tracker import Tracker

# Each name is imported on first use, so that a command loads only what it runs.
_HOMES = {"JOINT_NAMES": "body.skeleton", "STATE_NAMES": "body.skeleton", "Body": "body.surface",
          "KdeTrackerError": "errors", "Camera": "geometry.camera", "read_backgrounds": "io.backgrounds",
          "read_calibration": "io.calibration", "Footage": "io.footage", "MotionPrior": "motion.prior",
          "track_recording": "recording", "TrackerSettings": "settings", "Person": "tracking.person",
          "Tracker": "tracking.tracker"}
__all__ = ["JOINT_NAMES", "STATE_NAMES", "Body", "Camera", "Footage", "KdeTrackerError", "MotionPrior", "Person",
           "Tracker", "TrackerSettings", "read_backgrounds", "read_calibration", "track_recording"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kde_tracker' has no attribute '{name}'")
    return getattr(import_module(f"kde_tracker.{_HOMES[name]}"), name)
