"""Whether a trial can be trusted. The verdict rests on the rows alone, so a stored result gets the same one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kde_tracker.io.tracks import Track
from kde_tracker.tracking.person import Person

DOUBTFUL = 0.5  # the `Person.doubt` from which a row is in doubt
JOINED = 0.3  # seconds between two doubtful spans that are told as one
MOST_TOLD = 5  # spans
UNSURE, LOST = "the images disagree with the pose of person {}", "person {} was lost"
TOLERATED = {UNSURE: 0.35, LOST: 0.08}  # shares of a person's time
LONGEST = 4.0  # seconds in all that are tolerated, however long the trial


class Verdict(NamedTuple):
    status: Literal["ok", "doubtful", "nobody"]
    reason: str = ""
    times: tuple[tuple[float, float], ...] = ()  # the doubtful spans, in the result's seconds

    def __str__(self) -> str:
        return f"{self.status}: {self.reason}" if self.reason else self.status


@dataclass
class _Record:
    """Of one person."""

    first: float
    last: float
    frame: int
    spans: dict[str, list[list[float]]] = field(default_factory=lambda: defaultdict(list))  # by reason
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))


class Judge:
    def __init__(self) -> None:
        self._records: dict[int, _Record] = {}

    def note(self, frame: int, people: Sequence[Person]) -> None:
        for person in people:
            record = self._records.setdefault(person.id, _Record(person.time, person.time, frame))
            if reason := LOST if frame > record.frame + 1 else UNSURE if person.doubt >= DOUBTFUL else "":
                spans = record.spans[reason]
                if not spans or record.last - spans[-1][1] > JOINED:
                    spans.append([record.last, person.time])
                spans[-1][1] = person.time
                record.seconds[reason] += person.time - record.last
            record.last, record.frame = person.time, frame

    def verdict(self, faults: Sequence[str] = ()) -> Verdict:
        """On the person who was there longest. Any of the cameras' `faults` makes a trial doubtful."""
        if not self._records:
            return Verdict("nobody")
        person, record = max(self._records.items(), key=lambda entry: entry[1].last - entry[1].first)
        told = {reason: spans for reason, spans in record.spans.items()
                if record.seconds[reason] > min(TOLERATED[reason] * (record.last - record.first), LONGEST)}
        reasons = [f"{reason.format(person)} at {_listed(spans)}" for reason, spans in told.items()]
        times = tuple(sorted((start, end) for spans in told.values() for start, end in spans))
        return Verdict("doubtful", "; ".join([*reasons, *faults]), times) if reasons or faults else Verdict("ok")


def verdict_on(tracks: Sequence[Track]) -> Verdict:
    """The verdict on a stored result, which does not hold the cameras' faults."""
    judge = Judge()
    for track in tracks:
        for frame, person in zip(track.frames.tolist(), track.people(), strict=True):
            judge.note(frame, [person])
    return judge.verdict()


def _listed(spans: Sequence[Sequence[float]]) -> str:
    more = f" and {len(spans) - MOST_TOLD} more times" * (len(spans) > MOST_TOLD)
    return ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in spans[:MOST_TOLD]) + more
