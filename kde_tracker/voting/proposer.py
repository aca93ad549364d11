"""The one interface to the shipped voters: a request for a look at an image, and the hypotheses that answer it."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.body.skeleton import N_JOINTS
from kde_tracker.errors import ModelUnavailableError
from kde_tracker.geometry.camera import Camera
from kde_tracker.settings import TrackerSettings
from kde_tracker.voting.foreground import ForegroundVoter, share_on
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.learned import PersonFinder
from kde_tracker.voting.learned.window import Window

logger = logging.getLogger(__name__)

ON_MASK = 0.3  # the share of a person's joints that must lie on a user's mask

_shared_finder = cache(PersonFinder)  # it keeps no state, and takes a third of a second to load


class Request(NamedTuple):
    """Where the tracker expects people in an image, and what it wants to know."""

    close: bool = False  # a close look at the first of them; or else a search of the whole image for others
    pixels: Array = np.empty((0, N_JOINTS, 2))  # (people, N_JOINTS, 2)
    scales: Array = np.empty(0)  # (people,), pixels to the metre


class Proposer:
    """Looks with the network. If its weights cannot be had, it votes on what differs from each camera's background.

    For `live` images a search is hurried, and may leave people to the next one.
    """

    def __init__(self, backgrounds: Mapping[str, Image | None] | None = None, settings: TrackerSettings | None = None,
                 live: bool = False) -> None:
        self._live = live
        self._backgrounds, self._settings = dict(backgrounds or {}), settings or TrackerSettings()
        self._foregrounds: dict[str, ForegroundVoter] = {}
        self._finder: PersonFinder | None = None
        self.fault = ""  # why the network is not used
        try:
            self._finder = _shared_finder(self._settings.descriptor_weights, self._settings.exact_descriptor)
        except ModelUnavailableError as error:
            self.fault = str(error)
            logger.warning("%s. Meanwhile people are found by their silhouettes alone. Without backgrounds, the first "
                           "image is taken for the empty room.", self.fault.rstrip("."))

    def propose(self, image: Image, camera: Camera, time: float, request: Request = Request(),  # noqa: B008
                mask: Array | None = None) -> list[Hypothesis]:
        """Rival poses of the people in a BGR `image`, taken at `time` seconds. `mask` is a user's, 255 on people."""
        if self._finder is None:
            if camera.name not in self._foregrounds:
                self._foregrounds[camera.name] = ForegroundVoter(camera, self._backgrounds.get(camera.name))
            return self._foregrounds[camera.name].propose(image, time, mask)
        size = (image.shape[1], image.shape[0])
        if request.close:
            figures = self._finder.look(image, Window.around(request.pixels[0], request.scales[0], size))
        else:
            figures = self._finder.search(image, self._settings.max_people - len(request.pixels), list(request.pixels),
                                          hurried=self._live)
        if mask is not None:  # whoever the user's segmenter leaves out is nobody
            figures = [figure for figure in figures if share_on(mask, figure.pixels) > ON_MASK]
        return [hypothesis for person, figure in enumerate(figures)
                for hypothesis in figure.hypotheses(camera.resized(size), person)]

    def reset(self, relearn_background: bool = True) -> None:
        """Forget the backgrounds that were learned, and with `relearn_background` the given ones too."""
        self._foregrounds.clear()
        if relearn_background:
            self._backgrounds.clear()

    def warm_up(self, images: Sequence[Image], camera: Camera) -> None:
        """Compile and load now what the first look would wait for. `images` show an empty room, then somebody in it."""
        for time, image in enumerate(images):
            self.propose(image, camera, time / 100)
        self._foregrounds.pop(camera.name, None)
