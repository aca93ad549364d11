"""Cameras in ROS 1 and ROS 2 bags, and a bag of joint states. None of it needs ROS."""

import logging
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from kde_tracker.arrays import Image
from kde_tracker.body.urdf import body_topic, joint_names, urdf
from kde_tracker.errors import InputError, KdeTrackerError
from kde_tracker.io.image_messages import image_of, seconds_of
from kde_tracker.tracking.person import Person

logger = logging.getLogger(__name__)

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
# The names that image_pipeline gives one camera's images, the most useful first.
IMAGE_NAMES = ("image_raw", "image_color", "image", "image_rect_color", "image_mono", "image_rect_raw", "image_rect")
NOT_A_VIEW = re.compile(r"/(overlay|mask|user_mask)(/compressed)?$|(^|[/_])depth([/_]|$)|compressedDepth$")


@dataclass(frozen=True)
class BagCamera:
    """One camera of a bag."""

    path: Path
    name: str
    topic: str
    count: int  # of images
    info: Any  # its first CameraInfo, with ROS 2's field names, or None

    def frames(self, step: int = 1) -> Iterator[tuple[float, Image]]:
        """Each image, or every `step`-th, with its stamp in seconds, in recorded order.

        An image that is damaged, or stamped no later than the one before, is left out with a warning.
        """
        latest, disordered, damaged, fault = -np.inf, 0, 0, None
        with _reading(self.path) as reader:
            for received, message in islice(_messages(reader, self.topic), 0, None, step):
                time = seconds_of(message.header.stamp)
                if time == 0 and latest >= 0:  # a driver that leaves stamps empty
                    time = (received - reader.start_time) * 1e-9
                if time <= latest:
                    disordered += 1
                    continue
                try:
                    image = image_of(message)
                except InputError as error:
                    damaged, fault = damaged + 1, error
                    continue
                latest = time
                yield time, image
        if damaged and latest == -np.inf:
            raise InputError(f"{self.path}, topic {self.topic}: {fault}")
        if damaged:
            logger.warning("%s: left out %d unreadable images (%s)", self.topic, damaged, fault)
        if disordered:
            logger.warning("%s: left out %d images whose stamps do not rise", self.topic, disordered)


def is_bag(path: str | Path) -> bool:
    """Whether `path` is named like a ROS 1 bag, or a ROS 2 bag's folder or file."""
    path = Path(path)
    return (path / "metadata.yaml").is_file() or (path.suffix in (".bag", ".mcap", ".db3") and not path.is_dir())


def bag_cameras(path: str | Path, topics: Sequence[str] = ()) -> dict[str, BagCamera]:
    """The bag's cameras by name: those on `topics`, or else all of them, without depth images, masks and overlays.

    A camera's name is the part of its namespace that tells it from the others: `left` for `/rig/left/image_raw`.
    """
    with _reading(Path(path)) as reader:
        counts = {topic: entry.msgcount for topic, entry in reader.topics.items()
                  if entry.msgtype in IMAGE_TYPES and entry.msgcount}
        if missing := [topic for topic in topics if topic not in counts]:
            raise InputError(f"{path} has no images on {missing[0]}; its image topics are {_listed(counts)}")
        chosen: dict[tuple[str, ...], str] = {}
        for topic in sorted(topics or [topic for topic in counts if not NOT_A_VIEW.search(topic)], key=_preference):
            chosen.setdefault(_namespace(topic), topic)
        if not chosen:
            raise InputError(f"{path} has no camera images; its topics are {_listed(reader.topics)}. "
                             "Record each camera's image_raw or image_raw/compressed")
        spaces = sorted(chosen)
        return {name: BagCamera(Path(path), name, chosen[space], counts[chosen[space]],
                                _camera_info(reader, space, chosen[space]))
                for name, space in zip(_short_names(spaces), spaces, strict=True)}


def write_joint_states(path: str | Path, frames: Iterable[Sequence[Person]], world_frame: str = "world") -> None:
    """Write a ROS 2 bag (mcap) with the tracker node's joint states and descriptions, given the people of each frame.

    `path` is the bag's folder. An older bag there is replaced once the new one is whole.
    """
    from rosbags.rosbag2 import StoragePlugin, Writer

    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}; create it first")
    if path.exists() and not _is_joint_state_bag(path):
        raise InputError(f"{path} exists and is not a bag of joint states; give a new name")
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        with Writer(draft, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            recorder = _Recorder(writer, world_frame)
            for people in frames:
                for person in people:
                    recorder.write(person, leading=person is people[0])
        shutil.rmtree(path, ignore_errors=True)
        draft.rename(path)


@cache
def message_types() -> Any:
    """The standard messages, as a rosbags type store."""
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_HUMBLE)


