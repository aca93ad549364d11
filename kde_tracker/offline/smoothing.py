"""Tracking a recording with hindsight, in memory that does not grow with its length.

A first pass over the opening seconds learns the people's shapes, the room behind them, and where a lone camera stands.
The second pass tracks from the start. It follows each newcomer backwards through the frames before they were found,
gives the frames of a contest to the rival that won it, and then solves overlapping windows as a whole.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from kde_tracker.arrays import Image
from kde_tracker.fitting.kalman import Belief
from kde_tracker.fitting.terms.motion import Predictor
from kde_tracker.offline.grounding import Grounding
from kde_tracker.offline.refinement import refined
from kde_tracker.tracking.frames import Frame
from kde_tracker.tracking.person import Person
from kde_tracker.tracking.report import Estimate
from kde_tracker.tracking.target import Target
from kde_tracker.tracking.track import TrackHypothesis
from kde_tracker.tracking.tracker import Tracker

OPENING = 6.0  # seconds of the first pass, at most, unless a floor is sought
REACH_BACK = 1.0  # seconds of images kept for following backwards
FOLLOWED = 0.7  # of their usual support, below which a person is followed backwards no further
IMAGE_BYTES = 400 << 20  # or as many as fit in this
BLOCK, LOOK_AHEAD, LOOK_BACK = 4.0, 1.5, 0.5  # seconds that are solved at once, and used after and before them


class Views(Protocol):
    @property
    def index(self) -> int: ...
    @property
    def time(self) -> float: ...
    @property
    def images(self) -> Mapping[str, Image]: ...
    @property
    def extras(self) -> dict[str, Any]: ...


class _Frame(NamedTuple):
    number: int
    time: float
    people: dict[int, Estimate]
    rivals: dict[TrackHypothesis, Estimate]  # what each track of a contest would have said


def track_smoothly(make_tracker: Callable[[], Tracker], replay: Callable[[], Iterable[Views]],
                   grounding: Grounding | None = None) -> Iterator[tuple[int, list[Person]]]:
    """Each frame's number and people. `replay` starts the recording again."""
    tracker = make_tracker()
    _learn_opening(tracker, replay(), grounding)
    reporter = tracker.new_reporter()
    frames: list[_Frame] = []
    done = 0  # frames at the head of the list that have been given out
    past: deque[tuple[_Frame, Frame]] = deque()
    for views in replay():
        tracker.track(views.images, views.time, **views.extras)
        frame = _Frame(views.index, views.time, dict(tracker.estimates), {})
        for person, target in tracker.hypotheses.people.items():
            _revise(tracker, person, target, frame, frames[done:])
            if not target.leader.hidden:
                _follow_backwards(tracker, person, target.leader, past)
        frames.append(frame)
        past.append((frame, _reversed(tracker.frame)))
        size = sum(image.nbytes for image in views.images.values())
        while len(past) > 1 and (views.time - past[0][0].time > REACH_BACK or len(past) * size > IMAGE_BYTES):
            past.popleft()
        if views.time - frames[done].time > BLOCK + LOOK_AHEAD:
            ready = sum(frame.time < views.time - LOOK_AHEAD for frame in frames)
            frames[:ready] = _solved(frames, done)[:ready]
            yield from ((frame.number, reporter(frame.people.values())) for frame in frames[done:ready])
            stale = sum(frame.time < views.time - LOOK_AHEAD - LOOK_BACK for frame in frames[:ready])
            frames, done = frames[stale:], ready - stale
    yield from ((frame.number, reporter(frame.people.values())) for frame in _solved(frames, done)[done:])


def _learn_opening(tracker: Tracker, recording: Iterable[Views], grounding: Grounding | None) -> None:
    start = None
    for views in recording:
        people = tracker.track(views.images, views.time, **views.extras)
        start = views.time if start is None else start
        if grounding.note(tracker.estimates.values()) if grounding else (
                views.time - start > OPENING or (people and all(person.settled for person in people))):
            break
    tracker.rewind()
    if grounding and (camera := grounding.camera()):
        tracker.recalibrate(camera)


def _revise(tracker: Tracker, person: int, target: Target, frame: _Frame, earlier: list[_Frame]) -> None:
    """Note what the rivals say of this frame, and let the leader speak for the frames in which it was a rival."""
    if len(target.hypotheses) > 1:
        frame.rivals.update({track: frame.people[person] if track is target.leader else tracker.describe(track)
                             for track in target.hypotheses})
    for before in reversed(earlier):
        if target.leader not in before.rivals or before.people.get(person) is before.rivals[target.leader]:
            break
        before.people[person] = before.rivals[target.leader]


def _reversed(frame: Frame) -> Frame:
    """The frame for a track that goes back in time, with its own light, and with everybody where they then were."""
    sights = [sight._replace(evidence=sight.evidence._replace(light=sight.evidence.light.copy()), lead=-sight.lead)
              for sight in frame.sights]
    return Frame(-frame.time, sights, frame.bodies)


def _follow_backwards(tracker: Tracker, person: int, found: TrackHypothesis, past: deque[tuple[_Frame, Frame]]) -> None:
    """Fill the frames in which this person was not yet found, or only predicted."""
    track = None
    for written, frame in reversed(past):
        if person in written.people and written.people[person].seen.any():
            return
        if track is None:
            track = TrackHypothesis(found.identity, Belief.about(found.now.belief.pose), Predictor(tracker.prior, 0.0),
                                    -found.now.time)
            track.update(_reversed(tracker.frame))
        track.catch_up([frame])
        if track.hidden or track.agreement.support.max() < FOLLOWED * found.identity.support:
            return
        written.people[person] = tracker.describe(track)._replace(time=written.time)


def _solved(frames: list[_Frame], done: int) -> list[_Frame]:
    """The first `done` frames stay as they were given out."""
    solved = [frame._replace(people=dict(frame.people), rivals={}) for frame in frames]
    for person in dict.fromkeys(person for frame in frames for person in frame.people):
        present = np.flatnonzero([person in frame.people for frame in frames])
        for stretch in np.split(present, np.flatnonzero(np.diff(present) > 1) + 1):
            estimates = [frames[row].people[person] for row in stretch]
            for row, found in zip(stretch, refined(estimates, int(np.count_nonzero(stretch < done)),
                                                   contacts=estimates[0].cameras[0].placed), strict=True):
                solved[row].people[person] = found
    return solved
