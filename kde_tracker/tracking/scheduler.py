"""Which look is next: at whoever is most in doubt, in the view that has waited longest; or at the whole image."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.body.skeleton import N_JOINTS, TYPICAL_HEIGHT
from kde_tracker.fitting.terms.votes import CHEST
from kde_tracker.geometry.camera import NEAREST_DEPTH, project_points
from kde_tracker.tracking.frames import Frame
from kde_tracker.tracking.target import Target
from kde_tracker.voting.proposer import Request

CALM_RATE, LEAST_RATE = 2.5, 1.0  # looks a second at somebody at rest; and once their body is settled and fits a rig
LOOK_PATH = 0.3  # metres that a joint may go between two looks, on images that fit poorly
DUE = 0.999  # of a look; a whole one, but for rounding
NEW_DOUBT = 0.8  # looks that a newcomer is owed
MOST_RATE = 10.0  # looks a second at somebody who is disputed, hidden or not confirmed
# Seconds between searches of an image: with nobody tracked, and with somebody; each with and without news in it.
SEARCH_INTERVALS = ((0.2, 1.0), (0.6, 2.0))
FOLLOW_UP = 0.5  # seconds
BACKING_OFF = 1.4  # by which each search in vain lengthens the wait, while somebody is tracked
MOST_VIEWS = 4  # that are searched at once; a larger rig takes turns


class Question(NamedTuple):
    view: int
    request: Request
    target: Target | None  # whom a close look is at


class Scheduler:
    def __init__(self, cameras: Sequence[CameraState], most_people: int) -> None:
        self._cameras, self._most_people = cameras, most_people
        self._doubts: WeakKeyDictionary[Target, float] = WeakKeyDictionary()  # in looks that are owed
        self._asked: WeakKeyDictionary[Target, dict[int, float]] = WeakKeyDictionary()  # when, by view
        self._searched: dict[int, float] = defaultdict(lambda: -math.inf)  # by view
        self._vain_searches = self._people = 0

    def wants_search(self, targets: Sequence[Target]) -> bool:
        """Whether nobody is tracked, somebody is hidden, or there is foreground that nobody explains."""
        return not any(target.confirmed for target in targets) or any(target.leader.hidden for target in targets) or (
            len(targets) < self._most_people and self._has_news())

    def note(self, targets: Sequence[Target]) -> None:
        """Let the doubt about each person grow by one frame."""
        for target in targets:
            leader, seconds = target.leader, target.leader.seconds
            way = float((leader.now.path - leader.states[max(len(leader.states) - 2, 0)].path).max())
            misfit = 1 - 1 / target.identity.roughness**2 if len(self._cameras) > 1 else 1.0
            urgent = target.disputed or leader.hidden or leader.slipping or not target.confirmed
            calm = CALM_RATE if target.identity.shape else max(misfit * CALM_RATE, LEAST_RATE)
            rate = MOST_RATE if urgent else calm
            growth = min(seconds * rate + misfit * way / LOOK_PATH, seconds * MOST_RATE)
            self._doubts[target] = self._doubts.get(target, NEW_DOUBT) + growth

    def choose(self, frame: Frame, targets: Sequence[Target]) -> list[Question]:
        """The looks at this frame that are due."""
        if len(targets) != self._people:
            self._vain_searches, self._people = 0, len(targets)
        views = sorted((sight.view for sight in frame.sights), key=self._searched.__getitem__)[:MOST_VIEWS]
        if not views:
            return []
        searching = (frame.time - max(self._searched[view] for view in views)) / self._search_interval(targets)
        doubted = sorted((target for target in targets if self._doubts.get(target, 0) > DUE),
                         key=self._doubts.__getitem__)
        if searching > DUE and (not doubted or searching > self._doubts[doubted[-1]]):
            self._searched.update(dict.fromkeys(views, frame.time))
            self._vain_searches += 1
            return [Question(view, self._request(view, targets, close=False), None) for view in views]
        return [question for target in doubted[::-1] for question in self._close_look(target, frame)]

    def _search_interval(self, targets: Sequence[Target]) -> float:
        if len(targets) >= self._most_people:
            return math.inf
        eager, idle = SEARCH_INTERVALS[any(not target.leader.hidden for target in targets)]
        if targets and not self._vain_searches:  # where one was found, there may be more
            return FOLLOW_UP
        if not self._has_news():
            return idle * (len(self._cameras) if targets else 1)
        return min(eager * BACKING_OFF ** min(self._vain_searches * bool(targets), 9), idle)

    def _has_news(self) -> bool:
        news = sum(state.time > -math.inf and (state.survey.news or not state.change.still) for state in self._cameras)
        return news >= min(2, len(self._cameras))

    def _close_look(self, target: Target, frame: Frame) -> list[Question]:
        asked, leader = self._asked.setdefault(target, {}), target.leader
        areas = {sight.view: area for sight, area in zip(leader.silhouette.sights, leader.agreement.areas, strict=True)}
        views = [view for view, area in areas.items() if area >= max(areas.values()) / 2]
        if not views:
            return []
        view = min(views, key=lambda view: asked.get(view, -math.inf))
        asked[view], self._doubts[target] = frame.time, 0.0
        request = self._request(view, [target], close=True)
        return [Question(view, request, target)] if len(request.pixels) else []

    def _request(self, view: int, targets: Sequence[Target], close: bool) -> Request:
        camera, pixels, scales = self._cameras[view].camera, [], []
        for target in targets:
            projected = project_points(camera.packed, target.leader.now.posed.joints)
            if projected[CHEST, 2] > NEAREST_DEPTH and (close or not target.leader.hidden):
                pixels.append(projected[:, :2])
                scales.append(camera.matrix[0, 0] / projected[CHEST, 2] * target.identity.body.height / TYPICAL_HEIGHT)
        return Request(close, np.reshape(pixels, (-1, N_JOINTS, 2)), np.array(scales))
