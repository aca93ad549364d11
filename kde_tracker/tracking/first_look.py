"""When the network looks for people: only where no background is known, and ever more rarely if that is in vain."""

import logging
from typing import TYPE_CHECKING

from kde_tracker.arrays import Image
from kde_tracker.errors import ModelUnavailableError
from kde_tracker.geometry.camera import Camera

if TYPE_CHECKING:
    from kde_tracker.voting.learned import PersonFinder, Sighting

logger = logging.getLogger(__name__)

PAUSES = (0.05, 5.0)  # seconds before a second look, and at most between later ones


class FirstLook:
    def __init__(self, weights: str) -> None:
        self._weights: str | None = weights
        self._finder: PersonFinder | None = None
        self._waits: dict[str, tuple[float, float]] = {}  # per camera: its last look and the pause after it

    def restart(self, camera: Camera) -> None:
        self._waits.pop(camera.name, None)

    def find(self, image: Image, camera: Camera, time: float, first: bool) -> "list[Sighting] | None":
        """The people in `image`, or None if it is too soon to look again."""
        last, pause = (time, PAUSES[0] / 2) if first else self._waits.get(camera.name, (time - 1, PAUSES[0] / 2))
        if not first and time - last < pause:
            return None
        self._waits[camera.name] = time, min(2 * pause, PAUSES[1])
        if self._weights is None:
            return []
        try:
            if self._finder is None:
                from kde_tracker.voting.learned import PersonFinder

                self._finder = PersonFinder(self._weights)
            return self._finder.find(image, camera)
        except ModelUnavailableError as error:
            logger.warning("%s. Meanwhile the first image is taken for the empty room, so people are found only once "
                           "they have moved from their place in it.", str(error).rstrip("."))
            self._weights = None
            return []
