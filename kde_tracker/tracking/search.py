"""When to vote, and turning the votes into tracks."""

import math
from collections.abc import Sequence

from kde_tracker.tracking.candidates import people_in_rig, people_in_view
from kde_tracker.tracking.crowd import Crowd
from kde_tracker.tracking.fit import Sight
from kde_tracker.tracking.view import View
from kde_tracker.voting.hypothesis import Hypothesis

PAUSES = (0.01, 0.6)  # seconds after a search that found nobody, at first and at most
PAUSE_GROWTH = 1.6
EMPTY_PAUSE = 0.06  # seconds after a look that saw no foreground to vote on
FRESH = 0.4  # seconds for which a suggestion is used
MOST_VIEWS = 6  # that vote in one search; a larger rig takes turns
MOST_PLACES = 5  # that are auditioned in one search


class Search:
    def __init__(self, views: Sequence[View], voting: bool) -> None:
        self._views, self._voting = views, voting
        self._needed = min(2, len(views))  # views that must agree on a person
        self.restart()

    def restart(self) -> None:
        self._suggestions: dict[View, tuple[float, Sequence[Hypothesis]]] = {}
        self._next, self._pause, self._turn = -math.inf, PAUSES[0], 0

    def suggest(self, view: View, hypotheses: Sequence[Hypothesis], time: float) -> None:
        self._suggestions[view] = time, hypotheses

    def has_news(self) -> bool:
        return sum(view.survey.news for view in self._views) >= self._needed

    def wanted(self, crowd: Crowd) -> bool:
        return (not crowd.subjects or any(subject.weak for subject in crowd.subjects)
                or (len(crowd.subjects) < crowd.settings.max_people and self.has_news()))

    def due(self, time: float, crowd: Crowd) -> bool:
        if not self.wanted(crowd):
            self._next, self._pause = -math.inf, PAUSES[0]
            return False
        return time >= self._next

    def run(self, time: float, sights: Sequence[Sight], crowd: Crowd) -> None:
        found = self._hypotheses(time, sights, crowd)
        if len(found) < self._needed:
            self._next, self._pause = time + EMPTY_PAUSE * self._voting, PAUSES[0]
            return
        self._suggestions.clear()
        if len(self._views) == 1:
            camera = self._views[0].camera
            people = people_in_view(camera, found[self._views[0]], crowd.known_height, crowd.floor_weight > 0)
        else:
            people = people_in_rig({view.camera: hypotheses for view, hypotheses in found.items()})
        started = [track for candidates in people[:MOST_PLACES] if (track := crowd.consider(candidates, time, sights))]
        for track in started:
            for sight, layers, support in zip(track.fit.sights, track.fit.layers, track.verdict.support, strict=True):
                self._views[sight.view].welcome(layers, support)
        if crowd.subjects:  # what is left over can wait
            self._pause = max(self._pause, PAUSES[1] / 4 * (not any(subject.weak for subject in crowd.subjects)))
        self._next, self._pause = time + self._pause, min(PAUSE_GROWTH * self._pause, PAUSES[1])

    def _hypotheses(self, time: float, sights: Sequence[Sight], crowd: Crowd) -> dict[View, Sequence[Hypothesis]]:
        found = {view: hypotheses for view, (stamp, hypotheses) in self._suggestions.items()
                 if hypotheses and abs(time - stamp) < FRESH}
        self._turn += 1
        for index in range(len(sights)):
            view = self._views[sights[(index + self._turn * (len(sights) > MOST_VIEWS)) % len(sights)].view]
            if (self._voting or view.outlined) and len(found) < MOST_VIEWS:
                hypotheses = view.propose(list(crowd.layers_in(view.index, sound=True).values()))
                found |= {view: hypotheses} if hypotheses else {}
        return found
