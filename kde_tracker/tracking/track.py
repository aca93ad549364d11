"""One hypothesis of one person's motion: a Kalman filter whose update is the minimum of the energy."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import farthest_move
from kde_tracker.body.pulls import step_between
from kde_tracker.body.skeleton import N_JOINTS, N_STATE
from kde_tracker.fitting.algebra import inverse
from kde_tracker.fitting.kalman import Belief
from kde_tracker.fitting.optimiser import Fit, Posed, Term, minimise
from kde_tracker.fitting.shape import ShapeBelief
from kde_tracker.fitting.terms.balance import BalanceTerm
from kde_tracker.fitting.terms.contact import FloorTerm, FootingTerm
from kde_tracker.fitting.terms.depth import DepthTerm
from kde_tracker.fitting.terms.flow import follow_patches
from kde_tracker.fitting.terms.motion import MotionTerm, Predictor
from kde_tracker.fitting.terms.posture import PostureTerm
from kde_tracker.fitting.terms.silhouette import CATCHING, FOLLOWING, KEEPING_UP, SilhouetteTerm
from kde_tracker.fitting.terms.votes import CHEST, Vote, VotesTerm, likeliest
from kde_tracker.geometry.camera import CENTRE
from kde_tracker.tracking import score
from kde_tracker.tracking.frames import Frame
from kde_tracker.tracking.identity import Identity

MEMORY = 1.5  # seconds of its past that a hypothesis keeps, for votes that come late
POSTURE_TIME = 0.035  # seconds over which the resting posture pulls with its full weight
BALANCE = 0.3  # the weight of the balance term, which the votes can thus overrule
VOTE_TIME = 0.1  # seconds over which a vote counts once
VOTE_POWER = 2.0  # of the roughness, by which it counts more where a lone camera's outline fits poorly
VOTE_LIFE = 1.0  # seconds after which it is dropped
# A carried vote's deviations grow by metres a second, and by shares of the way across and along the line of sight.
DRIFT, SLIP = 0.05, (0.2, 0.4)
UNSURE = 0.05  # seconds since the last fit from which the silhouette's lines reach farther
CLOSE_OUTLINE, WELL_PREDICTED = 0.57, 0.018  # a fit with this much on edges, that moved less (metres), needs one stage
SLIPPING = 0.5  # of a person's usual share of the outline on edges
VISIBLE = 0.35  # of a person's usual support; with less, the images do not show them
FLOW_STEPS = (None,) * 3


class State(NamedTuple):
    """A hypothesis at one time."""

    time: float
    belief: Belief
    posed: Posed
    travel: Array  # (N_JOINTS, 3), metres: the sum of each joint's predicted steps
    path: Array  # (N_JOINTS,), metres: the sum of their lengths
    rate: float = 0.0  # `score.of_images` in this frame
    evidence: float = 0.0  # and its sum over time


class HeldVote(NamedTuple):
    vote: Vote
    term: VotesTerm  # in its own image
    then: State  # the hypothesis at that time


class TrackHypothesis:
    """It starts from a rough `belief` at `time`, and has a pose once `update` has been given that frame."""

    def __init__(self, identity: Identity, belief: Belief, predictor: Predictor, time: float) -> None:
        self.identity, self.predictor = identity, predictor
        self.score = 0.0  # log odds against "nobody here"
        self.born = self.last_seen = time
        start = State(time, belief, Posed(belief.pose, identity.body), np.zeros((N_JOINTS, 3)), np.zeros(N_JOINTS))
        self.states, self._predicted = deque([start]), start
        self.votes: dict[int, HeldVote] = {}  # the latest, by view
        self.seconds = 0.0  # since the frame before
        self.doubt = 0.0  # from 0 to 1: how far the latest looks have disagreed with it
        self._previous, self._seen_before, self._moved, self._outline = start, -math.inf, math.inf, 1.0

    @property
    def now(self) -> State:
        return self.states[-1]

    @property
    def hidden(self) -> bool:
        return self.last_seen < self.now.time

    @property
    def slipping(self) -> bool:
        """Whether the last fit was much worse than this person's usually are."""
        return self._outline < SLIPPING * self.identity.outline

    def at(self, time: float) -> State:
        return min(self.states, key=lambda state: abs(state.time - time))

    def hold(self, view: int, rivals: Sequence[Vote], then: State) -> float:
        """Take the rival that best suits the state `then` for this view's vote. Returns the look's log likelihood."""
        vote, log_likelihood = likeliest(rivals, then.posed)
        self.votes[view] = HeldVote(vote, VotesTerm.of(vote, then.posed), then)
        return log_likelihood

    def predict(self, frame: Frame, teach: bool = False) -> None:
        """Go forward to this frame, by the motion prior and the optical flow. With `teach`, the prior may grow."""
        last = self._previous = self.now
        self.seconds, self._seen_before = frame.time - last.time, self.last_seen
        belief = self.predictor.predict(last.belief, last.time, self.seconds, teach)
        if len(frame.sights) == 1 and not self.hidden:  # a rig gains nothing by it
            belief = self._with_flow(belief, frame)
        posed = Posed(belief.pose, self.identity.body)
        step = posed.joints - last.posed.joints
        self._predicted = State(frame.time, belief, posed, last.travel + step,
                                last.path + np.linalg.norm(step, axis=1), evidence=last.evidence)
        self.states.append(self._predicted)
        while frame.time - self.states[0].time > MEMORY:
            self.states.popleft()
        self.votes = {view: held for view, held in self.votes.items() if frame.time - held.then.time < VOTE_LIFE}

    def update(self, frame: Frame, shape: ShapeBelief | None = None, shape_stages: int = 1) -> Fit:
        """Fit the predicted pose to the frame; again, if votes have come. If nothing shows the person, it stands."""
        predicted, identity = self._predicted, self.identity
        precision = inverse(predicted.belief.pose_covariance)
        others = {slot: vertices for slot, vertices in frame.bodies.items() if slot != identity.slot}
        silhouette = SilhouetteTerm(frame.sights, identity.slot, others, predicted.belief.velocity,
                                    identity.outline_weights)
        close = self._moved < WELL_PREDICTED and self._outline > CLOSE_OUTLINE
        young = len(self.states) <= 2  # its velocity is still unknown
        unsure = frame.time - self._seen_before > UNSURE or self.slipping or young
        stages = CATCHING if unsure else KEEPING_UP if close else FOLLOWING
        self.vote_terms = {view: self._carried(held) for view, held in self.votes.items()}
        terms: list[Term] = [silhouette, DepthTerm(silhouette), *self.vote_terms.values(),
                             self.predictor.term(predicted.belief.pose, precision), *self._body_terms(frame)]
        fit = minimise(terms, predicted.posed, stages, shape, shape_stages)
        self.silhouette, self.agreement = silhouette, silhouette.agreement()
        self._moved, self._outline = farthest_move(predicted.posed.frames, fit.posed.frames), self.agreement.outline
        voted = any(state.time > self._seen_before for _, _, state in self.votes.values())
        if voted or self.agreement.support.max(initial=0) > VISIBLE * identity.support:
            covariance = inverse(fit.hessian)[:N_STATE, :N_STATE].copy()
            belief = predicted.belief.corrected(fit.posed.pose, covariance, precision)
            posed = Posed(belief.pose, identity.body) if shape else fit.posed
            self.states[-1], self.last_seen = predicted._replace(belief=belief, posed=posed), frame.time
        else:
            self.states[-1] = predicted
        rate = score.of_images(self)
        self.states[-1] = self.now._replace(rate=rate, evidence=predicted.evidence + rate * self.seconds)
        return fit

    def catch_up(self, frames: Sequence[Frame]) -> None:
        for frame in frames:
            self.predict(frame)
            self.update(frame)

    def _carried(self, held: HeldVote) -> VotesTerm:
        """A vote, carried from its own image to this frame by the predicted motion since."""
        now, (vote, term, then) = self._predicted, held
        carried, age = now.travel - then.travel, now.time - then.time
        say = self.identity.roughness**VOTE_POWER if len(self.identity.in_view) == 1 else 1.0
        return VotesTerm(vote.origin, term.points + carried,
                         np.hypot(vote.deviations, DRIFT * age + np.outer(now.path - then.path, SLIP)),
                         math.dist(vote.points[CHEST] + carried[CHEST], vote.origin),
                         min(self.seconds / VOTE_TIME * say, 1.0) or 1.0)

    def _body_terms(self, frame: Frame) -> list[Term]:
        """What holds for any body. One camera needs more of it, since it cannot see depth."""
        seconds = self.seconds or VOTE_TIME
        terms: list[Term] = [PostureTerm(min(seconds / POSTURE_TIME, 1.0))]
        if len(frame.sights) == 1:
            terms.append(BalanceTerm(BALANCE * seconds, self._predicted.belief.velocity))
            if self.seconds:
                viewpoint = frame.sights[0].evidence.camera[CENTRE:CENTRE + 3]
                terms.append(FootingTerm(self._previous.posed.joints, viewpoint, self.seconds))
        return terms + [FloorTerm()] * self.identity.on_floor

    def _with_flow(self, belief: Belief, frame: Frame) -> Belief:
        """The predicted `belief`, once the flow since the last images has measured its velocity."""
        before, (sight,) = self.silhouette, frame.sights
        if [earlier.view for earlier in before.sights] != [sight.view]:
            return belief
        old, new = before.sights[0].evidence, sight.evidence
        posed, precision = Posed(belief.pose, self.identity.body), inverse(belief.velocity_covariance)
        flow = follow_patches((old.camera, new.camera), (old.image, new.image),
                              (self.now.posed.vertices, posed.vertices), before.normals, before.layers[0],
                              self.identity.slot, self.identity.in_view[sight.view])
        fit = minimise([flow, MotionTerm(belief.pose, precision / self.seconds**2)], posed, FLOW_STEPS)
        return belief.moved(step_between(belief.pose, fit.posed.pose) / self.seconds,
                            inverse(fit.hessian) / self.seconds**2, precision)
