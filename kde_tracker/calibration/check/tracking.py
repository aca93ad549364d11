"""Checks that the cameras agree on a person, by tracking for a few seconds."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from copy import copy

from kde_tracker.arrays import Image
from kde_tracker.calibration.check.findings import Finding
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.footage import Footage
from kde_tracker.tracking.tracker import Tracker

TRACKED = 2.0  # seconds with somebody in view
LONGEST = 10.0  # seconds


def check_tracking(footage: Footage, cameras: Sequence[Camera], rooms: Mapping[str, Image],
                   offsets: Mapping[str, float]) -> list[Finding]:
    """The faults of the cameras' poses that show with these clock `offsets`; none if there are none."""
    footage = copy(footage)
    footage.offsets, footage.notes = dict(offsets), list(footage.notes)
    rooms = {name: room for name, room in rooms.items() if room.shape[1::-1] == footage.sizes[name]}
    tracker, shown = Tracker(cameras, rooms), 0
    with suppress(InputError), closing(iter(footage)) as frame_sets:  # other checks report what cannot be read
        for count, views in enumerate(frame_sets):
            shown += bool(tracker.track(views.images, views.time, **views.extras) or tracker.health.irreconcilable)
            if shown > TRACKED * footage.fps or count > LONGEST * footage.fps:
                break
    return [Finding("error", "calibration", fault) for fault in tracker.faults] if tracker.health.misplaced else []
