"""Everybody who is tracked: following them, letting them in and letting them go."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kde_tracker.body.surface import Body
from kde_tracker.errors import InputError
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.settings import TrackerSettings
from kde_tracker.silhouette.layers import Layers
from kde_tracker.silhouette.palette import Palettes, likeness
from kde_tracker.tracking.audition import Audition
from kde_tracker.tracking.candidates import Candidate
from kde_tracker.tracking.expectation import ShapeBelief
from kde_tracker.tracking.fit import Fit, Other, Sight
from kde_tracker.tracking.foresight import Foresight
from kde_tracker.tracking.roster import SAME_CLOTHES, Roster
from kde_tracker.tracking.subject import Subject
from kde_tracker.tracking.track import Track
from kde_tracker.tracking.verdict import merit

SPARE_SLOTS = 4  # for rivals and auditions
PERSONAL_SPACE = 0.35  # metres between the pelvises of two people
STRAYING = 1.0  # metres from a weak track within which a new fit is taken for the same person
CLOSE_RIVAL = 0.04  # the share of the best fit's merit within which another is followed too
LONGEST_STEP = 0.25  # seconds between frames that a track always bridges
FLOOR_WEIGHT = 1 / 0.015**2


class Crowd:
    def __init__(self, views: int, settings: TrackerSettings, prior: MotionPrior, body: Body | None, has_floor: bool
                 ) -> None:
        self.settings, self._prior, self._body = settings, prior, body
        self.subjects: list[Subject] = []  # longest tracked first
        self._slots = range(settings.max_people + SPARE_SLOTS)
        self.palettes = Palettes(views, len(self._slots))
        self.floor_weight = FLOOR_WEIGHT if has_floor and views == 1 else 0.0
        self._roster = Roster()

    @property
    def known_height(self) -> float:
        return self._body.height if self._body else self.settings.height

    def follow(self, time: float, sights: Sequence[Sight], crowded: bool) -> None:
        """Predict everybody, fit each among the others, and drop whoever has been hidden for too long."""
        for subject in self.subjects:
            for track in subject.tracks:
                track.predict(time)
        for subject in list(self.subjects):
            if subject.track.gap <= self.settings.hidden_time + LONGEST_STEP:
                subject.follow(sights, self._others(subject), crowded, self.palettes)
            if time - subject.track.last_seen > self.settings.hidden_time or self._doubles(subject):
                self._dismiss(subject)

    def consider(self, candidates: Sequence[Candidate], time: float, sights: Sequence[Sight]) -> Track | None:
        """Audition one person's rival poses. Returns the track that this starts or renews, if any."""
        place = candidates[0].points[0]
        nearest = min(self.subjects, key=lambda subject: subject.track.distance_to(place), default=None)
        distance = nearest.track.distance_to(place) if nearest else np.inf
        strayed = nearest if nearest and nearest.weak and distance < STRAYING else None
        if not strayed and (distance < PERSONAL_SPACE or len(self.subjects) >= self.settings.max_people):
            return None
        body = self._body or (strayed.track.body if strayed and not strayed.track.shape else None)
        shape = None if body else ShapeBelief.of_anybody(self.settings.height)
        slots = self._free_slots()
        if not slots:
            return None
        self.palettes.forget(slots[0])
        fits = Audition(sights, slots[0], self._others(strayed), shape, body, self.floor_weight).hold(candidates)
        if not fits:
            return None
        merits = [merit(fit, place) for fit in fits]
        close = [fit for fit, value in zip(fits, merits, strict=True) if value > (1 - CLOSE_RIVAL) * merits[0]]
        tracks = [self._start(fit, slot, time, shape) for fit, slot in zip(close, slots[:-1] or slots, strict=False)]
        return self._admit(tracks, strayed)

    def layers_in(self, view: int, redraw: bool = False, sound: bool = False) -> dict[int, Layers]:
        """By slot, the layers around each person seen in this frame's image of a view; only the `sound`, if asked."""
        fits = [subject.track.fit.redraw() if redraw else subject.track.fit for subject in self.subjects
                if not (subject.weak if sound else subject.track.hidden)]
        return {fit.slot: layers for fit in fits for sight, layers in zip(fit.sights, fit.layers, strict=True)
                if sight.view == view}

    def body_of(self, person: int) -> Body:
        bodies = {person: known.body for person, known in self._roster.departed.items()}
        bodies |= {subject.id: subject.track.body for subject in self.subjects}
        if person not in bodies:
            raise InputError(f"there is no person {person}; the known ids are {sorted(bodies)}")
        return bodies[person]

    def dismiss_all(self) -> None:
        for subject in list(self.subjects):
            self._dismiss(subject)

    def _start(self, fit: Fit, slot: int, time: float, shape: ShapeBelief | None) -> Track:
        self.palettes.forget(slot)
        track = Track(replace(fit, slot=slot).redraw(), time, shape, self.floor_weight,
                      Foresight(self._prior, self.settings))
        track.learn_colours(self.palettes)
        return track

    def _admit(self, tracks: list[Track], strayed: Subject | None) -> Track | None:
        """A weak track nearby or in the same clothes is the same person, and the new tracks challenge it."""
        track, signature = tracks[0], self.palettes.signature(tracks[0].slot)
        subject = strayed or next((subject for subject in self.subjects if subject.weak and likeness(
            signature, self.palettes.signature(subject.track.slot)) > SAME_CLOTHES), None)
        if subject is None:
            if any(other.track.distance_to(track.inertia.pose.position) < PERSONAL_SPACE for other in self.subjects):
                return None
            subject = Subject(self._roster.admit(track.body, signature), track)
            self.subjects.append(subject)
        elif subject.track.hidden or track.verdict.health > subject.track.verdict.health + 0.1:
            subject.track = track
        else:
            return None
        subject.rivals = dict.fromkeys(tracks[1:], 0.0)
        return track

    def _others(self, subject: Subject | None) -> list[Other]:
        return [Other(other.track.slot, other.track.vertices()) for other in self.subjects if other is not subject]

    def _doubles(self, subject: Subject) -> bool:
        """Whether this track has slid onto somebody who is tracked better."""
        return any(other.track.distance_to(subject.track.inertia.pose.position) < PERSONAL_SPACE / 3
                   and other.track.verdict.health >= subject.track.verdict.health
                   for other in self.subjects if other is not subject)

    def _free_slots(self) -> list[int]:
        taken = {track.slot for subject in self.subjects for track in subject.tracks}
        return [slot for slot in self._slots if slot not in taken][:SPARE_SLOTS]

    def _dismiss(self, subject: Subject) -> None:
        self.subjects.remove(subject)
        self._roster.remember(subject.id, subject.track.body, self.palettes.signature(subject.track.slot))
