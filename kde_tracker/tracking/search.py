"""When to vote, and turning the votes into tracks."""

import math
from collections.abc import Sequence

from kde_tracker.tracking.candidates import people_in_rig, people_in_view
from kde_tracker.tracking.crowd import Crowd
from kde_tracker.tracking.fit import Sight
from kde_tracker.tracking.view import GUISES, Guise, View
from kde_tracker.voting.hypothesis import Hypothesis

PAUSES = (0.002, 0.6)  # seconds after a search that found nobody, at first and at most
SETTLING = 0.06
IDLE_PAUSE = 3.0  # and at most if it is only for a track that fits poorly
PAUSE_GROWTH = 1.7
EMPTY_PAUSE = 0.015  # seconds after a look that saw no foreground to vote on
FRESH, STALE = 0.4, 2.0  # seconds for which a suggestion is used: while somebody is tracked, and while nobody is
MOST_VIEWS = 6  # that vote in one search; a larger rig takes turns
MOST_PLACES = 4  # that are auditioned in one search


class Search:
    def __init__(self, views: Sequence[View], voting: bool) -> None:
        self._views, self._voting = views, voting
        self._needed = min(2, len(views))  # views that must agree on a person
        self.restart()

    def restart(self) -> None:
        self._suggestions: dict[View, tuple[float, Sequence[Hypothesis]]] = {}
        self._next, self._pause, self._turn = -math.inf, PAUSES[0], 0
        self._last, self._needs = -math.inf, (0, False, False)

    def suggest(self, view: View, hypotheses: Sequence[Hypothesis], time: float) -> None:
        self._suggestions[view] = time, hypotheses

    def has_news(self) -> bool:
        return sum(view.survey.news for view in self._views) >= self._needed

    def wanted(self, crowd: Crowd) -> bool:
        return (not crowd.subjects or any(subject.weak for subject in crowd.subjects)
                or (len(crowd.subjects) < crowd.settings.max_people and self.has_news()))

    def due(self, time: float, crowd: Crowd) -> bool:
        if not self.wanted(crowd):
            self._next, self._pause, self._turn = -math.inf, PAUSES[0], 0
            return False
        needs = len(crowd.people), self.has_news(), any(subject.track.hidden for subject in crowd.people.values())
        if needs != self._needs and (needs[1] or needs[2] or not needs[0]):  # something has just happened
            self._next, self._pause = min(self._next, self._last + PAUSES[1] / 4), (
                PAUSES[1] / 4 if needs[0] and not needs[2] else PAUSES[0])
        self._needs = needs
        return time >= self._next

    def run(self, time: float, sights: Sequence[Sight], crowd: Crowd) -> None:
        self._last = time
        guise = GUISES[self._turn % len(GUISES) if not crowd.people or crowd.ailing else 0]
        sights = [sight._replace(evidence=guise.applied(sight.evidence)) for sight in sights]
        found = self._hypotheses(time, sights, crowd, guise)
        if len(found) < self._needed:
            self._next = time + self._voting * (PAUSES[1] / 2 if crowd.people and not self._waiting() else EMPTY_PAUSE)
            return
        self._suggestions.clear()
        if len(self._views) == 1:
            camera = self._views[0].camera
            people = people_in_view(camera, found[self._views[0]], crowd.known_height, crowd.floor_weight > 0)
        else:
            people = people_in_rig({view.camera: hypotheses for view, hypotheses in found.items()})
        vouched = any(view.outlined for view in found)
        likely = [view.sieve.colours for view in found if view.sieve.colours is not None]
        started = [track for candidates in people[:MOST_PLACES] if (track := crowd.consider(candidates, time, sights, vouched, likely))]
        for track in started:
            for sight, layers, support in zip(track.fit.sights, track.fit.layers, track.verdict.support, strict=True):
                self._views[sight.view].welcome(layers, support)
        urgent = not crowd.people or self.has_news() or any(subject.track.hidden for subject in crowd.subjects)
        if started:  # give them a moment to prove themselves
            self._pause = max(self._pause, SETTLING)
        self._pause = min(self._pause, PAUSES[1] if urgent else IDLE_PAUSE)
        self._next, self._pause = time + self._pause, PAUSE_GROWTH * self._pause

    def _waiting(self) -> bool:
        return any(view.sieve.waiting for view in self._views)

    def _hypotheses(self, time: float, sights: Sequence[Sight], crowd: Crowd, guise: Guise
                    ) -> dict[View, Sequence[Hypothesis]]:
        found = {view: hypotheses for view, (stamp, hypotheses) in self._suggestions.items()
                 if hypotheses and abs(time - stamp) < (FRESH if crowd.subjects else STALE)}
        patient = not self._waiting()  # not twice in a row: a slow camera would wait for ever
        self._turn += 1
        for index in range(len(sights)):
            sight = sights[(index + self._turn * (len(sights) > MOST_VIEWS)) % len(sights)]
            view = self._views[sight.view]
            if (self._voting or view.outlined) and len(found) < MOST_VIEWS:
                hypotheses = view.propose(list(crowd.layers_in(view.index, sound=True).values()), guise, patient)
                found |= {view: hypotheses} if hypotheses else {}
        return found
