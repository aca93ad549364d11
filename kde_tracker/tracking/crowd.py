"""Everybody who is tracked: following them, letting them in and letting them go."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kde_tracker.appearance.layers import Layers
from kde_tracker.appearance.palette import Palettes, likeness
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import TYPICAL_HEIGHT
from kde_tracker.body.surface import Body
from kde_tracker.errors import InputError
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.algebra import on_one_thread
from kde_tracker.tracking.audition import Audition, floor_under, refitted
from kde_tracker.tracking.candidates import Candidate
from kde_tracker.tracking.expectation import ShapeBelief
from kde_tracker.tracking.fit import Fit, Other, Sight
from kde_tracker.tracking.foresight import Foresight
from kde_tracker.tracking.liveness import PROBATION_TIME, Probation, TurnedAway
from kde_tracker.tracking.roster import SAME_CLOTHES, Departed, Roster
from kde_tracker.tracking.subject import Subject
from kde_tracker.tracking.track import Track

CONTESTANTS, CHALLENGERS = 3, 2  # tracks that start together for a newcomer, and against a proven track
SPARE_SLOTS = 5  # for rivals and auditions
PERSONAL_SPACE = 0.35  # metres between the pelvises of two people
STRAYING = 1.0  # metres from a weak track within which a new fit is taken for the same person
HANDICAP = 0.008  # the lead that a proven track has over a challenger
LONGEST_STEP = 0.25  # seconds between frames that a track always bridges
FAVOUR_TIME = 0.2  # seconds of a contest that the votes are worth
SHAPELESS = 0.25  # the `Form.likeness` below which a track is dropped
FLOOR_WEIGHT = 1 / 0.035**2


class Crowd:
    def __init__(self, views: int, settings: TrackerSettings, prior: MotionPrior, body: Body | None, has_floor: bool
                 ) -> None:
        self.settings, self._prior, self._body = settings, prior, body
        self.subjects: list[Subject] = []  # longest tracked first
        self._slots = range(settings.max_people + SPARE_SLOTS)
        self.palettes = Palettes(views, len(self._slots))
        self.floor_weight = FLOOR_WEIGHT if has_floor and views == 1 else 0.0
        self._scaleless = views == 1 and not has_floor  # nothing then tells size from distance
        self.auditions = 0
        self._roster, self._turned_away = Roster(), TurnedAway()

    @property
    def people(self) -> dict[int, Subject]:
        """The subjects who are known to be people, by id."""
        return {subject.id: subject for subject in self.subjects if subject.id is not None}

    @property
    def ailing(self) -> bool:
        """Whether somebody is hidden, or has never fitted well."""
        return any(subject.track.hidden or (subject.weak and not subject.track.proven) for subject in self.subjects)

    @property
    def known_height(self) -> float:
        """Metres, or 0 if the images are to tell."""
        return self._body.height if self._body else self.settings.height or TYPICAL_HEIGHT * self._scaleless

    def follow(self, time: float, sights: Sequence[Sight], crowded: bool) -> None:
        """Predict everybody, fit each among the others, and drop whoever has been hidden for too long."""
        for subject in self.subjects:
            for track in subject.tracks:
                track.predict(time)
        for subject in list(self.subjects):
            if subject.track.gap <= self.settings.hidden_time + LONGEST_STEP:
                subject.follow(sights, self._others(subject), crowded, self.palettes)
            if self._is_lost(subject):
                self._dismiss(subject)
            elif subject.probation and subject.probation.passed_by(subject.track):
                self._name(subject)
            elif subject.due_for_challenge():
                self._challenge(subject, sights)

    def consider(self, candidates: Sequence[Candidate], time: float, sights: Sequence[Sight], vouched: bool,
                 likely_colours: Sequence[Array]) -> Track | None:
        """Audition one person's rival poses. Returns the track that this starts or renews, if any.

        Unless the network has `vouched` for them or the fit is plain, a newcomer must move before they count.
        """
        place = candidates[0].points[0]
        nearest = min(self.subjects, key=lambda subject: subject.track.distance_to(place), default=None)
        distance = nearest.track.distance_to(place) if nearest else np.inf
        strayed = nearest if nearest and nearest.weak and distance < STRAYING else None
        if not strayed and (distance < PERSONAL_SPACE or len(self.subjects) >= self.settings.max_people):
            return None
        # Somebody who has been followed well keeps their body and their colours.
        known = strayed.track if strayed and strayed.track.proven and not strayed.probation else None
        body = self._body or (known.body if known else None)
        shape = None if body else ShapeBelief.of_anybody(self.known_height)
        slots = self._free_slots()
        if not slots or self._turned_away.shuns(place, time):
            return None
        if known:
            self.palettes.copy(known.slot, slots[0])
        else:
            self.palettes.forget(slots[0], likely_colours)
        self.auditions += 1
        entrants = Audition(sights, slots[0], self._others(strayed), shape, body, self.floor_weight).hold(candidates)
        if not entrants:
            self._turned_away.note(place, time)
            return None
        tracks = [self._start(fit, slot, time, known.shape if known else shape, known)
                  for (_, fit, _), slot in zip(entrants[:CHALLENGERS if known else CONTESTANTS], slots, strict=False)]
        leads = [FAVOUR_TIME * (entrant.favour - max(entrant.favour for entrant in entrants)) for entrant in entrants]
        cluttered = 2 * len(likely_colours) > len(sights)
        return self._admit(dict(zip(tracks, leads, strict=False)), strayed, vouched, cluttered)

    def layers_in(self, view: int, redraw: bool = False, sound: bool = False) -> dict[int, Layers]:
        """By slot, the layers around each person seen in this frame's image of a view; only the `sound`, if asked."""
        fits = [subject.track.fit.redraw() if redraw else subject.track.fit for subject in self.subjects
                if not (subject.weak if sound else subject.track.hidden)]
        return {fit.slot: layers for fit in fits for sight, layers in zip(fit.sights, fit.layers, strict=True)
                if sight.view == view}

    def body_of(self, person: int) -> Body:
        bodies = {person: known.body for person, known in self._roster.departed.items()}
        bodies |= {person: subject.track.body for person, subject in self.people.items()}
        if person not in bodies:
            raise InputError(f"there is no person {person}; the known ids are {sorted(bodies)}")
        return bodies[person]

    def dismiss_all(self) -> None:
        for subject in list(self.subjects):
            self._dismiss(subject)
        self._turned_away = TurnedAway()

    def _start(self, fit: Fit, slot: int, time: float, shape: ShapeBelief | None, like: Track | None = None) -> Track:
        if like:
            self.palettes.copy(like.slot, slot)
        else:
            self.palettes.forget(slot)
        floor_weight = floor_under(fit.pose, fit.body, self.floor_weight)
        track = Track(replace(fit, slot=slot).redraw(), time, shape, floor_weight,
                      Foresight(self._prior, self.settings))
        track.proven = like is not None
        track.learn_colours(self.palettes)
        return track

    def _admit(self, tracks: dict[Track, float], strayed: Subject | None, vouched: bool, cluttered: bool
               ) -> Track | None:
        """A weak track nearby or in the same clothes is the same person, and the new tracks challenge it."""
        track = next(iter(tracks))
        signature = self.palettes.signature(track.slot)
        subject = strayed or next((subject for subject in self.subjects if subject.weak and likeness(
            signature, self.palettes.signature(subject.track.slot)) > SAME_CLOTHES), None)
        if subject is None:
            if any(other.track.distance_to(track.inertia.pose.position) < PERSONAL_SPACE for other in self.subjects):
                return None
            subject = Subject(None, track, probation=Probation(track, cluttered, self.floor_weight > 0))
            self.subjects.append(subject)
        elif subject.track.hidden:
            subject.track = track
        subject.rivals = {rival: lead - tracks.get(subject.track, HANDICAP * subject.track.proven)
                          for rival, lead in tracks.items() if rival is not subject.track}
        if subject.probation and track.verdict.widely_seen and (vouched or subject.probation.is_plain(track)):
            self._name(subject)
        return subject.track

    def _challenge(self, subject: Subject, sights: Sequence[Sight]) -> None:
        """Set a look-alike against a track: with its legs uncrossed, or else facing the other way."""
        track, slots, uncross = subject.track, self._free_slots(), subject.track.form.crossed
        if slots:
            self.palettes.copy(track.slot, slots[0], turned=not uncross)
            shape = None if self._body else ShapeBelief.of_anybody(self.known_height)
            audition = Audition(sights, slots[0], self._others(subject), shape, self._body, self.floor_weight)
            fit = audition.look_alike(replace(track.fit, body=self._body or Body(track.body.height)), uncross)
            rival = Track(fit, track.time, shape, track.floor_weight, Foresight(self._prior, self.settings))
            subject.rivals = {rival: -HANDICAP * (track.proven and not uncross)}

    @on_one_thread
    def _name(self, subject: Subject) -> None:
        """Give an id. Somebody who was here before gets their old one, and their body."""
        track, subject.probation = subject.track, None
        subject.id, known = self._roster.admit(track.body, self.palettes.signature(track.slot))
        if known:
            subject.track, *rivals = (
                self._start(refitted(old.fit, known.body, self.floor_weight), old.slot, old.time, known.shape)
                for old in subject.tracks)
            subject.rivals = dict(zip(rivals, subject.rivals.values(), strict=True))

    def _is_lost(self, subject: Subject) -> bool:
        track = subject.track
        failed = subject.probation and (track.hidden or track.time - track.born > PROBATION_TIME)
        if failed or track.form.likeness < SHAPELESS:
            return True
        walked_out = track.hidden and not track.verdict.in_view and len(track.fit.sights) == len(self.palettes.counts)
        return walked_out or track.time - track.last_seen > self.settings.hidden_time or self._doubles(subject)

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

    @on_one_thread
    def _dismiss(self, subject: Subject) -> None:
        self.subjects.remove(subject)
        track = subject.track
        if subject.id is None:
            self._turned_away.note(track.inertia.pose.position, track.time)
        else:
            self._roster.remember(subject.id, Departed(track.body, track.shape, self.palettes.signature(track.slot)))
