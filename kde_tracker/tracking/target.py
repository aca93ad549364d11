"""One person: their identity, and the rival hypotheses of their pose."""

from collections.abc import Callable, Sequence

import numpy as np

from kde_tracker.appearance.palette import Palettes
from kde_tracker.appearance.parts import REGION_JOINTS
from kde_tracker.appearance.stillness import Stillness
from kde_tracker.fitting.kalman import Belief
from kde_tracker.fitting.optimiser import Posed
from kde_tracker.fitting.terms.motion import Predictor
from kde_tracker.fitting.terms.votes import Vote
from kde_tracker.tracking import score
from kde_tracker.tracking.floor import FloorCheck
from kde_tracker.tracking.frames import Frame
from kde_tracker.tracking.identity import FIT_TIME
from kde_tracker.tracking.moves import disagreement, look_alike, move_toward
from kde_tracker.tracking.track import State, TrackHypothesis

MOST_HYPOTHESES = 3
SAME_POSE, WORTH_TRYING = 0.05, 0.075  # metres by which some joint must differ: to keep a rival, and to make one
CONTEST_TIME = 1.0  # seconds for which a rival is followed without taking over
TEACHING = 0.75  # of the usual support: the least of a frame that teaches the shape and the prior
TEACHING_OUTLINE = 0.15  # the share of a region's outline on edges from which it teaches its colours
COLOUR_STRIDE = 7  # every so-manieth layer cell teaches
IN_VIEW_RATE = 0.6  # of the way to each look's word on what is in view
DOUBT_RATE = 0.4  # of the way to each look's word on a pose
LOOK_SECONDS = 0.05  # for which a look counts toward how well a person usually fits
CONFIDENT = 0.5  # the usual support from which tracked motion may join the prior


def differ(posed: Posed, other: Posed, metres: float = SAME_POSE) -> bool:
    return bool(np.abs(posed.joints - other.joints).max() > metres)