class _Recorder:
    """Writes people as messages, and a description whenever the lengths on a topic change."""

    def __init__(self, writer: Any, world_frame: str) -> None:
        self._writer, self._world_frame = writer, world_frame
        self._connections: dict[str, Any] = {}
        self._described: dict[str, object] = {}

    def write(self, person: Person, leading: bool) -> None:
        types, nanoseconds = message_types().types, max(round(person.time * 1e9), 0)
        header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9)),
                                              self._world_frame)
        outlets: list[tuple[str, str, int | None]] = [
            (body_topic(person.id, "joint_states"), body_topic(person.id, "urdf"), person.id)]
        if leading:
            outlets.append(("/joint_states", "/robot_description", None))
        for state_topic, urdf_topic, person_id in outlets:
            if self._described.get(urdf_topic) is not person.proportions:
                self._described[urdf_topic] = person.proportions
                description = urdf(person.proportions, self._world_frame, person_id)
                self._put(urdf_topic, nanoseconds, types["std_msgs/msg/String"](description), latched=True)
            self._put(state_topic, nanoseconds, types["sensor_msgs/msg/JointState"](
                header, joint_names(person_id), np.array(person.state, float), np.array(person.velocity, float),
                np.empty(0)))

    def _put(self, topic: str, nanoseconds: int, message: Any, latched: bool = False) -> None:
        store, kind = message_types(), message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=store, offered_qos_profiles=[_latched_qos()] if latched else [])
        self._writer.write(self._connections[topic], nanoseconds, store.serialize_cdr(message, kind))


def _latched_qos() -> Any:
    from rosbags import interfaces as bag

    unset = bag.QosTime(0, 0)
    return bag.Qos(bag.QosHistory.KEEP_LAST, 1, bag.QosReliability.RELIABLE, bag.QosDurability.TRANSIENT_LOCAL,
                   unset, unset, bag.QosLiveliness.AUTOMATIC, unset, False)


def _is_joint_state_bag(path: Path) -> bool:
    """Whether `path` holds only what `write_joint_states` writes, so that replacing it loses no recording."""
    if not path.is_dir() or {file.name for file in path.iterdir()} != {"metadata.yaml", f"{path.name}.mcap"}:
        return False
    with _reading(path) as reader:
        return all(topic in ("/joint_states", "/robot_description") or topic.startswith("/humans/bodies/")
                   for topic in reader.topics)


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    from rosbags.highlevel import AnyReader

    if not path.exists():
        raise InputError(f"there is no bag at {path}; check the path")
    try:
        with AnyReader([path], default_typestore=message_types()) as reader:
            yield reader
    except KdeTrackerError:
        raise
    except Exception as error:  # damage surfaces as the errors of sqlite, zstd, lz4, YAML and struct too
        raise InputError(f"{path} is not a readable bag ({error}); if its recording was cut short, mend it with "
                         "`ros2 bag reindex`, `mcap recover` or `rosbag reindex`") from error


def _messages(reader: Any, topic: str) -> Iterator[tuple[int, Any]]:
    """Each message on `topic`, with the time of its recording in nanoseconds."""
    for connection, received, data in reader.messages([entry for entry in reader.connections if entry.topic == topic]):
        yield received, reader.deserialize(data, connection.msgtype)


def _parts(topic: str) -> list[str]:
    return topic.removesuffix("/compressed").strip("/").split("/")


def _namespace(topic: str) -> tuple[str, ...]:
    parts = _parts(topic)
    return tuple(parts[:-1] if parts[-1] in IMAGE_NAMES else parts)


def _preference(topic: str) -> tuple[int, bool, str]:
    leaf = _parts(topic)[-1]
    return IMAGE_NAMES.index(leaf) if leaf in IMAGE_NAMES else 0, topic.endswith("/compressed"), topic


def _short_names(spaces: list[tuple[str, ...]]) -> list[str]:
    """The namespaces without the leading, then the trailing, parts that all share."""
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while all(len(space) > 1 and space[end] == spaces[0][end] for space in spaces):
            spaces = [space[rest] for space in spaces]
    return ["_".join(space) or "camera" for space in spaces]


def _camera_info(reader: Any, space: tuple[str, ...], image_topic: str) -> Any:
    wanted = {"/".join([*parts, "camera_info"]) for parts in (space, _parts(image_topic)[:-1])}
    for topic in sorted(reader.topics, key=len, reverse=True):
        if topic.strip("/") in wanted and reader.topics[topic].msgtype == "sensor_msgs/msg/CameraInfo":
            for _, message in _messages(reader, topic):
                info = SimpleNamespace(**{name.lower(): value for name, value in vars(message).items()})
                if "rect" in _parts(image_topic)[-1].split("_"):  # `p` describes a rectified image
                    info.k = info.p.reshape(3, 4)[:, :3].ravel()
                    info.d, info.distortion_model = np.zeros(5), "plumb_bob"
                return info
    return None


def _listed(topics: Iterable[str]) -> str:
    return ", ".join(sorted(topics)) or "none"
