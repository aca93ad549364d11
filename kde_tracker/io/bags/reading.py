"""A bag as its recorder left it: closed or not, split or not, and compressed by file or by message."""

import logging
import shutil
import sqlite3
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from kde_tracker.archive import NO_ROOM
from kde_tracker.errors import InputError, KdeTrackerError
from kde_tracker.io.bags.storage import Mcap, Messages, Ros1, Sqlite, Storage
from kde_tracker.io.images import list_folder

logger = logging.getLogger(__name__)

STORAGES: dict[str, type[Sqlite | Mcap | Ros1]] = {".db3": Sqlite, ".mcap": Mcap, ".bag": Ros1}
PACKED = ".zstd"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no ROS 2 message starts so
_open_bags: "weakref.WeakValueDictionary[tuple[object, ...], Bag]" = weakref.WeakValueDictionary()


def is_bag(path: str | Path) -> bool:
    """Whether `path` is named like a ROS 1 bag, or is a ROS 2 bag's folder or file."""
    path = Path(path)
    if path.is_dir():
        return (path / "metadata.yaml").is_file() or bool(_storage_files(path))
    return _unpacked_name(path).suffix in STORAGES


def open_bag(path: str | Path) -> "Bag":
    """The bag at `path`. All who read it at one time share it, so it is unpacked once."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"there is no bag at {path}; check the path")
    files = list_folder(path) if path.is_dir() else [path]
    key = path.resolve(), *((file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    bag = _open_bags[key] = _open_bags.get(key) or Bag(path, files)
    return bag


class Bag:
    """`topics` gives the type and the number of messages of each topic that has any."""

    def __init__(self, path: Path, files: list[Path]) -> None:
        self.path, self.files, self._ros1 = path, files, path.suffix == ".bag" and path.is_file()
        with self._reading():
            storages = [self._storage(file) for file in (self._parts() if path.is_dir() else files)]
            self._storages = [(storage, storage.counts()) for storage in storages]
            counts = sum((counts for _, counts in self._storages), Counter())
            if not counts:
                raise ValueError("it holds no messages")
        self.topics = {topic: (kind, count) for (topic, kind), count in counts.items()}

    def messages(self, topic: str) -> Messages:
        """Each message on `topic`, still serialised, after the time of its recording in nanoseconds."""
        with self._reading():
            for storage, counts in self._storages:
                if counts[topic, self.topics[topic][0]]:
                    yield from storage.messages(topic)

    @cached_property
    def start(self) -> int:
        """When the first image was recorded, in nanoseconds."""
        return min(next(self.messages(topic))[0] for topic, (kind, _) in self.topics.items() if kind.endswith("Image"))

    def decoded(self, topic: str, data: bytes) -> Any:
        """One of the `messages`, which must be of a standard type."""
        from zstandard import ZstdDecompressor

        store, kind = message_types(self._ros1), self.topics[topic][0]
        try:
            if self._ros1:
                return store.deserialize_ros1(data, kind)
            packed = data[:len(ZSTD_MAGIC)] == ZSTD_MAGIC
            return store.deserialize_cdr(ZstdDecompressor().decompressobj().decompress(data) if packed else data, kind)
        except Exception as error:  # the generated decoders check nothing
            raise InputError(f"a message on {topic} in {self.path} is damaged") from error

    def _parts(self) -> list[Path]:
        import yaml

        metadata = self.path / "metadata.yaml"
        if metadata.is_file() and metadata.stat().st_size:
            listed = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]["relative_file_paths"]
            return [self.path / Path(name).name for name in listed]
        parts = _storage_files(self.path)
        takes = {_unpacked_name(part).stem.rstrip("0123456789") for part in parts}
        if len(takes) > 1:
            raise InputError(f"{self.path} holds several bags, such as {parts[0].name} and {parts[-1].name}; give one")
        logger.warning("%s has no metadata, as when its recorder is killed; what was stored is read", self.path)
        return parts

    def _storage(self, file: Path) -> Storage:
        if file.suffix == PACKED:
            from zstandard import ZstdDecompressor

            with file.open("rb") as packed, (self._scratch / file.stem).open("wb") as unpacked:
                ZstdDecompressor().copy_stream(packed, unpacked)
            file = self._scratch / file.stem
        elif (journal := file.with_name(f"{file.name}-wal")).is_file() and journal.stat().st_size:
            for original in (journal, file):  # the newest messages are in the journal, which is merged in a copy
                file = Path(shutil.copyfile(original, self._scratch / original.name))
            with closing(sqlite3.connect(file)) as database:
                database.execute("PRAGMA wal_checkpoint")
        return STORAGES[file.suffix](file)

    @cached_property
    def _scratch(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="kde_tracker_bag_"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KdeTrackerError:
            raise
        except Exception as error:  # damage surfaces as the errors of sqlite, zstd, lz4, YAML and struct too
            full = isinstance(error, OSError) and error.errno in NO_ROOM
            remedy = (f"make room in {tempfile.gettempdir()}, where it is unpacked, or set TMPDIR" if full else
                      "copy it again, or mend it with `ros2 bag reindex`, `mcap recover` or `rosbag reindex`")
            raise InputError(f"{self.path} is not a readable bag ({error}); {remedy}") from error


@cache
def message_types(ros1: bool = False) -> Any:
    """The standard messages, as a rosbags type store."""
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)


def _unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix == PACKED else path


def _storage_files(folder: Path) -> list[Path]:
    """Its ROS 2 files, in order. One that the recorder was still packing is taken unpacked."""
    files = list_folder(folder, (".db3", ".mcap", PACKED))
    return [file for file in files if _unpacked_name(file).suffix in (".db3", ".mcap")
            and (file.suffix != PACKED or _unpacked_name(file) not in files)]
