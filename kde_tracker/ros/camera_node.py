"""The `camera` node: a device, stream, video, image folder or bag as image_raw and camera_info."""

import gc
import itertools
import logging
import math
import os
import threading
import time
from concurrent.futures import wait
from contextlib import closing

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Empty, Header

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.addresses import is_url
from kde_tracker.io.calibration import camera_from_info, info_from_camera, read_calibration, select_cameras
from kde_tracker.io.companions import Companions
from kde_tracker.io.devices import Device
from kde_tracker.io.image_messages import seconds_of
from kde_tracker.io.images import ImageFolder
from kde_tracker.io.pictures import check_size, resized, same_shape
from kde_tracker.io.sources import MAX_CAMERAS, find_sources, source_of
from kde_tracker.ros.inbox import Inbox
from kde_tracker.ros.messages import image_message, jpeg_message, pose_message, stamp_of
from kde_tracker.ros.node import ERROR, LATCHED, OK, TICK, WARN, Shell, Status, in_background, report_fault
from kde_tracker.ros.settings import CameraNodeSettings

logger = logging.getLogger(__name__)

IMAGE_DEPTH = 4  # images kept for a reliable subscriber that missed one
LEAD = 1.0  # seconds from proposing a start to playing, in which the other cameras hear of it
PATIENCE = 10.0  # seconds without a word from a node that advertises `preparing`, after which it is not waited for
BEHIND = 0.25  # seconds; a recording that is later than this skips frames
RETRY = 1.0  # seconds between attempts to reopen a live source
CLOCK_DRIFT = 1e-3  # the most that a live source's clock may run slow, as a fraction


