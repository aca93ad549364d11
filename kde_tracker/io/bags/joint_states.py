"""Writing a bag of joint states."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kde_tracker.archive import writing
from kde_tracker.body.urdf import body_topic, joint_names, urdf
from kde_tracker.errors import InputError
from kde_tracker.io.bags.reading import message_types, open_bag
from kde_tracker.tracking.person import Person


def write_joint_states(path: str | Path, frames: Iterable[Sequence[Person]], world_frame: str = "world") -> None:
    """Write a ROS 2 bag with the tracker node's joint states and descriptions, given the people of each frame.

    `path` is the bag's folder. An older bag there is replaced once the new one is whole. The storage is sqlite3, the
    only one that a stock Humble plays.
    """
    from rosbags.rosbag2 import StoragePlugin, Writer

    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}; create it first")
    if path.exists() and not _is_joint_state_bag(path):
        raise InputError(f"{path} exists and is not a bag of joint states; give a new name")
    with writing(path), tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory(
            prefix=".", dir=path.parent) as beside:
        draft = Path(plain) / re.sub(r"[%?#]", "_", path.name)  # the writer takes its path for a URI
        try:
            with Writer(draft, version=8, storage_plugin=StoragePlugin.SQLITE3) as writer:
                recorder = _Recorder(writer, world_frame)
                for people in frames:
                    for person in people:
                        recorder.write(person, leading=person is people[0])
        except sqlite3.Error as error:
            raise InputError(f"cannot write {path} ({error}); make room in {Path(plain).parent}") from None
        (moved := Path(beside) / path.name).mkdir()
        for file in draft.iterdir():
            shutil.move(file, moved)
        shutil.rmtree(path, ignore_errors=True)
        moved.rename(path)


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
    endings = sorted(file.suffix for file in path.iterdir()) if path.is_dir() else []
    return endings in ([".db3", ".yaml"], [".mcap", ".yaml"]) and all(
        topic in ("/joint_states", "/robot_description") or topic.startswith("/humans/bodies/")
        for topic in open_bag(path).topics)
