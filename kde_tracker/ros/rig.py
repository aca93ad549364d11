"""The cameras as the voter and the tracker see them: their calibration, and their images as matched sets."""

import logging
import math
import time
from collections import Counter, deque
from functools import partial
from typing import Any

import cv2
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo

from kde_tracker.arrays import Array
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.backgrounds import read_backgrounds
from kde_tracker.io.calibration import camera_from_info, read_calibration, select_cameras
from kde_tracker.io.image_messages import image_of, mask_of, seconds_of
from kde_tracker.io.pictures import check_size, mirror
from kde_tracker.io.topics import IMAGE_NAMES, UNNAMED, beside, info_for, leaf_of
from kde_tracker.ros.companions import Companions
from kde_tracker.ros.feed import Feed
from kde_tracker.ros.inbox import Inbox
from kde_tracker.ros.matching import View, ViewMatcher
from kde_tracker.ros.node import report_fault
from kde_tracker.ros.settings import RigSettings, image_topics

logger = logging.getLogger(__name__)

STOPPED = 2.0  # seconds without an image, after which a camera is reported
INFO_WAIT = 2.0  # seconds of images, after which a camera without camera_info counts as uncalibrated
MASK_DELAY = 30  # frames by which a mask may trail its image
_DROPS = {"late": "its images come too late to use; raise max_wait, or compress them",
          "off_clock": "its stamps are far from the other cameras'; synchronise the hosts' clocks"}