class Target:
    """`hypotheses` has the leader first. Only the leader is published, and only it teaches."""

    def __init__(self, hypotheses: Sequence[TrackHypothesis], palettes: Palettes, new_predictor: Callable[[], Predictor]
                 ) -> None:
        self.hypotheses, self.identity = list(hypotheses), hypotheses[0].identity
        self._palettes, self._new_predictor = palettes, new_predictor
        self.started, self._lessons = hypotheses[0].born, 0
        self.vouched = False  # whether their voter can tell people from things; if not, a miss says little
        self.disputed = False  # whether the last look disagreed with the leader, or missed them
        self.stillness, self.floor = Stillness(), FloorCheck()

    @property
    def leader(self) -> TrackHypothesis:
        return self.hypotheses[0]

    @property
    def confirmed(self) -> bool:
        return self.identity.id is not None

    @property
    def _teaches(self) -> bool:
        leader = self.leader
        supported = leader.agreement.support.max(initial=0) > TEACHING * self.identity.support
        return supported and not (leader.hidden or leader.slipping)

    def predict(self, frame: Frame, grow_prior: bool) -> None:
        sure = self.confirmed and self._teaches and not self.disputed and self.identity.support > CONFIDENT
        for track in self.hypotheses:
            track.predict(frame, teach=grow_prior and sure and track is self.leader)

    def update(self, frame: Frame) -> None:
        """Fit every hypothesis to the frame, and score it."""
        leader = self.leader
        shape = self.identity.shape_due(frame.time) if self.confirmed and not self.disputed else None
        gains = []
        for track in self.hypotheses:
            before = track.now.evidence
            fit = track.update(frame, shape if track is leader else None)
            if shape and track is leader and self._teaches:
                self.identity.learn_shape(fit, frame.time)
            gains.append(track.now.evidence - before)
        self._add(gains, score.of_silhouette(leader) * leader.seconds if frame.sights and not leader.hidden else 0.0)

    def hear(self, rivals: Sequence[Vote], presence: float, view: int, frames: Sequence[Frame]) -> None:
        """Take a look's votes for this person in the first of `frames`, which reach to the present."""
        time, leader = frames[0].time, self.leader
        self.vouched = bool(presence)
        strongest = max(rivals, key=lambda vote: vote.weight)
        self.identity.in_view[view] += IN_VIEW_RATE * (strongest.in_view - self.identity.in_view[view])
        gains = []
        for track in self.hypotheses:
            gains.append(track.hold(view, rivals, track.at(time)))
            track.update(frames[-1])
            track.doubt += DOUBT_RATE * (disagreement(strongest, track.at(time)).any() - track.doubt)
        then = leader.at(time)
        self.disputed = bool(disagreement(leader.votes[view].vote, then).any())
        move = look_alike(then, strongest.origin if len(frames[0].sights) == 1 else None)
        if all(disagreement(strongest, track.at(time)).any() for track in self.hypotheses):
            move = move if move and not self.disputed else move_toward(strongest, then)
        if move and all(differ(Posed(move.pose, self.identity.body), track.at(time).posed, WORTH_TRYING)
                        for track in self.hypotheses):
            rival, log_likelihood = self._rival(move, then, rivals, view, frames)
            self.hypotheses.append(rival)
            gains.append(log_likelihood)
        views = max(len(frames[-1].sights), 1)
        self._add([score.of_votes(gain - gains[0], views, presence) for gain in gains], score.of_presence(presence))
        if self.leader.agreement.support.size:  # however poorly they fit, the voter has seen them so
            self.identity.note_fit(self.leader.agreement.outline, self.leader.agreement.support.max(), LOOK_SECONDS)

    def miss(self, view: int, share: float) -> None:
        """A close look found nobody, where this `share` of the person should have shown."""
        self.disputed = True
        if len(self.identity.in_view) > 1:  # the other cameras carry on without this one
            self.identity.in_view[view] *= 1 - IN_VIEW_RATE * self.vouched
        for track in self.hypotheses:
            track.doubt += DOUBT_RATE * share * (1 - track.doubt)
        self._add([0.0] * len(self.hypotheses), score.MISS * share * self.vouched)

    def select(self) -> None:
        """Let the best hypothesis lead, once it is clearly so. The one that it overtakes stays as a rival."""
        best = max(self.hypotheses, key=lambda track: track.score)
        if best.score > self.leader.score + score.SWITCH * self.confirmed:
            self.leader.born = best.now.time
            self.hypotheses.insert(0, self.hypotheses.pop(self.hypotheses.index(best)))
            self._palettes.fade(self.identity.slot)
        kept = [self.leader]
        for track in sorted(self.hypotheses[1:], key=lambda track: -track.score):
            if (len(kept) < MOST_HYPOTHESES and track.score > self.leader.score - score.BEAM
                    and track.now.time - track.born < CONTEST_TIME and all(
                        differ(track.now.posed, other.now.posed) for other in kept)):
                kept.append(track)
        self.hypotheses, excess = kept, max(self.leader.score - score.SURE, 0.0)
        for track in kept:
            track.score -= excess

    def learn(self, first: bool = False) -> None:
        """Learn the person's colours, and how well they usually fit; much at once from the `first` fit."""
        leader, identity = self.leader, self.identity
        if leader.hidden or not leader.silhouette.sights:
            return
        self._lessons += 1
        identity.note_fit(leader.agreement.outline, leader.agreement.support.max(),
                          FIT_TIME if first else leader.seconds)
        for sight, layers, on_edges in zip(leader.silhouette.sights, leader.silhouette.layers,
                                           leader.agreement.on_edges, strict=True):
            if not self.stillness.moved:
                self.stillness.watch(sight.view, sight.evidence, layers, identity.slot)
            if first or (self._lessons + sight.view) % 2:  # views take turns
                trusted = (identity.in_view[sight.view] > 0.5)[REGION_JOINTS] & (
                    on_edges >= TEACHING_OUTLINE / identity.roughness * (not first))
                self._palettes.learn(sight.view, identity.slot, sight.evidence, layers, trusted,
                                     1 if first else COLOUR_STRIDE, 1 + first)

    def _rival(self, move: Belief, then: State, rivals: Sequence[Vote], view: int, frames: Sequence[Frame]
               ) -> tuple[TrackHypothesis, float]:
        """The hypothesis that a move makes of the leader's state `then`, and its log likelihood under the votes."""
        rival = TrackHypothesis(self.identity, move, self._new_predictor(), then.time)
        rival.doubt = self.leader.doubt
        rival.hold(view, rivals, rival.now)
        rival.update(frames[0])
        log_likelihood = rival.hold(view, rivals, rival.now)
        head_start = score.MOVE_SECONDS * (rival.now.rate - then.rate)
        rival.catch_up(frames[1:])
        lead = head_start + rival.now.evidence - (self.leader.now.evidence - then.evidence)
        rival.score = self.leader.score + score.MOVE + lead
        return rival, log_likelihood

    def _add(self, for_poses: Sequence[float], for_person: float) -> None:
        for track, gain in zip(self.hypotheses, for_poses, strict=True):
            track.score += for_person + gain - for_poses[0]
