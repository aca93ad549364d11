"""A person with an id: their track, and for a while its rivals, until the images decide between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from kde_tracker.appearance.palette import Palettes
from kde_tracker.tracking.fit import Other, Sight
from kde_tracker.tracking.liveness import Probation
from kde_tracker.tracking.track import Track

CONTEST_TIME, JUDGING_INTERVAL = 0.9, 0.08  # seconds
CLEAR = 0.19  # the most by which one frame can favour a track, in `standing`
DECISIVE = 0.011  # seconds times merit per view by which a rival must trail to be dropped early
OVERTAKING = 0.006  # and by which it must lead to take over
BACKWARDS, SIDEWAYS = 0.45, 0.45  # metres a second
SLANT = 0.6  # the tangent of the angle off their heading from which somebody goes sideways
LONGEST_TRUST = 20.0  # seconds between challenges
WEAK, MISSHAPEN = 0.6, 0.47  # the `Verdict.health` and the `Form.likeness` below which a fresh start is sought


@dataclass
class Subject:
    id: int | None  # None while on probation
    track: Track
    rivals: dict[Track, float] = field(default_factory=dict)  # each with its lead so far
    probation: Probation | None = None
    _trust_time: float = 0.25  # seconds
    _trusted_until: float = -math.inf
    _unjudged: float = 0.0  # seconds since the rivals were last compared

    @property
    def tracks(self) -> list[Track]:
        return [self.track, *self.rivals]

    @property
    def weak(self) -> bool:
        track = self.track
        return (track.hidden or track.verdict.health < WEAK or track.form.likeness < MISSHAPEN
                or (len(track.fit.sights) == 1 and track.form.slipping and not self.rivals))

    def due_for_challenge(self) -> bool:
        """Whether the track goes the wrong way or has its legs crossed. People do both, so the checks grow rarer."""
        track = self.track
        if self.rivals or track.hidden or track.time < self._trusted_until:
            return False
        crabwise = len(track.fit.sights) == 1 and abs(track.form.sideways) > max(SIDEWAYS, SLANT * track.form.forwards)
        if track.form.forwards > -BACKWARDS and not crabwise and not track.form.crossed:
            return False
        self._trust_time = min(2 * self._trust_time, LONGEST_TRUST)
        self._trusted_until = track.time + self._trust_time
        return True

    def follow(self, sights: Sequence[Sight], others: Sequence[Other], crowded: bool, palettes: Palettes) -> None:
        for track in self.tracks:
            track.follow(sights, others, crowded)
        self._unjudged += self.track.step * bool(self.rivals)
        if self.rivals and sights and self._unjudged >= JUDGING_INTERVAL:
            self._judge(len(sights))
        for track in self.tracks:
            track.learn_colours(palettes)

    def _judge(self, views: int) -> None:
        leader, seconds, self._unjudged = self.track, min(self._unjudged, 2 * JUDGING_INTERVAL), 0.0
        merits = {track: track.standing(leader.inertia.pose.position) for track in self.tracks}
        leads = {rival: lead + seconds * CLEAR * math.tanh((merits[rival] - merits[leader]) / CLEAR)
                 for rival, lead in self.rivals.items()}
        best = max(leads, key=leads.__getitem__)
        if leads[best] > OVERTAKING:
            self.track, margin = best, leads[best]
            leads = {track: lead - margin for track, lead in {**leads, leader: 0.0}.items() if track is not best}
        self.rivals = {rival: lead for rival, lead in leads.items() if lead > -DECISIVE / views
                       and rival.time - rival.born < CONTEST_TIME and not rival.resembles(self.track)}
