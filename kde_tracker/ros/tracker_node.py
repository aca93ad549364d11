"""The `kde_tracker` node: joint states from every set of views."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Sequence
from functools import partial
from statistics import median

from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool, Empty, String
from std_srvs.srv import Trigger

from kde_tracker.body.surface import Body
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.image_messages import seconds_of
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.ros.matching import JUMP, View
from kde_tracker.ros.messages import hypotheses_of, requests_message
from kde_tracker.ros.node import ERROR, LATCHED, OK, TICK, WARN, Shell, Status, report_fault
from kde_tracker.ros.outputs import Outputs
from kde_tracker.ros.recorder import Recorder
from kde_tracker.ros.rig import Rig
from kde_tracker.ros.settings import RigSettings, TrackerNodeSettings, settings_of
from kde_tracker.settings import TrackerSettings
from kde_tracker.teleoperation.choice import Choice
from kde_tracker.tracking.person import Person
from kde_tracker.tracking.tracker import Tracker
from kde_tracker.voting.proposer import Proposer

logger = logging.getLogger(__name__)

IMAGE_DEPTH = 8  # images per camera that may arrive during one step
BLIND_TIME = 0.2  # seconds without a frame, after which presence says so
SPARE_TIME = 0.7  # a tracker that needs less than this share of a frame period can work off a backlog


class TrackerNode(Shell):
    def __init__(self) -> None:
        super().__init__("kde_tracker")
        self._settings = self.declare(TrackerNodeSettings, changeable=["follow"])
        self._tracker_settings, self._rig = self.declare(TrackerSettings), Rig(self, self.declare(RigSettings))
        self._choice = Choice(self._settings.follow)
        self.add_on_set_parameters_callback(self._set_parameters)
        self._recorder = Recorder(self._settings.result, self._settings.overlay_video, self.faults,
                                  self._rig.settings.mirrored)
        self.cleanup.callback(self._recorder.close)
        self._outputs = Outputs(self, self._rig.names, self._settings.world_frame, self._settings.teleop_speed)
        self._searching, self._was_searching = self.create_publisher(Bool, "searching", LATCHED), True
        self._requests = self.create_publisher(String, "look_requests", LATCHED)
        self._was_reset = self.create_publisher(Empty, "was_reset", 1)
        self._people: list[Person] = []
        self._restarts = self._frames = 0
        self._costs: deque[float] = deque([0.0], maxlen=15)  # seconds per frame
        self._delays: list[tuple[float, float]] = []  # since the last status: from arrival, and from the stamp
        self._last_report: tuple[float, Counter[str]] = time.monotonic(), Counter()
        self._fault, self._last_frame = "", -math.inf

    def prepare(self) -> None:
        self._prior = MotionPrior.load(self._settings.prior) if self._settings.prior else None
        self._body = Body.load(self._settings.body) if self._settings.body else None
        self._proposer = self._settings.voting and Proposer(self._rig.backgrounds, self._tracker_settings, live=True)
        logger.info("compiling; the first run after installing takes up to a minute")
        self._build(self._rig.cameras or {name: Camera.uncalibrated(name, (640, 480)) for name in self._rig.names})
        self._tracker.warm_up()

    def start(self) -> None:
        for name in self._rig.names:
            self._rig.inbox.subscribe(PointCloud2, f"{name}/pose_hypotheses", 2, partial(self._suggest, name))
        self._rig.subscribe_companions(self._settings.use_depth)
        self._rig.subscribe(IMAGE_DEPTH)
        self.create_service(Trigger, "reset", self._reset)
        logger.info("ready for %s", ", ".join(self._rig.names))

    def step(self) -> None:
        matcher = self._rig.matcher
        quick = median(self._costs) < SPARE_TIME * matcher.period
        backlog = min(self._settings.catch_up, (IMAGE_DEPTH - 1.5) * matcher.period)  # a full queue has lost images
        views = self._rig.next_views(TICK, backlog if quick else 0.0)
        if not views:
            return
        if self._restarts != matcher.restarts:
            logger.info("time has jumped back, as in a looping bag; the tracks start again")
            self._restarts = matcher.restarts
            self._tracker.reset(relearn_background=False)
        began = time.monotonic()
        try:
            self._track(views)
        except Exception as error:
            self._fault = report_fault("left out a frame", error)
            if not isinstance(error, InputError):  # its state is unknown
                self._tracker.reset(relearn_background=False)
        self._costs.append(time.monotonic() - began)
        if self._tracker.searching != self._was_searching:
            self._announce_search()

    def upkeep(self) -> None:
        self._rig.follow_publishers()
        self._outputs.upkeep()
        if time.monotonic() - self._last_frame > max(BLIND_TIME, 3 * self._rig.matcher.period):
            self._outputs.publish_presence("cannot see")

    def status(self) -> Status:
        self._announce_search()  # repeated, so that the voter notices if this node dies
        rig, delays, fault = self._rig, self._delays, self._fault
        (before, received), self._last_report = self._last_report, (time.monotonic(), rig.received.copy())
        self._delays, self._fault, elapsed = [], "", max(time.monotonic() - before, TICK)
        people = self._people if delays else []
        state = "tracking" if people else "lost" if delays else "waiting for images"
        troubles = [fault] * bool(fault) + rig.troubles() + (self._tracker.faults if delays else [])
        if state == "lost" and not (self._settings.voting or any(
                self.count_publishers(f"{name}/pose_hypotheses") for name in rig.names)):
            troubles.append("no track can start without hypotheses; run pose_voter, or set the parameter voting")
            logger.warning("%s", troubles[-1])
        skipped = sum(count for (_, reason), count in rig.matcher.dropped.items() if reason == "skipped")
        values = {"state": state, "people": " ".join(str(person.id) for person in people),
                  "rate_hz": len(delays) / elapsed,
                  "latency_ms": 1e3 * median([delay for delay, _ in delays] or [0.0]),
                  "age_ms": 1e3 * median([age for _, age in delays] or [0.0]),
                  "frames": self._frames, "skipped": skipped, "rejected": rig.matcher.dropped.total() - skipped,
                  **{f"{name}_hz": (rig.received[name] - received[name]) / elapsed for name in rig.names}}
        level = OK if delays and not troubles else ERROR if troubles and not delays else WARN
        return level, "; ".join(troubles) or state, values

    def _track(self, views: dict[str, View]) -> None:
        images, masks = self._rig.decode(views)
        depths, poses = self._rig.companions_of(views, images)
        if not images:
            return
        for image in images.values():
            image.flags.writeable = False  # so that the tracker need not copy it
        if self._cameras is not self._rig.cameras:
            self._build(self._rig.cameras)
        stamps = {name: views[name].stamp for name in images}
        newest = views[max(stamps, key=stamps.__getitem__)]
        self._people = people = self._tracker.track(images, newest.stamp, stamps=stamps, masks=masks, depths=depths,
                                                    poses=poses)
        self._outputs.publish_people(newest.image.header.stamp, people, self._choice.among(people))
        self._outputs.publish_presence(self._tracker.presence)
        self._last_frame = time.monotonic()
        if self._tracker.requests and not self._proposer:
            self._requests.publish(requests_message(self._tracker.requests))
        self._delays.append((time.monotonic() - newest.arrival, self.seconds() - newest.stamp))
        self._frames += 1
        for name, image in images.items():
            self._outputs.publish_view(name, views[name].image.header, image, people, self._tracker)
        sizes = {name: camera.size for name, camera in self._cameras.items()}
        self._recorder.write(newest.stamp, self._rig.matcher.period, sizes, images, people)

    def _build(self, cameras: dict[str, Camera]) -> None:
        self._cameras = cameras
        backgrounds = self._rig.backgrounds if cameras is self._rig.cameras else None
        self._tracker = Tracker(list(cameras.values()), backgrounds or None, prior=self._prior, body=self._body,
                                settings=self._tracker_settings, voting=self._proposer, live=True)

    def _suggest(self, name: str, cloud: PointCloud2) -> None:
        seconds = seconds_of(cloud.header.stamp)
        if seconds > self._rig.matcher.time + JUMP:  # from before time jumped back
            return
        if cloud.height and not self._people and seconds < self._rig.matcher.time - JUMP:
            logger.warning("hypotheses come too late to start a track; free a core for pose_voter, set its niceness "
                           "to 0, or use fewer or smaller images")
        try:
            self._tracker.suggest(name, hypotheses_of(cloud), seconds)
        except InputError as error:
            self._fault = report_fault(f"{name}: left out hypotheses", error)

    def _set_parameters(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        try:
            for parameter in parameters:
                if parameter.name == "follow":
                    self._choice = Choice(settings_of(TrackerNodeSettings, {"follow": parameter.value}).follow)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _announce_search(self) -> None:
        self._was_searching = bool(self._tracker.searching)
        self._searching.publish(Bool(data=self._was_searching))

    def _reset(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._tracker.reset(relearn_background=True)
        self._was_reset.publish(Empty())
        self._announce_search()
        response.success, response.message = True, "dropped the tracks; the background is being learned again"
        logger.info("%s", response.message)
        return response
