"""The per-frame step."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kde_tracker.appearance.levelset import draw_contour
from kde_tracker.arrays import Array, Image
from kde_tracker.body.surface import Body
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import in_world, upright_rotation
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.crowd import Crowd
from kde_tracker.tracking.first_look import FirstLook
from kde_tracker.tracking.fit import Sight
from kde_tracker.tracking.inputs import checked_image, checked_mask
from kde_tracker.tracking.person import Person
from kde_tracker.tracking.rehearsal import rehearsal, rehearse_clutter
from kde_tracker.tracking.report import report
from kde_tracker.tracking.search import Search
from kde_tracker.tracking.track import Track
from kde_tracker.tracking.view import View
from kde_tracker.voting.hypothesis import Hypothesis

MAX_CAMERAS = 64
REHEARSED_FRAMES = 24  # enough for the prior to grow
MAX_LEAD = 0.25  # seconds between a view's stamp and its frame's time, beyond which the view is not used


class Tracker:
    """Follows people through the images of fixed cameras.

    `backgrounds` holds pictures of the empty room by camera name; a camera without one learns its own. With a
    `body`, everybody is taken to have that shape. With `voting` off, first poses must come through `suggest`.
    """

    def __init__(self, cameras: Sequence[Camera] | Mapping[str, Camera],
                 backgrounds: Mapping[str, Image | None] | None = None, *, prior: MotionPrior | None = None,
                 body: Body | None = None, settings: TrackerSettings | None = None, voting: bool = True) -> None:
        cameras = list(cameras.values() if isinstance(cameras, Mapping) else cameras)
        _check_rig(cameras)
        settings = settings or TrackerSettings()
        upright = upright_rotation(cameras) if cameras[0].placed else np.eye(3)
        self._upright_to_world = upright.T.copy()
        has_floor = cameras[0].placed and np.array_equal(upright, np.eye(3))
        self.prior = MotionPrior.default() if prior is None else prior.copy()  # it grows while tracking
        self.crowd = Crowd(len(cameras), settings, self.prior, body, has_floor)
        first_look = FirstLook(settings.descriptor_weights)
        self._views = {camera.name: View(in_world(camera, upright), (backgrounds or {}).get(camera.name), index,
                                         self.crowd.palettes, first_look) for index, camera in enumerate(cameras)}
        self._search = Search(list(self._views.values()), voting)
        self._time = -math.inf
        self.sights: list[Sight] = []  # of the last frame
        self._people: dict[int, Person] = {}

    def track(self, images: Mapping[str, Image], time: float, *, stamps: Mapping[str, float] | None = None,
              masks: Mapping[str, Array] | None = None) -> list[Person]:
        """The people in one set of images, longest tracked first.

        `images` holds BGR or grey uint8 arrays by camera name, for any of the cameras. `time` is in seconds and must
        rise. `stamps` gives the views that were taken at another time; `masks` replaces backgrounds by the output of
        a segmenter, nonzero on people.
        """
        views = self._look(images, time, stamps or {}, masks or {})
        sights = self.sights = [Sight(view.index, view.evidence, view.time - time) for view in views if view.evidence]
        self.crowd.follow(time, sights, crowded=self._search.has_news())
        self._search.run_if_due(time, sights, self.crowd)
        for view in views:
            view.keep_up(self.crowd.layers_in(view.index))
        self._people = {person: self.describe(person, subject.track) for person, subject in self.crowd.people.items()}
        return list(self._people.values())

    __call__ = track

    @property
    def searching(self) -> bool:
        """Whether hypotheses are wanted: nobody is tracked, a track is weak, or foreground is unexplained."""
        return bool(self._search.needs(self.crowd))

    def suggest(self, camera_name: str, hypotheses: Sequence[Hypothesis], time: float) -> None:
        """Offer a voter's hypotheses for the image that this camera took at `time`."""
        self._search.suggest(self._view(camera_name), hypotheses, time)

    def mask(self, camera_name: str) -> Array:
        """Everybody's silhouette in this camera's last image: (height, width), uint8, 255 inside the level set."""
        view = self._view(camera_name)
        mask = np.zeros(view.camera.size[::-1], np.uint8)
        for slot, layers in self.crowd.layers_in(view.index, redraw=True).items():
            if view.evidence:
                draw_contour(mask, view.evidence, layers, slot)
        return mask

    def body(self, person_id: int) -> Body:
        """The shape of somebody who is tracked or has lately left."""
        return self.crowd.body_of(person_id)

    def reset(self, relearn_background: bool = True) -> None:
        """Drop every track, and accept any time next. The room is learned anew, or else kept as it was given."""
        self.rewind()
        for view in self._views.values():
            view.forget(relearn_background)

    def rewind(self) -> None:
        """Drop every track and accept any time next, but keep what is known of the room and the people."""
        self.crowd.dismiss_all()
        self._search.restart()
        for view in self._views.values():
            view.restart()
        self._time, self._people = -math.inf, {}

    def describe(self, person_id: int, track: Track) -> Person:
        """One of the `crowd`'s tracks as users see it."""
        return report(person_id, track, [view.camera for view in self._views.values()], self._upright_to_world,
                      self._people.get(person_id))

    def warm_up(self) -> None:
        """Compile and load now what the first frames would wait for."""
        cameras, room, images = rehearsal()
        name = cameras[0].name
        for rig in (cameras, cameras[:1]):
            understudy = Tracker(rig, dict.fromkeys(images, room))
            for frame in range(REHEARSED_FRAMES if len(rig) == 1 else 3):
                understudy.track({camera.name: images[camera.name] for camera in rig}, frame / 20)
        understudy.mask(name)
        view, people = understudy._views[name], understudy.crowd.layers_in(0)
        for layers in people.values():
            view.open_around(layers)
        view.keep_up(people)
        rehearse_clutter(view, images[name])

    def _view(self, name: str) -> View:
        if name not in self._views:
            raise CalibrationError(f"there is no camera '{name}'; the cameras are {', '.join(self._views)}")
        return self._views[name]

    def _look(self, images: Mapping[str, Image], time: float, stamps: Mapping[str, float], masks: Mapping[str, Array]
              ) -> list[View]:
        """Check all the input, and only then show each view its image."""
        if not isinstance(images, Mapping):
            raise InputError(f"images are given by camera name: {{'{next(iter(self._views))}': image, ...}}")
        if not self._time < time < math.inf:
            raise InputError(f"the time {time} s does not come after {self._time} s; skip this frame, or call reset()")
        checked = {self._view(name): checked_image(image, f"the image of '{name}'") for name, image in images.items()
                   if abs(stamps.get(name, time) - time) <= MAX_LEAD}
        for view, image in checked.items():
            view.check(image)
        cutouts = {view: checked_mask(masks[view.camera.name], image, f"the mask of '{view.camera.name}'")
                   for view, image in checked.items() if view.camera.name in masks}
        self._time = time
        for view, image in checked.items():
            view.see(image, stamps.get(view.camera.name, time), cutouts.get(view), not self.crowd.subjects)
        return list(checked)


def _check_rig(cameras: Sequence[Camera]) -> None:
    names = [camera.name for camera in cameras]
    if not 1 <= len(set(names)) == len(names) <= MAX_CAMERAS:
        raise CalibrationError(f"the cameras are [{', '.join(names)}]; give 1 to {MAX_CAMERAS}, each with its own name")
    unplaced = [camera.name for camera in cameras if not camera.placed]
    if unplaced and len(cameras) > 1:
        raise CalibrationError(f"the poses of {', '.join(unplaced)} are unknown, and several cameras need them; run "
                               "`kde-tracker calibrate`, or use one camera")
