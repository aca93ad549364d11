"""A world for one camera that has no calibration: its floor is found from the first seconds of somebody."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kde_tracker.calibration.ground import find_ground, grounded
from kde_tracker.fitting.terms.contact import FEET
from kde_tracker.geometry.camera import Camera
from kde_tracker.tracking.report import Estimate

log = logging.getLogger(__name__)

ENOUGH, LONGEST = 6.0, 20.0  # seconds: since feet were first seen, and since anybody was
Estimated = tuple[int, list[Estimate]]  # a frame's number, and everybody in it


class Grounding:
    """`lens_known` keeps the focal length; `sized` says whether the person's height was given."""

    def __init__(self, lens_known: bool, sized: bool) -> None:
        self._lens_known, self._sized = lens_known, sized
        self._people: dict[int, list[Estimate]] = defaultdict(list)
        self._due = math.inf

    def note(self, estimates: Iterable[Estimate]) -> bool:
        """Take one frame's. Returns whether enough has been seen."""
        enough = False
        for estimate in estimates:
            self._people[estimate.id].append(estimate)
            self._due = min(self._due, estimate.time + (ENOUGH if estimate.seen[FEET].any() else LONGEST))
            enough |= estimate.time > self._due
        return enough

    def camera(self) -> Camera | None:
        """From the person whose feet were seen most. The log says what was found."""
        if not self._people:
            return None
        chosen = max(self._people.values(), key=lambda estimates: sum(one.seen[FEET].any() for one in estimates))
        camera, self._people = find_ground(chosen, self._lens_known), defaultdict(list)
        if camera is None:
            log.warning("no feet were seen, so there is no floor and joints are hip-centred")
        else:
            log.info("found the floor %.2f m below the camera, which looks %.0f degrees down; the scale is from %s",
                     camera.centre[2], -math.degrees(math.asin(camera.rotation[2, 2])),
                     "the given height" if self._sized else
                     f"a typical person, {chosen[-1].body.height:.2f} m tall, unless you give --height")
        return camera

    def placed(self, frames: Iterator[Estimated]) -> Iterator[Estimated]:
        """The `frames` in the world that is found from the first of them. If they fail, those so far still come."""
        held: list[Estimated] = []
        failure: BaseException | None = None
        try:
            for frame in frames:
                if held or frame[1]:
                    held.append(frame)
                else:
                    yield frame
                if self.note(frame[1]):
                    break
        except (Exception, KeyboardInterrupt) as error:
            failure = error
        camera = self.camera()
        for part in (held, frames):
            for number, estimates in part:
                yield number, [grounded(estimate, camera) for estimate in estimates] if camera else estimates
            if failure:
                raise failure
