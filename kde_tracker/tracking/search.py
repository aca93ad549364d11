"""When to vote, and turning the votes into tracks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kde_tracker.tracking.algebra import on_one_thread
from kde_tracker.tracking.ballot import GUISES, Guise, vote
from kde_tracker.tracking.candidates import people_in_rig, people_in_view
from kde_tracker.tracking.crowd import Crowd
from kde_tracker.tracking.fit import Sight
from kde_tracker.tracking.view import View
from kde_tracker.voting.hypothesis import Hypothesis

PAUSE_GROWTH = 1.7
EMPTY_PAUSE = 0.05  # seconds after a look that saw nothing to vote on, if nobody is tracked
SETTLING = 0.06  # seconds that a new track gets to prove itself
FRESH, STALE = 0.4, 2.0  # seconds for which a suggestion is used: while somebody is tracked, and while nobody is
MOST_VIEWS = 6  # that vote in one search; a larger rig takes turns
MOST_PLACES = 4  # that are auditioned in one search


@dataclass
class Need:
    """A reason to search. While it lasts, or keeps coming back, the pauses between searches grow."""

    first_pause: float  # seconds
    longest_pause: float
    memory: float  # seconds for which it must be absent before it counts as new
    searches: int = 0
    last_felt: float = -math.inf

    def feel(self, time: float) -> None:
        self.searches *= time - self.last_felt <= self.memory
        self.last_felt = time

    @property
    def pause(self) -> float:
        return min(self.first_pause * PAUSE_GROWTH ** min(self.searches, 30), self.longest_pause)


class Search:
    def __init__(self, views: Sequence[View], voting: bool) -> None:
        self._views, self._voting = views, voting
        self._needed = min(2, len(views))  # views that must agree on a person
        self.restart()

    def restart(self) -> None:
        self._suggestions: dict[View, tuple[float, Sequence[Hypothesis]]] = {}
        self._lost, self._news, self._weak = Need(0.002, 0.6, 0.3), Need(0.1, 0.6, 1.0), Need(0.25, 3.0, 2.0)
        self._last = self._not_before = -math.inf
        self._turn = 0

    def suggest(self, view: View, hypotheses: Sequence[Hypothesis], time: float) -> None:
        self._suggestions[view] = time, hypotheses

    def has_news(self) -> bool:
        return sum(view.survey.news for view in self._views) >= self._needed

    def needs(self, crowd: Crowd) -> list[Need]:
        lost = not crowd.subjects or any(subject.track.hidden for subject in crowd.subjects)
        news = len(crowd.subjects) < crowd.settings.max_people and self.has_news()
        weak = any(subject.weak for subject in crowd.subjects)
        return [need for need, felt in ((self._lost, lost), (self._news, news), (self._weak, weak)) if felt]

    def run_if_due(self, time: float, sights: Sequence[Sight], crowd: Crowd) -> None:
        needs = self.needs(crowd)
        for need in needs:
            need.feel(time)
        pause = 0.0 if self._waiting() else min((need.pause for need in needs), default=math.inf)
        if not needs or time < max(self._last + pause, self._not_before):
            return
        guise = GUISES[max(need.searches for need in needs) % len(GUISES) if not crowd.people or crowd.ailing else 0]
        sights = [sight._replace(evidence=guise.applied(sight.evidence)) for sight in sights]
        found = self._hypotheses(time, sights, crowd, guise)
        if len(found) >= self._needed:
            self._audition(found, time, sights, crowd)
        elif not self._voting or self._waiting():
            return
        elif not crowd.subjects and not found:  # an empty room is no failure
            self._not_before = time + EMPTY_PAUSE
            return
        self._last = time
        for need in needs:
            need.searches += 1

    def _waiting(self) -> bool:
        """Whether a view has held its image back, to compare it with the next."""
        return any(view.sieve.waiting for view in self._views)

    @on_one_thread
    def _hypotheses(self, time: float, sights: Sequence[Sight], crowd: Crowd, guise: Guise
                    ) -> dict[View, Sequence[Hypothesis]]:
        found = {view: hypotheses for view, (stamp, hypotheses) in self._suggestions.items()
                 if hypotheses and abs(time - stamp) < (FRESH if crowd.subjects else STALE)}
        patient = not self._waiting()  # not twice in a row: a slow camera would wait for ever
        for view in self._views:
            view.sieve.waiting = False
        self._turn += len(sights) > MOST_VIEWS
        for index in range(len(sights)):
            view = self._views[sights[(index + self._turn) % len(sights)].view]
            if (self._voting or view.sighted) and len(found) < MOST_VIEWS:
                hypotheses = vote(view, list(crowd.layers_in(view.index, sound=True).values()), guise, patient)
                found |= {view: hypotheses} if hypotheses else {}
        return found

    @on_one_thread
    def _audition(self, found: dict[View, Sequence[Hypothesis]], time: float, sights: Sequence[Sight], crowd: Crowd
                  ) -> None:
        self._suggestions.clear()
        if len(self._views) == 1:
            camera = self._views[0].camera
            people = people_in_view(camera, found[self._views[0]], crowd.known_height, crowd.floor_weight > 0)
        else:
            people = people_in_rig({view.camera: hypotheses for view, hypotheses in found.items()})
        vouched = any(view.sighted for view in found)
        likely_colours = [view.sieve.colours for view in found if view.sieve.colours is not None]
        busy, held = bool(crowd.people) and not crowd.ailing, crowd.auditions
        for candidates in people[:MOST_PLACES] if sights else ():
            if busy and crowd.auditions > held:  # whoever is tracked should not wait for more than one
                break
            if track := crowd.consider(candidates, time, sights, vouched, likely_colours):
                self._not_before = time + SETTLING
                fit = track.fit
                for sight, layers, support in zip(fit.sights, fit.layers, track.verdict.support, strict=True):
                    self._views[sight.view].welcome(layers, support)
