"""A newcomer's first hypotheses: their size from the votes alone, and then each rival pose fitted to the images."""

from collections.abc import Callable, Sequence

import numpy as np

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.body.inverse import pose_through
from kde_tracker.body.skeleton import N_JOINTS
from kde_tracker.body.surface import Body
from kde_tracker.fitting.kalman import RELEASED_SPREAD, STILL, Belief
from kde_tracker.fitting.optimiser import Posed, Term, minimise
from kde_tracker.fitting.shape import ShapeBelief
from kde_tracker.fitting.terms.contact import FloorTerm
from kde_tracker.fitting.terms.motion import MotionTerm, Predictor
from kde_tracker.fitting.terms.posture import PostureTerm
from kde_tracker.fitting.terms.silhouette import CATCHING, SilhouetteTerm
from kde_tracker.fitting.terms.votes import VotesTerm, likeliest
from kde_tracker.tracking import score
from kde_tracker.tracking.frames import Frame
from kde_tracker.tracking.identity import Identity
from kde_tracker.tracking.target import MOST_HYPOTHESES
from kde_tracker.tracking.track import TrackHypothesis
from kde_tracker.tracking.triangulation import Newcomer

STEPS = (None,) * 4
LOOSE = np.diag(0.1 / RELEASED_SPREAD**2)  # the precision of the first guess at a pose, while the height is found
VAGUE_SAY = 0.2  # of the votes of a voter that sees only silhouettes, in the choice between first poses


def identity_of(newcomer: Newcomer, slot: int, views: int, body: Body | None, height: float) -> Identity:
    """With the given `body`, or `height` in metres; else with the height that the votes give, if they can."""
    in_view = np.ones((views, N_JOINTS))
    for detection in newcomer.detections:
        in_view[detection.view] = detection.rivals[0].in_view
    measured = any(detection.measured for detection in newcomer.detections)
    known = {"sized": bool(body or height or measured), "measured": measured}
    if body:
        return Identity(slot, body, None, in_view, newcomer.on_floor, **known)
    height = height or newcomer.height * (views == 1 and not newcomer.on_floor and not measured)
    body, shape = Body(height or newcomer.height), ShapeBelief.of_anybody(height)
    if not (height or measured):
        points, errors = newcomer.poses[0]
        posed = Posed(pose_through(points, body, errors), body)
        terms: list[Term] = [MotionTerm(posed.pose, LOOSE), PostureTerm(1.0),
                             *(VotesTerm.of(likeliest(one.rivals, posed)[0], posed) for one in newcomer.detections)]
        body = minimise(terms + [FloorTerm()] * newcomer.on_floor, posed, STEPS, shape.of_height, len(STEPS)).posed.body
    return Identity(slot, body, shape, in_view, newcomer.on_floor, **known)


def first_hypotheses(newcomer: Newcomer, identity: Identity, frame: Frame, cameras: Sequence[CameraState],
                     new_predictor: Callable[[], Predictor]) -> list[TrackHypothesis]:
    """Fitted to the `frame` that the newcomer was seen in, and scored; the best first."""
    starts = [Posed(pose_through(points, identity.body, errors), identity.body) for points, errors in newcomer.poses]
    silhouette = SilhouetteTerm(frame.sights, identity.slot, frame.bodies, STILL, identity.in_view)
    silhouette.draw(starts[0])
    for sight, layers in zip(frame.sights, silhouette.layers, strict=True):
        cameras[sight.view].welcome(sight.evidence, layers, identity.slot)

    def fitted(start: Posed, shape: ShapeBelief | None = None) -> tuple[TrackHypothesis, Posed]:
        track = TrackHypothesis(identity, Belief.about(start.pose), new_predictor(), frame.time)
        for one in newcomer.detections:
            track.hold(one.view, one.rivals, track.now)
        posed = track.update(frame, shape, len(CATCHING)).posed
        votes = sum(likeliest(one.rivals, posed)[1] for one in newcomer.detections)
        say = 1.0 if newcomer.detections[0].presence else VAGUE_SAY
        track.score = score.MOVE_SECONDS * track.now.rate + say * votes
        return track, posed

    # Each rival first finds its own height; the best one's then holds for all.
    rough = sorted((fitted(start, identity.shape and identity.shape.of_height) for start in starts),
                   key=lambda pair: -pair[0].score)
    identity.body = rough[0][1].body
    tracks = [fitted(posed)[0] for _, posed in rough[:MOST_HYPOTHESES]]
    tracks.sort(key=lambda track: -track.score)
    best = tracks[0].score
    for track in tracks:
        track.score -= best
    presence = sum(score.of_presence(one.presence) for one in newcomer.detections)
    first = presence or score.FIRST_SECONDS * score.of_silhouette(tracks[0])
    for track in tracks:
        track.score += first
    return tracks