class CameraNode(Shell):
    def __init__(self) -> None:
        super().__init__("camera")
        self._settings = settings = self.declare(CameraNodeSettings)
        self.rig_namespace, _, name = self.rig_namespace.rpartition("/")
        self._name = name or "camera"
        self._frame_id = settings.frame_id or f"{self._name}_optical"
        self._raw = self.create_publisher(Image, "image_raw", IMAGE_DEPTH)
        self._compressed = self.create_publisher(CompressedImage, f"{self._raw.topic_name}/compressed", IMAGE_DEPTH)
        self._info = self.create_publisher(CameraInfo, "camera_info", IMAGE_DEPTH)
        self._info_message: CameraInfo | None = None
        self._camera: Camera | None = None
        self._start_time = math.inf  # of a recording, in ROS time
        self._preparing = f"{self.rig_namespace}/preparing"
        self._held_since = math.inf  # the last sign of life on that topic
        self._awaited = "the source"
        self._inbox = Inbox(self)
        self._stopping = threading.Event()
        self._fault = ""
        self._frames = self._skipped = 0
        self._last_report = time.monotonic(), 0

    def prepare(self) -> None:
        settings = self._settings
        if settings.calibration:
            (self._camera,) = select_cameras(read_calibration(settings.calibration), [self._name])
        spec = os.path.expandvars(settings.source) if is_url(settings.source) else settings.source
        self._source = source_of(spec, name=self._name)
        self._configure_source()
        self._depth = source_of(settings.depth, name=self._name) if settings.depth else None
        self._companions = Companions(self._source, self._depth)
        self._origin = 0.0  # a bag's cameras keep their offsets from the first of them
        if self._source.stamped:
            self._origin = min(next(source.frames())[0] for source in find_sources([spec]).values())

    def _configure_source(self) -> None:
        settings, source = self._settings, self._source
        size = settings.image_width, settings.image_height
        if any(size) and not all(size):
            raise InputError("only one of the parameters image_width and image_height is set; give both")
        source.set_mode(size if all(size) else None, settings.pixel_format)
        if isinstance(source, Device) and self._camera:
            source.size = source.size or self._camera.size
        if settings.source_fps and (source.stamped or is_url(settings.source)):  # one file may serve a mixed rig
            logger.warning("%s is timed by its own clock, so the parameter source_fps has no effect", source.label)
        elif settings.source_fps or isinstance(source, ImageFolder):
            source.set_rate(settings.source_fps or settings.fps)
        if source.live and (settings.loop or settings.duration or settings.speed != 1):
            raise InputError(f"{source.label} is live; leave out loop, duration and speed, which are for recordings")

    def start(self) -> None:
        if self._companions.has_depth:
            self._depths = self.create_publisher(Image, "depth/image_raw", IMAGE_DEPTH)
        if self._companions.moves:
            self._poses = self.create_publisher(PoseStamped, "pose", IMAGE_DEPTH)
        if self._settings.synchronise and not self._source.live:
            topic = f"{self.rig_namespace}/playback_start"
            self._announcer = self.create_publisher(Time, topic, LATCHED)
            self._inbox.subscribe(Time, topic, QoSProfile(depth=MAX_CAMERAS, durability=LATCHED.durability),
                                  lambda stamp: self._start_by(seconds_of(stamp)))
            self._inbox.subscribe(Empty, self._preparing, 1, self._note_preparing)
        logger.info("ready to publish %s", self._source.label)
        self._playing = in_background(self._relay if self._source.live else self._play)
        self.cleanup.callback(wait, [self._playing], timeout=1.0)
        self.cleanup.callback(self._stopping.set)

    def step(self) -> None:
        self._inbox.receive(TICK)

    def upkeep(self) -> None:
        if self._playing.done():
            self._playing.result()
            self.finished = True
        elif self._start_time == math.inf and not self._source.live and self.seconds():  # a simulated clock starts at 0
            if not self._settings.synchronise:
                self._start_time = self.seconds()
            elif self._is_held():
                self._awaited = "the nodes that are still loading"
            elif not (self._is_watched(self._raw) or self._is_watched(self._compressed)):
                self._awaited = f"a subscriber to {self._raw.topic_name}"
            else:
                self._awaited = "the source"
                self._start_by(math.ceil((self.seconds() + LEAD) * 10) / 10)

    def status(self) -> Status:
        (before, frames), self._last_report = self._last_report, (time.monotonic(), self._frames)
        rate = (self._frames - frames) / max(time.monotonic() - before, TICK)
        values = {"source": self._source.label, "rate_hz": rate, "frames": self._frames, "skipped": self._skipped}
        if self._fault:
            return ERROR, self._fault, values
        return (OK, "publishing", values) if rate else (WARN, f"waiting for {self._awaited}", values)

    def _note_preparing(self, _: Empty) -> None:
        self._held_since = time.monotonic()

    def _is_held(self) -> bool:
        """Whether a node is preparing. The graph alone is not trusted: it can keep a publisher that has gone."""
        if not self.count_publishers(self._preparing):
            self._held_since = math.inf
            return False
        self._held_since = min(self._held_since, time.monotonic())
        return time.monotonic() - self._held_since < PATIENCE

    def _start_by(self, start_time: float) -> None:
        """The recordings agree on the earliest start proposed. Each repeats it, so a restarted one falls in step."""
        if start_time < self._start_time - 1e-3:
            self._start_time = start_time
            self._announcer.publish(stamp_of(start_time))

    def _play(self) -> None:
        """Publish a recording at its own pace."""
        settings, source = self._settings, self._source
        lap_length = settings.duration or (source.count or 0) / source.fps
        if not self._wait_for(0.0):
            return
        elapsed = (self.seconds() - self._start_time) * settings.speed
        lap_start = elapsed // lap_length * lap_length if settings.loop and lap_length else 0.0
        published, latest = time.monotonic(), -math.inf
        for _ in itertools.repeat(None) if settings.loop else [None]:
            seconds = 0.0
            with closing(source.numbered_frames(threads=1)) as frames, Companions(source, self._depth) as companions:
                for number, stamp, image in frames:
                    seconds, depth, pose = stamp - self._origin, companions.depth(number, stamp), companions.pose(stamp)
                    if settings.duration and seconds > settings.duration - 0.5 / source.fps:
                        break
                    position = lap_start + seconds
                    if not self._wait_for(position):
                        return
                    behind = self.seconds() - self._start_time - position / settings.speed > BEHIND
                    if self._start_time + position <= latest or (behind and time.monotonic() - published < BEHIND):
                        self._skipped += 1
                        continue
                    self._publish(self._start_time + position, image, depth, pose)
                    published, latest = time.monotonic(), self._start_time + position
                    self._wait_for(position + 0.5 / source.fps)  # decode when the tracker has done with this frame
            lap_start += lap_length or seconds + 1 / source.fps
            gc.collect()  # a closed decoder holds megabytes in a reference cycle, and little else triggers a collection
        logger.info("%s has ended, after %d frames", source.label, self._frames)
        self._stopping.wait(BEHIND)  # the last image is still on its way

    def _wait_for(self, position: float) -> bool:
        """Sleep until this many seconds of the recording are due. False if the node is stopping."""
        while (early := self._start_time + position / self._settings.speed - self.seconds()) > 0:
            if self._stopping.wait(min(early, TICK)):
                break
        return not self._stopping.is_set()

    def _relay(self) -> None:
        """Publish a live source, and open it again whenever it fails."""
        while not self._stopping.is_set():
            offset, previous, latest = math.inf, 0.0, 0.0
            try:
                with closing(self._source.frames()) as frames:
                    for seconds, image in frames:
                        if self._stopping.is_set():
                            return
                        # The source's own spacing, tied to our clock by the frame that came soonest.
                        offset = min(offset + CLOCK_DRIFT * (seconds - previous), self.seconds() - seconds)
                        previous, latest, self._fault = seconds, max(offset + seconds, latest + 1e-4), ""
                        self._publish(latest, image)
                raise InputError(f"{self._source.label} has ended")
            except InputError as error:
                self._fault = report_fault("trying again", error)
                self._stopping.wait(RETRY)
            gc.collect()  # as in `_play`

    def _is_watched(self, publisher: Publisher) -> bool:
        """The publisher and the graph count separately, and the word of either will do."""
        return bool(publisher.get_subscription_count() or self.count_subscribers(publisher.topic_name))

    def _publish(self, seconds: float, image: Array, depth: Array | None = None, pose: Array | None = None) -> None:
        if self._camera and (stored := self._source.stored_size) and same_shape(self._camera.size, stored):
            image = resized(image, stored)  # the other nodes have this calibration too, of non-square pixels
        header, size = Header(stamp=stamp_of(seconds), frame_id=self._frame_id), (image.shape[1], image.shape[0])
        info = self._info_message
        if info is None or (info.width, info.height) != size:
            try:
                info = self._info_message = CameraInfo(**info_from_camera(self._camera_for(size)))
            except InputError as error:
                if not self._frames:
                    raise
                self._fault = report_fault("left out an image", error)
                return
        self._fault = ""
        if pose is not None:
            self._poses.publish(pose_message(Header(stamp=header.stamp, frame_id="world"), pose))
        if depth is not None and self._is_watched(self._depths):
            self._depths.publish(image_message(header, depth))
        if self._is_watched(self._info):
            info.header = header
            self._info.publish(info)
        if self._is_watched(self._raw):
            self._raw.publish(image_message(header, image))
        if self._is_watched(self._compressed):
            self._compressed.publish(jpeg_message(header, image, self._settings.jpeg_quality))
        self._frames += 1

    def _camera_for(self, size: tuple[int, int]) -> Camera:
        check_size(size, self._source.label)
        camera = self._camera or (self._source.info and camera_from_info(self._name, self._source.info, size))
        if not camera:
            return Camera.uncalibrated(self._name, size)
        scaled = camera.resized(size)
        if (scaled.matrix != camera.matrix).any():
            logger.info("rescaled the calibration from %dx%d to the images' %dx%d", *camera.size, *size)
        return scaled
