"""The files that bags are stored in, each as topics and raw messages. No message definition in them is read."""

import logging
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Protocol

logger = logging.getLogger(__name__)

Counts = Counter[tuple[str, str]]  # messages per topic and type
Messages = Iterator[tuple[int, bytes]]  # the time of recording in nanoseconds, and the serialised message


class Storage(Protocol):
    """One file. Each reading opens it anew, so that threads can read side by side."""

    def counts(self) -> Counts: ...

    def messages(self, topic: str) -> Messages: ...


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._address = f"{path.resolve().as_uri()}?immutable=1"

    def counts(self) -> Counts:
        return Counter({(topic, kind): count for topic, kind, count in self._rows(
            "SELECT name, type, count(*) FROM messages JOIN topics ON topic_id = topics.id GROUP BY name, type")})

    def messages(self, topic: str) -> Messages:
        return self._rows("SELECT timestamp, data FROM messages WHERE topic_id IN "
                          "(SELECT id FROM topics WHERE name = ?) ORDER BY timestamp", topic)

    def _rows(self, query: str, *values: str) -> Iterator[Any]:
        with closing(sqlite3.connect(self._address, uri=True, check_same_thread=False)) as database:
            yield from database.execute(query, values)


class Mcap:
    """A file that was never closed has no index, and is read from the start for as long as it lasts."""

    MAGIC = b"\x89MCAP0\r\n"

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - len(self.MAGIC), 1))
            self._closed = file.read() == self.MAGIC

    def counts(self) -> Counts:
        from mcap.reader import SeekingReader

        with self._path.open("rb") as file:
            summary = SeekingReader(file).get_summary() if self._closed else None
        if summary and summary.statistics and summary.schemas:
            counts: Counts = Counter()
            for key, channel in summary.channels.items():
                kind = getattr(summary.schemas.get(channel.schema_id), "name", "")
                counts[channel.topic, kind] += summary.statistics.channel_message_counts.get(key, 0)
            return counts
        counts = Counter((channel.topic, schema.name if schema else "") for schema, channel, _ in self._records(None))
        if not self._closed:
            logger.warning("%s ends early, as when a recorder is killed or a copy is cut short; its first %d messages "
                           "are read", self._path, counts.total())
        return counts

    def messages(self, topic: str) -> Messages:
        return ((message.log_time, message.data) for _, _, message in self._records([topic]))

    def _records(self, topics: list[str] | None) -> Iterator[Any]:
        from mcap.exceptions import McapError
        from mcap.reader import NonSeekingReader, SeekingReader
        from zstandard import ZstdError

        with self._path.open("rb") as file:
            if self._closed:
                yield from SeekingReader(file).iter_messages(topics)
                return
            with suppress(McapError, struct.error, ZstdError, RuntimeError):  # the last is lz4's
                yield from NonSeekingReader(file).iter_messages(topics, log_time_order=False)


class Ros1:
    def __init__(self, path: Path) -> None:
        self._path = path

    def counts(self) -> Counts:
        from rosbags.rosbag1 import Reader

        with Reader(self._path) as reader:
            return Counter({(topic, entry.msgtype or ""): entry.msgcount for topic, entry in reader.topics.items()})

    def messages(self, topic: str) -> Messages:
        from rosbags.rosbag1 import Reader

        with Reader(self._path) as reader:
            for _, received, data in reader.messages(reader.topics[topic].connections):
                yield received, data