class Rig:
    """The cameras of one node. `cameras` is replaced by a new dict when the calibration changes."""

    def __init__(self, node: Node, settings: RigSettings) -> None:
        self._node, self.settings = node, settings
        known = read_calibration(settings.calibration) if settings.calibration else {}
        self._topics = image_topics(settings.cameras or ",".join(known) or UNNAMED)
        self.names = list(self._topics)
        if not known and len(self.names) > 1:
            raise CalibrationError("several cameras need poses in one world, and camera_info has none; run "
                                   "'kde-tracker calibrate' and set the parameter calibration, or use one camera")
        self.cameras = dict(zip(self.names, select_cameras(known, self.names), strict=True)) if known else {}
        backgrounds = read_backgrounds(settings.backgrounds, self.names) if settings.backgrounds else {}
        self.backgrounds = {name: mirror(picture, settings.mirrored) for name, picture in backgrounds.items()}
        self.inbox, self.matcher = Inbox(node), ViewMatcher(self.names, settings.max_wait)
        self.received: Counter[str] = Counter()
        self._feeds: list[tuple[str, Feed]] = []
        self._companions: dict[str, Companions] = {}
        self._unpaired: dict[str, tuple[deque[Any], deque[Any]]] = {
            name: (deque(maxlen=MASK_DELAY), deque(maxlen=MASK_DELAY)) for name in self.names}
        self._sizes: dict[str, tuple[int, int]] = {}
        self._info: Any = None
        self._info_used: Any = None
        self._first_image = math.inf
        self._opened = self._listened = time.monotonic()
        self._faults: dict[str, str] = {}
        self._reported_drops: Counter[tuple[str, str]] = Counter()

    def subscribe(self, depth: int) -> None:
        """Start to take images, keeping up to `depth` of each camera's between two calls of `next_views`."""
        self._opened = time.monotonic()
        for name, topic in self._topics.items():
            masks = beside(topic, "user_mask") if leaf_of(topic) in IMAGE_NAMES else f"{name}/user_mask"
            for is_mask, followed in enumerate([topic, masks][:1 + self.settings.user_masks]):
                kept = MASK_DELAY if self.settings.user_masks and not is_mask else depth
                self._feeds.append((name, Feed(self._node, self.inbox, followed, self.settings, kept,
                                               partial(self._receive, name, is_mask))))
            if not self.settings.calibration:
                self.inbox.subscribe(CameraInfo, beside(topic, "camera_info"), qos_profile_sensor_data, self._note_info)

    def subscribe_companions(self, use_depth: bool) -> None:
        """Take depth and poses too."""
        self._companions = {name: Companions(self._node, self.inbox, topic, use_depth, self.settings.max_wait)
                            for name, topic in self._topics.items()}

    def next_views(self, timeout: float, backlog: float = 0.0) -> dict[str, View]:
        """The next set, with messages in its views; or nothing, after `timeout` seconds at most."""
        self._listened = time.monotonic()
        self.inbox.receive(0)
        views = self.matcher.pop(time.monotonic(), backlog)
        if not views:
            self.inbox.receive(min(timeout, self.matcher.patience(time.monotonic())))
            views = self.matcher.pop(time.monotonic(), backlog)
        return views

    def decode(self, views: dict[str, View]) -> tuple[dict[str, Array], dict[str, Array]]:
        """The images and the users' masks. A view that is unreadable, or unlike its calibration, is left out."""
        images, masks = {}, {}
        for name, view in views.items():
            try:
                image = mirror(image_of(view.image), self.settings.mirrored)
                size = check_size((image.shape[1], image.shape[0]), "it")
                if not self.settings.calibration and not self._calibrate_from_info(name, size):
                    continue
                self._check_size(self.cameras[name], size)
                if view.mask is not None:
                    masks[name] = cv2.resize(mirror(mask_of(view.mask), self.settings.mirrored), size,
                                             interpolation=cv2.INTER_NEAREST)
                images[name] = image
            except InputError as error:
                self._faults[name] = report_fault(f"{name}: left out an image", error)
        return images, masks

    def companions_of(self, views: dict[str, View], images: dict[str, Array]
                      ) -> tuple[dict[str, Array], dict[str, Array]]:
        """The depths and the poses of decoded `images`. One whose pose is missing is taken out of them."""
        depths, poses = {}, {}
        for name, image in list(images.items()):
            companions = self._companions[name]
            companions.wait(views[name], self.matcher.period)
            try:
                if (pose := companions.pose(views[name])) is not None:
                    poses[name] = pose
            except InputError as error:
                self._faults[name] = report_fault(f"{name}: left out an image", error)
                del images[name]
            if (depth := companions.depth(views[name], self.matcher.period, image)) is not None:
                depths[name] = mirror(depth, self.settings.mirrored)
        return depths, poses

    def follow_publishers(self) -> None:
        for companions in self._companions.values():
            companions.follow_publishers()
        if not self.received and self._node.count_publishers("preparing"):  # recordings wait for that node
            self._opened = time.monotonic()
        for _, feed in self._feeds:
            feed.follow_publishers(self._listened)

    def troubles(self) -> list[str]:
        """What has been wrong with each camera since the last call. It is logged too."""
        found = {name: f"{name}: {feed.trouble}" for name, feed in reversed(self._feeds)
                 if feed.trouble and self._listened - max(feed.heard, self._opened) > STOPPED}
        found = {name: one.trouble for name, one in self._companions.items() if one.trouble} | found
        for (name, reason), count in (self.matcher.dropped - self._reported_drops).items():
            if reason in _DROPS and count > 5:
                found[name] = f"{name}: {_DROPS[reason]}"
        for trouble in found.values():
            logger.warning("%s", trouble)
        found.update(self._faults)
        self._faults, self._reported_drops = {}, self.matcher.dropped.copy()
        return list(found.values())

    def _receive(self, name: str, is_mask: int, message: Any) -> None:
        self.received[name] += not is_mask
        pair = [message, None]
        if self.settings.user_masks:
            mine, others = self._unpaired[name][is_mask], self._unpaired[name][1 - is_mask]
            partner = next((index for index, other in enumerate(others) if other.header.stamp == message.header.stamp),
                           None)
            if partner is None:
                mine.append(message)
                return
            pair[is_mask], pair[1 - is_mask] = message, [others.popleft() for _ in range(partner + 1)][-1]
        self.matcher.add(name, View(seconds_of(message.header.stamp), time.monotonic(), *pair))

    def _check_size(self, camera: Camera, size: tuple[int, int]) -> None:
        if self._sizes.get(camera.name) != size and camera.resized(size) is not camera:
            logger.info("%s: rescaled the calibration from %dx%d to %dx%d", camera.name, *camera.size, *size)
        self._sizes[camera.name] = size

    def _note_info(self, info: CameraInfo) -> None:
        self._info = info

    def _calibrate_from_info(self, name: str, size: tuple[int, int]) -> bool:
        """Keep the lone camera in step with its camera_info. False while that may yet come."""
        info, self._first_image = self._info, min(self._first_image, time.monotonic())
        if info is None and time.monotonic() - self._first_image < INFO_WAIT:
            return False
        lens = (size, info and (info.width, info.height, info.k.tobytes(), info.d.tobytes(), info.p.tobytes(),
                                info.distortion_model, info.binning_x, info.binning_y, info.roi))
        if lens != self._info_used:
            if info is None:
                logger.warning("there is no %s, so the camera counts as uncalibrated: results are joint angles and "
                               "hip-centred joints. Set the parameter calibration to mend this",
                               beside(self._topics[name], "camera_info"))
            camera = (Camera.uncalibrated(name, size) if info is None else
                      camera_from_info(name, info_for(self._topics[name], info), size))
            self.cameras, self._info_used = {name: camera}, lens
        return True
