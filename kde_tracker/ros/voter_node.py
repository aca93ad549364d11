"""The `pose_voter` node: weighted guesses at the poses in single images."""

import logging
import os
import time
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool, Empty

from kde_tracker.arrays import Array
from kde_tracker.geometry.camera import Camera
from kde_tracker.ros.inbox import Inbox
from kde_tracker.ros.messages import CLOUD_FIELDS, cloud_message, hypothesis_table
from kde_tracker.ros.node import LATCHED, OK, TICK, WARN, Shell, Status, report_fault
from kde_tracker.ros.rig import Rig
from kde_tracker.ros.settings import RigSettings, VoterNodeSettings
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.proposals import Proposer
from kde_tracker.voting.body import BodyVoter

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
        self._proposers: dict[Camera, Proposer] = {}
        self._idle_until = self._voted = 0.0
        self._votes = self._restarts = 0
        self._durations: list[float] = []
        self._fault = ""

    def prepare(self) -> None:
        if self._settings.voter:
            from kde_tracker.voting.voter import PatchVoter

            self._own_voter = PatchVoter.load(self._settings.voter)
            self._own_voter.warm_up()
        else:
            logger.info("compiling; the first run after installing takes up to a minute")
            Proposer(Camera.uncalibrated("rehearsal", (640, 480)), None, self._tracker_settings).warm_up()

    def start(self) -> None:
        self._control.subscribe(Bool, "searching", LATCHED, self._note_search)
        self._control.subscribe(Empty, "was_reset", 1, lambda _: self._forget(relearn_background=True))
        self._rig.subscribe(depth=1)
        if hasattr(os, "nice"):
            os.nice(self._settings.niceness)  # on Linux this lowers only this thread, so DDS still answers promptly
        logger.info("ready for %s", ", ".join(self._rig.names))

    def step(self) -> None:
        rate = self._settings.idle_rate if time.monotonic() < self._idle_until else self._settings.rate
        watched = {name for name, publisher in self._publishers_of.items() if publisher.get_subscription_count()}
        early = self._voted + 1 / rate - time.monotonic() if watched else TICK
        self._control.receive(min(early, TICK))
        views = {} if early > 0 else self._rig.next_views(TICK)
        if not views:
            return
        self._voted = time.monotonic()
        if self._restarts != self._rig.matcher.restarts:
            self._restarts = self._rig.matcher.restarts
            self._forget(relearn_background=False)
        images, masks = self._rig.decode({name: view for name, view in views.items() if name in watched})
        for name, image in images.items():
            began = time.monotonic()
            try:
                rows = self._vote(name, image, masks.get(name), views[name].stamp)[:self._settings.max_hypotheses]
            except Exception as error:
                self._fault = report_fault(f"{name}: cannot vote on an image", error)
                continue
            self._publishers_of[name].publish(cloud_message(views[name].image.header, rows))
            self._durations.append(time.monotonic() - began)

    def upkeep(self) -> None:
        self._rig.follow_publishers()

    def status(self) -> Status:
        durations, self._durations, fault, self._fault = self._durations, [], self._fault, ""
        self._votes += len(durations)
        state = "idle" if time.monotonic() < self._idle_until else "searching"
        troubles = [fault] * bool(fault) + self._rig.troubles()
        return (WARN if troubles else OK, "; ".join(troubles) or state,
                {"state": state, "votes": self._votes, "vote_ms": 1e3 * float(np.mean(durations or [0]))})

    def _vote(self, name: str, image: Array, mask: Array | None, seconds: float) -> list[Array]:
        """The rows of the cloud, heaviest first."""
        if self._own_voter:
            return [_table(pose, self._own_voter.mapping.kind)
                    for pose in self._own_voter.predict(image, most=self._settings.max_hypotheses)]
        camera = self._rig.cameras[name]
        if mask is not None:
            hypotheses = BodyVoter.default().propose(mask, camera.resized((image.shape[1], image.shape[0])))
        else:
            if camera not in self._proposers:
                self._proposers = {old: kept for old, kept in self._proposers.items() if old.name != name}
                self._proposers[camera] = Proposer(camera, self._rig.backgrounds.get(name), self._tracker_settings)
            hypotheses = self._proposers[camera].propose(image, seconds)
        return [hypothesis_table(entry) for entry in sorted(hypotheses, key=lambda entry: -entry.weight)]

    def _note_search(self, searching: Bool) -> None:
        self._idle_until = 0.0 if searching.data else time.monotonic() + TRACKER_SILENCE

    def _forget(self, relearn_background: bool) -> None:
        for proposer in self._proposers.values():
            proposer.reset(relearn_background)


def _table(voted: Any, kind: str) -> Array:
    """A user's voter's pose as a row of the cloud: image points in u and v, anything else from x on, the rest NaN."""
    table = np.full((len(voted.pose), len(CLOUD_FIELDS)), np.nan)
    if kind == "image":
        table[:, 3:5] = voted.pose[:, :2]
    else:
        table[:, :voted.pose.shape[1]] = voted.pose
    table[:, -1] = voted.weight
    return table
