"""The `pose_voter` node: weighted guesses at the poses in single images."""

import logging
import math
import os
import time
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool, Empty, String

from kde_tracker.appearance.inputs import checked_image, checked_mask
from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.ros.inbox import Inbox
from kde_tracker.ros.messages import CLOUD_FIELDS, POSE_FIELDS, cloud_message, hypothesis_table, requests_of
from kde_tracker.ros.node import LATCHED, OK, TICK, WARN, Shell, Status, report_fault
from kde_tracker.ros.rig import Rig
from kde_tracker.ros.settings import RigSettings, VoterNodeSettings
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.warm_up import warm_up_voter
from kde_tracker.voting.proposer import Proposer, Request

logger = logging.getLogger(__name__)

TRACKER_SILENCE = 3.0  # seconds without word from the tracker, after which the voter works as if alone


class VoterNode(Shell):
    def __init__(self) -> None:
        super().__init__("pose_voter")
        self._settings, self._tracker_settings = self.declare(VoterNodeSettings), self.declare(TrackerSettings)
        self._rig = Rig(self, self.declare(RigSettings))
        self._publishers_of = {name: self.create_publisher(PointCloud2, f"{name}/pose_hypotheses", 2)
                               for name in self._rig.names}
        # The images' inbox is read only when a vote is due. In between, DDS keeps just the newest of each camera.
        self._control = Inbox(self)
        self._own_voter: Any = None
        self._proposer: Proposer | None = None
        self._requests: dict[str, Request] = {}
        self._voted = dict.fromkeys(self._rig.names, -math.inf)
        self._tracker_heard, self._searching = -math.inf, True
        self._votes = self._restarts = 0
        self._durations: list[float] = []
        self._fault = ""

    def prepare(self) -> None:
        if self._settings.voter:
            from kde_tracker.voting.voter import PatchVoter

            self._own_voter = PatchVoter.load(self._settings.voter)
            self._own_voter.warm_up()
        else:
            self._proposer = Proposer(self._rig.backgrounds, self._tracker_settings, live=True)
            logger.info("compiling; the first run after installing takes up to a minute")
            warm_up_voter(self._proposer)

    def start(self) -> None:
        self._control.subscribe(Bool, "searching", LATCHED, self._note_search)
        self._control.subscribe(String, "look_requests", LATCHED, self._note_requests)
        self._control.subscribe(Empty, "was_reset", 1, lambda _: self._forget(relearn_background=True))
        self._rig.subscribe(depth=1)
        if hasattr(os, "nice"):
            os.nice(self._settings.niceness)  # on Linux this lowers only this thread, so DDS still answers promptly
        logger.info("ready for %s", ", ".join(self._rig.names))

    def step(self) -> None:
        self._control.receive(min(max(min(map(self._wait, self._rig.names)), 0.0), TICK))
        due = [name for name in self._rig.names if self._wait(name) <= 0]
        views = self._rig.next_views(TICK) if due else {}
        if not views:
            return
        if self._restarts != self._rig.matcher.restarts:
            self._restarts = self._rig.matcher.restarts
            self._forget(relearn_background=False)
        self._voted.update(dict.fromkeys(due, time.monotonic()))
        requests = {name: self._requests.pop(name, Request()) for name in due if name in views}
        images, masks = self._rig.decode({name: views[name] for name in requests})
        for name, image in images.items():
            began = time.monotonic()
            try:
                rows = self._vote(name, image, masks.get(name), views[name].stamp, requests[name])
            except Exception as error:
                self._fault = report_fault(f"{name}: cannot vote on an image", error)
                continue
            self._publishers_of[name].publish(cloud_message(views[name].image.header,
                                                            rows[:self._settings.max_hypotheses],
                                                            CLOUD_FIELDS if self._proposer else POSE_FIELDS))
            self._durations.append(time.monotonic() - began)

    def upkeep(self) -> None:
        self._rig.follow_publishers()

    def status(self) -> Status:
        durations, self._durations, fault, self._fault = self._durations, [], self._fault, ""
        self._votes += len(durations)
        state = "searching" if self._searching or self._alone else "idle"
        troubles = [fault] * bool(fault) + self._rig.troubles()
        if self._proposer and self._proposer.fault:
            troubles.append(self._proposer.fault)
        return (WARN if troubles else OK, "; ".join(troubles) or state,
                {"state": state, "votes": self._votes, "vote_ms": 1e3 * float(np.mean(durations or [0]))})

    @property
    def _alone(self) -> bool:
        return time.monotonic() - self._tracker_heard > TRACKER_SILENCE

    def _wait(self, name: str) -> float:
        """Seconds until a look through this camera is due."""
        if not self._publishers_of[name].get_subscription_count():
            return math.inf
        wanted = name in self._requests or self._alone or (self._searching and not self._proposer)
        return self._voted[name] + 1 / (self._settings.rate if wanted else self._settings.idle_rate) - time.monotonic()

    def _vote(self, name: str, image: Array, mask: Array | None, seconds: float, request: Request) -> list[Array]:
        """The rows of the cloud, heaviest first."""
        if not self._proposer:
            return [_table(pose, self._own_voter.mapping.kind)
                    for pose in self._own_voter.predict(image, most=self._settings.max_hypotheses)]
        image = checked_image(image, f"the image of '{name}'")
        mask = None if mask is None else checked_mask(mask, image, f"the mask of '{name}'")
        hypotheses = self._proposer.propose(image, self._rig.cameras[name], seconds, request, mask)
        return [hypothesis_table(entry) for entry in sorted(hypotheses, key=lambda entry: -entry.weight)]

    def _note_search(self, searching: Bool) -> None:
        self._tracker_heard, self._searching = time.monotonic(), searching.data

    def _note_requests(self, message: String) -> None:
        try:
            self._requests = requests_of(message)
        except InputError as error:
            self._fault = report_fault("left out a request", error)

    def _forget(self, relearn_background: bool) -> None:
        if self._proposer:
            self._proposer.reset(relearn_background)


def _table(voted: Any, kind: str) -> Array:
    """A user's voter's pose as a row of the cloud: image points in u and v, anything else from x on, the rest NaN."""
    table = np.full((len(voted.pose), len(POSE_FIELDS)), np.nan)
    if kind == "image":
        table[:, 3:5] = voted.pose[:, :2]
    else:
        table[:, :voted.pose.shape[1]] = voted.pose
    table[:, -1] = voted.weight
    return table
