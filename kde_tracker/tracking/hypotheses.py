"""The set of hypotheses: everybody who may be there. Looks start people, and the score confirms and drops them."""

import math
from collections.abc import Sequence

import numpy as np

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.appearance.palette import Palettes
from kde_tracker.arrays import Array
from kde_tracker.body.surface import Body
from kde_tracker.errors import InputError
from kde_tracker.fitting.algebra import on_one_thread
from kde_tracker.fitting.terms.motion import Predictor
from kde_tracker.fitting.terms.votes import CHEST, likeliest
from kde_tracker.geometry.rig import sees
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking import score
from kde_tracker.tracking.frames import Frame, RecentFrames
from kde_tracker.tracking.health import RigHealth
from kde_tracker.tracking.identity import Roster
from kde_tracker.tracking.initiation import first_hypotheses, identity_of
from kde_tracker.tracking.looks import Detection
from kde_tracker.tracking.target import Target
from kde_tracker.tracking.triangulation import Newcomer, newcomer_in_view, newcomers_in_rig

SPARE_SLOTS = 2  # for people who are not confirmed yet
GATE = 0.55  # metres from a person within which a detection may be of them
SAME_BODY = 0.15  # metres between two people's joints in the image, from which they are one in its depth too
PERSONAL_SPACE = 0.35  # metres between the chests of two people
TOGETHER = 0.1  # seconds between two views' detections that are triangulated
TENTATIVE_TIME = 1.0  # seconds in which a newcomer must be confirmed
WALKED = 0.2  # metres
DOORSTEP = 0.2  # metres around the workspace in which a track may begin, and may stay
WHOLE_AREA = 0.25  # square metres: a look cannot miss so much of a person
LEAST_AREA = 0.03  # and with less in all images, they have left


