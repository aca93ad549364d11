"""The per-frame step."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.appearance.layers import Layers
from kde_tracker.appearance.levelset import draw_contour
from kde_tracker.appearance.palette import Palettes
from kde_tracker.arrays import Array, Image
from kde_tracker.body.surface import Body
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.fitting.kalman import STILL
from kde_tracker.geometry.box import Box
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import in_world, upright_rotation
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.exchange import Exchange
from kde_tracker.tracking.frames import Frame, RecentFrames
from kde_tracker.tracking.health import RigHealth
from kde_tracker.tracking.hypotheses import SPARE_SLOTS, HypothesisSet
from kde_tracker.tracking.looks import detections_of
from kde_tracker.tracking.observer import MAX_LEAD, camera_named, observe
from kde_tracker.tracking.person import Person
from kde_tracker.tracking.presence import Presence, PresenceMonitor
from kde_tracker.tracking.report import Estimate, Reporter, estimate_of
from kde_tracker.tracking.scheduler import Scheduler
from kde_tracker.tracking.target import Target
from kde_tracker.tracking.track import TrackHypothesis
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.proposer import Proposer, Request

MAX_CAMERAS = 64
SETTLING_TIME = 0.25  # seconds in which a new hypothesis finds its pose
STALE_PRESENCE = 1.0  # the most for a detection whose image is no longer kept: too little to confirm anybody
LONGEST_STEP = 0.25  # seconds between frames that a track always bridges


class Tracker:
    """Follows people through the images of one camera, or of a calibrated rig.

    `backgrounds` holds pictures of the empty room by camera name; a camera without one learns its own. With a
    `body`, everybody is taken to have that shape. The voter runs on a worker thread. Its answers are waited for at a
    fixed lag, so that a run repeats exactly; with `live`, they are used when they come, and no frame waits. With
    `voting` off, the voter is yours to run: answer `requests` through `suggest`.
    """

    presence: Presence  # in the last frame
    estimates: dict[int, Estimate]  # of the last frame, by id

    def __init__(self, cameras: Sequence[Camera] | Mapping[str, Camera],
                 backgrounds: Mapping[str, Image | None] | None = None, *, prior: MotionPrior | None = None,
                 body: Body | None = None, settings: TrackerSettings | None = None, voting: bool | Proposer = True,
                 live: bool = False) -> None:
        cameras = list(cameras.values() if isinstance(cameras, Mapping) else cameras)
        _check_rig(cameras)
        self._settings = settings = settings or TrackerSettings()
        upright = upright_rotation(cameras) if cameras[0].placed else np.eye(3)
        self._upright_to_world = upright.T.copy()
        self.prior = MotionPrior.default() if prior is None else prior.copy()  # it grows while tracking
        palettes = Palettes(len(cameras), settings.max_people + SPARE_SLOTS)
        self._cameras = [CameraState(in_world(camera, upright), (backgrounds or {}).get(camera.name), index, palettes)
                         for index, camera in enumerate(cameras)]
        for state in self._cameras if settings.workspace else ():
            state.workspace = Box.parse(settings.workspace)._replace(axes=self._upright_to_world)
        self.health = RigHealth(self._cameras)
        self.hypotheses = HypothesisSet(self._cameras, palettes, settings, self.prior, body,
                                        np.array_equal(upright, np.eye(3)), self.health)
        self._exchange = Exchange(Proposer(backgrounds, settings, live) if voting is True else voting or None, live)
        self.rewind()

    def track(self, images: Mapping[str, Image], time: float, *, stamps: Mapping[str, float] | None = None,
              masks: Mapping[str, Array] | None = None, depths: Mapping[str, Array] | None = None,
              poses: Mapping[str, Array] | None = None) -> list[Person]:
        """The people in one set of images, longest tracked first.

        `images` holds BGR or grey uint8 arrays by camera name, for any of the cameras. `time` is in seconds and must
        rise. `stamps` gives the views that were taken at another time; `masks` replaces backgrounds by the output of
        a segmenter, nonzero on people. `depths` are aligned to the images, as uint16 millimetres or float metres.
        `poses` are for cameras that move: 4x4 matrices from the optical frame to the world.
        """
        period = time - self.frame.time
        frame = self._observe(time, images, stamps or {}, masks or {}, depths or {}, poses or {})
        self.hypotheses.predict(frame)
        self.hypotheses.update(frame)
        self._ask_voter(frame)
        self._hear_voter(frame, period)
        self.hypotheses.manage(frame)
        self._learn()
        self.presence = self._presence.judge(frame, self.hypotheses.targets)
        self.estimates = {person: self._estimate(person, target) for person, target in self.hypotheses.people.items()}
        return self._reporter(self.estimates.values())

    __call__ = track

    @property
    def searching(self) -> bool:
        """Whether nobody is tracked, somebody is hidden, or foreground is unexplained."""
        return self._scheduler.wants_search(self.hypotheses.targets)

    @property
    def faults(self) -> list[str]:
        """What is wrong with the cameras now, and the remedy."""
        return self.health.faults

    @property
    def cameras(self) -> list[Camera]:
        """The calibration, with any camera that was found turned corrected."""
        return [in_world(state.camera, self._upright_to_world) for state in self._cameras]

    def suggest(self, camera_name: str, hypotheses: Sequence[Hypothesis], time: float) -> None:
        """Offer a voter's hypotheses for the image that this camera took at `time`."""
        self._exchange.receive(camera_named(self._cameras, camera_name).index, hypotheses, time)

    def mask(self, camera_name: str) -> Array:
        """Everybody's silhouette in this camera's last image: (height, width), uint8, 255 inside the level set."""
        state = camera_named(self._cameras, camera_name)
        mask = np.zeros(state.camera.size[::-1], np.uint8)
        for slot, layers in self._layers_in(state.index, redraw=True).items():
            draw_contour(mask, state.evidence, layers, slot)
        return mask

    def body(self, person_id: int) -> Body:
        """The shape of somebody who is tracked or has lately left."""
        return self.hypotheses.body_of(person_id)

    def reset(self, relearn_background: bool = True) -> None:
        """Drop every track, and accept any time next. The room is learned anew, or else kept as it was given."""
        self.rewind()
        self._exchange.reset(relearn_background)
        for state in self._cameras:
            state.forget(relearn_background)

    def rewind(self) -> None:
        """Drop every track and accept any time next, but keep what is known of the room and the people."""
        self._start_afresh()
        for state in self._cameras:
            state.restart()
        self.frame = Frame(-math.inf, [])  # the last one
        self.requests: list[tuple[str, Request]] = []  # for looks, by camera name, that the last frame raised
        self.presence = "cannot see"
        self.estimates = {}
        self._reporter = self.new_reporter()

    def describe(self, track: TrackHypothesis) -> Estimate:
        """A confirmed person's hypothesis, as it is now."""
        assert track.identity.id is not None
        return estimate_of(track, [state.camera for state in self._cameras],
                           self.hypotheses.people[track.identity.id].floor.doubt + self.health.doubt)

    def new_reporter(self) -> Reporter:
        return Reporter(self._upright_to_world)

    def recalibrate(self, camera: Camera) -> None:
        """Take `camera`, whose world has z up, in place of a lone one that had no pose. Every track is dropped."""
        self._cameras[0].recalibrate(camera)
        self.rewind()

    def warm_up(self) -> None:
        """Compile and load now what the first frames would wait for."""
        from kde_tracker.tracking.warm_up import warm_up

        warm_up(self._exchange.proposer)

    def _estimate(self, person: int, target: Target) -> Estimate:
        """A figure that has never moved in the images keeps its pose, once that has settled."""
        leader = target.leader
        if (person in self.estimates and not (target.stillness.moved or leader.hidden)
                and leader.now.time - leader.born > SETTLING_TIME):
            return self.estimates[person]._replace(time=leader.now.time, velocity=STILL, doubt=leader.doubt,
                                                   settled=target.identity.shape is None)
        return self.describe(leader)

    def _start_afresh(self) -> None:
        self._presence = PresenceMonitor(self._cameras)
        self.hypotheses.drop_all()
        self._exchange.cancel()
        self._scheduler, self._recent = Scheduler(self._cameras, self._settings.max_people), RecentFrames()

    def _observe(self, time: float, *inputs: Mapping[str, Any]) -> Frame:
        """No track outlives a cut or a long gap."""
        if not self.frame.time < time < math.inf:
            raise InputError(f"the time {time} s does not come after {self.frame.time} s; skip this frame, or call "
                             "reset()")
        sights, self._masks, broken = observe(self._cameras, self._upright_to_world.T, time, *inputs)
        if self._settings.workspace and not self._cameras[0].camera.placed:
            raise CalibrationError("a workspace needs to know where the camera stands; give a calibration, depth or "
                                   "the camera's pose, or leave out the workspace")
        if broken or time - self.frame.time > self._settings.hidden_time + LONGEST_STEP:
            self._start_afresh()
        self.frame = Frame(time, sights)
        self._recent.append(self.frame, since=self._exchange.oldest_needed(time))
        return self.frame

    def _ask_voter(self, frame: Frame) -> None:
        self._scheduler.note(self.hypotheses.targets)
        questions = [] if self._exchange.busy else self._scheduler.choose(frame, self.hypotheses.targets)
        for question in questions:
            self._exchange.ask(question, self._cameras[question.view], self._masks.get(question.view), frame.time)
        self.requests = [(self._cameras[question.view].camera.name, question.request) for question in questions]

    def _hear_voter(self, frame: Frame, period: float) -> None:
        answers = self._exchange.collect(frame.time, period, at_once=not self.hypotheses.people)
        for view, time, hypotheses, target in answers:
            time += self._cameras[view].lag
            if not (frames := self._recent.starting_near(time, view)):
                continue
            detections = detections_of(hypotheses, next(one for one in frames[0].sights if one.view == view), time)
            if target is None:
                self._presence.note_search(view, time, detections)
            if abs(frames[0].time - time) <= MAX_LEAD:
                self.hypotheses.hear(detections, view, frames, target)
            elif not self.hypotheses.targets:  # its image is gone, so it only says where to look
                hints = [one._replace(presence=min(one.presence, STALE_PRESENCE)) for one in detections]
                self.hypotheses.hear(hints, view, frames, None)
            if self._cameras[view].depth_fault:
                self._recent.forget_depth(view)
        if answers:
            self.hypotheses.initiate(self._recent)

    def _learn(self) -> None:
        people = list(self.hypotheses.people.values())
        for target in people:
            target.learn()
            if self.hypotheses.has_floor and self.frame.sights and not target.leader.hidden:
                target.floor.watch(target.leader)
        self.health.watch(people[0].leader if people else None, people[0].floor.fault if people else "")
        for state in self._cameras:
            if state.unlearned:
                state.learn(self._layers_in(state.index))

    def _layers_in(self, view: int, redraw: bool = False) -> dict[int, Layers]:
        """By slot, the layers around each person who is seen in this frame's image of a view."""
        layers = {}
        for target in self.hypotheses.people.values() if redraw else self.hypotheses.targets:
            silhouette = target.leader.silhouette
            if redraw:
                silhouette.draw(target.leader.now.posed)
            for sight, drawn in zip(silhouette.sights, silhouette.layers, strict=True):
                if sight.view == view and not target.leader.hidden:
                    layers[silhouette.slot] = drawn
        return layers


def _check_rig(cameras: Sequence[Camera]) -> None:
    names = [camera.name for camera in cameras]
    if not 1 <= len(set(names)) == len(names) <= MAX_CAMERAS:
        raise CalibrationError(f"the cameras are [{', '.join(names)}]; give 1 to {MAX_CAMERAS}, each with its own name")
    unplaced = [camera.name for camera in cameras if not camera.placed]
    if unplaced and len(cameras) > 1:
        raise CalibrationError(f"the poses of {', '.join(unplaced)} are unknown, and several cameras need them; run "
                               "`kde-tracker calibrate`, or use one camera")
