"""Questions to the voter and its answers. The voter is on a worker thread, or elsewhere; never in the frame loop."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.arrays import Array
from kde_tracker.tracking.scheduler import Question
from kde_tracker.tracking.target import Target
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.proposer import Proposer

LAG = 0.04  # seconds after its image by which a look at a recording is used, so that runs repeat exactly
STALE = 0.1  # seconds by which an answer's image may be older than the question's
UNASKED = 0.3  # seconds for which images are kept for answers from elsewhere that nobody asked for
PATIENCE = 1.5  # seconds after which an answer from elsewhere is given up, and images are no longer kept for one


class Answer(NamedTuple):
    view: int
    time: float  # seconds, of the image
    hypotheses: Sequence[Hypothesis]
    target: Target | None  # whom a close look was at


class Pending(NamedTuple):
    question: Question
    asked: float  # the frame's time
    stamp: float  # the image's
    result: Future[list[Hypothesis]] | None  # None if the voter is elsewhere


class Exchange:
    """With no `proposer`, answers come only through `receive`. If `live`, nothing ever waits for the voter."""

    def __init__(self, proposer: Proposer | None, live: bool) -> None:
        self.proposer, self._live = proposer, live
        self._worker = ThreadPoolExecutor(1, "voter") if proposer else None
        self._pending: deque[Pending] = deque()
        self._received: list[Answer] = []

    @property
    def busy(self) -> bool:
        return bool(self._pending)

    def oldest_needed(self, time: float) -> float:
        """The time of the oldest frame that an answer may yet be about."""
        asked = self._pending[0].asked if self._pending else time
        return max(asked if self._worker else min(asked, time - UNASKED), time - PATIENCE)

    def ask(self, question: Question, camera: CameraState, mask: Array | None, time: float) -> None:
        result = self._worker.submit(self.proposer.propose, camera.image, camera.camera, camera.time, question.request,
                                     mask) if self._worker and self.proposer else None
        self._pending.append(Pending(question, time, camera.time, result))

    def receive(self, view: int, hypotheses: Sequence[Hypothesis], time: float) -> None:
        """Hypotheses from elsewhere. They answer the oldest question to that camera, unless their image is older."""
        asked = next((entry for entry in self._pending if entry.result is None and entry.question.view == view
                      and time > entry.stamp - STALE), None)
        self._pending = deque(entry for entry in self._pending if entry is not asked)
        self._received.append(Answer(view, time, hypotheses, asked.question.target if asked else None))

    def collect(self, time: float, period: float, at_once: bool) -> list[Answer]:
        """The answers to use in the frame at `time`. The next frame is expected a `period` later.

        On a recording, `at_once` waits for them all: with nobody to follow, there is nothing else to do.
        """
        answers = [answer for answer in self._received if answer.time < time + period / 2]
        self._received = [answer for answer in self._received if time + period / 2 <= answer.time < time + PATIENCE]
        while self._pending:
            question, asked, stamp, result = self._pending[0]
            if result is None:
                if time - asked < PATIENCE:
                    break
            elif result.done() if self._live else at_once or time + period > asked + LAG + 1e-4:
                self._pending.popleft()
                answers.append(Answer(question.view, stamp, result.result(), question.target))
                continue
            else:
                break
            self._pending.popleft()
        return answers

    def cancel(self) -> None:
        """Drop every question and answer."""
        for entry in self._pending:
            if entry.result:
                entry.result.cancel()
        self._pending, self._received = deque(), []

    def reset(self, relearn_background: bool) -> None:
        self.cancel()
        if self._worker and self.proposer:
            self._worker.submit(self.proposer.reset, relearn_background)