class HypothesisSet:
    def __init__(self, cameras: Sequence[CameraState], palettes: Palettes, settings: TrackerSettings,
                 prior: MotionPrior, body: Body | None, level: bool, health: RigHealth) -> None:
        """`level` says whether z is up in the user's own world, so that its floor may be at z = 0."""
        self._cameras, self._palettes, self._settings = cameras, palettes, settings
        self._prior, self._body, self._level = prior, body, level
        self.targets: list[Target] = []  # longest tracked first, but those who have never moved last
        self._roster, self._health = Roster(), health
        self._unexplained: list[Detection] = []  # in a rig, waiting for a second view

    @property
    def people(self) -> dict[int, Target]:
        """The confirmed targets, by id."""
        return {target.identity.id: target for target in self.targets if target.identity.id is not None}

    @property
    def has_floor(self) -> bool:
        """Whether there is a lone camera, above a floor."""
        return self._level and len(self._cameras) == 1 and self._cameras[0].camera.centre[2] > 0

    def predict(self, frame: Frame) -> None:
        for target in self.targets:
            target.predict(frame, self._settings.grow_prior)
        self._place_bodies(frame)

    def update(self, frame: Frame) -> None:
        """Fit each person among the others."""
        for target in self.targets:
            target.update(frame)

    def hear(self, detections: Sequence[Detection], view: int, frames: Sequence[Frame], sought: Target | None) -> None:
        """Take one look at the first of `frames`: a close one at the `sought` person, or else a search."""
        matches = self._associate(detections, frames[0].time)
        if detections:
            self._health.note_depth(max(detections, key=lambda one: one.presence))
        if sought is None:
            self._health.note_search(view, any(one.presence > score.CONFIRM for one in detections))
        for index, detection in enumerate(detections):
            if index in matches and sought in (None, matches[index]):
                then = matches[index].leader.at(frames[0].time).posed
                if matches[index].confirmed:
                    self._health.hear(view, likeliest(detection.rivals, then)[0], then)
                matches[index].hear(detection.rivals, detection.presence, view, frames)
            elif index not in matches and sought is None:
                self._unexplained.append(detection)
        if sought in self.targets and sought not in matches.values():
            areas = dict(zip((sight.view for sight in sought.leader.silhouette.sights), sought.leader.agreement.areas,
                             strict=True))
            self._health.note_miss(view)
            sought.miss(view, min(areas.get(view, 0.0) / WHOLE_AREA, 1.0) / len(self._cameras) ** 0.5)

    @on_one_thread
    def initiate(self, recent: RecentFrames) -> None:
        """Start tracks from the detections that nobody explains."""
        detections = [one for one in self._unexplained if self._unexplained[-1].time - one.time < TOGETHER]
        if len(self._cameras) == 1:
            height = self._body.height if self._body else self._settings.height
            newcomers, detections = [newcomer_in_view(one, height, self.has_floor) for one in detections], []
        else:
            newcomers = newcomers_in_rig(detections)
        for newcomer in newcomers:
            detections = [one for one in detections if not any(one is used for used in newcomer.detections)]
            first = newcomer.detections[0]
            if self._is_outside(newcomer.poses[0][0], DOORSTEP):
                for one in newcomer.detections:
                    self._health.note_search(one.view, stray=False)
            else:
                self._start(newcomer, recent.starting_near(first.time, first.view))
        self._unexplained = detections

    def manage(self, frame: Frame) -> None:
        """Switch, confirm and drop, by the score."""
        for target in list(self.targets):
            target.select()
            if self._is_lost(target, frame):
                self._drop(target)
            elif not target.confirmed and self._is_confirmed(target):
                self._admit(target)
        self.targets.sort(key=lambda target: (not target.confirmed, not target.stillness.moved))
        self._place_bodies(frame)

    def drop_all(self) -> None:
        for target in list(self.targets):
            self._drop(target)
        self._unexplained = []

    def body_of(self, person: int) -> Body:
        bodies = {person: known.body for person, known in self._roster.departed.items()}
        bodies |= {person: target.identity.body for person, target in self.people.items()}
        if person not in bodies:
            raise InputError(f"there is no person {person}; the known ids are {sorted(bodies)}")
        return bodies[person]

    def new_predictor(self) -> Predictor:
        return Predictor(self._prior, self._settings.prior_weight)

    def _place_bodies(self, frame: Frame) -> None:
        frame.bodies = {target.identity.slot: target.leader.now.posed.vertices for target in self.people.values()}

    def _associate(self, detections: Sequence[Detection], time: float) -> dict[int, Target]:
        """By index, the person whom each detection is of; the nearest pairs first."""
        pairs = sorted((min(detection.distance(track.at(time).posed) for track in target.hypotheses), index, number)
                       for index, detection in enumerate(detections) for number, target in enumerate(self.targets))
        matches: dict[int, Target] = {}
        for distance, index, number in pairs:
            if distance < GATE and index not in matches and self.targets[number] not in matches.values():
                matches[index] = self.targets[number]
        return matches

    def _start(self, newcomer: Newcomer, frames: Sequence[Frame]) -> None:
        """Fit a newcomer's rival poses in the first of `frames`, and follow them through the rest."""
        taken = {target.identity.slot for target in self.targets}
        slot = min(set(range(self._palettes.counts.shape[1])) - taken, default=None)
        if slot is None or not frames or any(self._crowds(target, newcomer, frames[0].time) for target in self.targets):
            return
        self._palettes.forget(slot)
        identity = identity_of(newcomer, slot, len(self._cameras), self._body, self._settings.height)
        tracks = first_hypotheses(newcomer, identity, frames[0], self._cameras, self.new_predictor)
        target = Target(tracks, self._palettes, self.new_predictor)
        target.vouched = bool(newcomer.detections[0].presence)
        target.select()
        if target.leader.score < score.DROP:
            return
        target.learn(first=True)
        for track in target.hypotheses:
            track.update(frames[0])
        for frame in frames[1:]:
            target.predict(frame, grow_prior=False)
            target.update(frame)
            target.select()
        self.targets.append(target)

    def _crowds(self, target: Target, newcomer: Newcomer, time: float) -> bool:
        """Whether a newcomer would be where somebody is."""
        posed = target.leader.at(time).posed
        return (math.dist(posed.joints[CHEST], newcomer.poses[0][0][CHEST]) < PERSONAL_SPACE
                or all(detection.distance(posed) < SAME_BODY for detection in newcomer.detections))

    def _is_confirmed(self, target: Target) -> bool:
        """An onlooker whom only a few cameras of a rig have in view counts once they walk."""
        leader = target.leader
        watching = sum(bool(sees(state.camera, leader.now.posed.joints[CHEST])) for state in self._cameras)
        central = watching >= 3 or 2 * watching > len(self._cameras) or len(self._cameras) == 1
        walked = math.dist(leader.states[0].belief.pose.position, leader.now.belief.pose.position) > WALKED
        return (leader.score >= score.CONFIRM and len(self.people) < self._settings.max_people and not leader.hidden
                and (central or walked) and not self._is_outside(leader.now.posed.joints, 0.0))

    def _is_outside(self, joints: Array, margin: float) -> bool:
        workspace = self._cameras[0].workspace
        return workspace is not None and workspace.distance(joints) > margin

    def _is_lost(self, target: Target, frame: Frame) -> bool:
        leader = target.leader
        left = len(frame.sights) == len(self._cameras) and leader.agreement.areas.sum() < LEAST_AREA and not any(
            sees(state.camera, leader.now.posed.joints).any() for state in self._cameras)
        doubled = any(np.linalg.norm(other.leader.now.posed.joints - leader.now.posed.joints, axis=1).mean() < SAME_BODY
                      for other in self.targets[:self.targets.index(target)])
        overdue = not (target.confirmed or self._is_confirmed(target)) and frame.time - target.started > TENTATIVE_TIME
        unseen = frame.time - leader.last_seen > self._settings.hidden_time
        return leader.score < score.DROP or unseen or left or doubled or overdue or self._is_outside(
            leader.now.posed.joints, DOORSTEP)

    @on_one_thread
    def _admit(self, target: Target) -> None:
        self._roster.admit(target.identity, self._palettes.signature(target.identity.slot))

    @on_one_thread
    def _drop(self, target: Target) -> None:
        self.targets.remove(target)
        if target.confirmed:
            self._roster.remember(target.identity, self._palettes.signature(target.identity.slot))
