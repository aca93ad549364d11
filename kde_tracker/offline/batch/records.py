"""What a batch remembers of each finished trial, so that a second run can leave it alone."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from kde_tracker.archive import replacing
from kde_tracker.offline.batch.trials import Trial

FOLDER = ".batch"  # inside the results' folder: records, and results that are being written


class Outcome(NamedTuple):
    """A row of the summary."""

    trial: str
    status: str  # ok, doubtful, nobody or failed
    reason: str = ""
    figures: tuple[tuple[str, float], ...] = ()  # by column
    warnings: tuple[str, ...] = ()


class Record(NamedTuple):
    inputs: str  # the trial's `fingerprint`
    result: str  # the `digest` of its result
    outcome: Outcome


def result_path(out: Path, trial: Trial) -> Path:
    return out / f"{trial.name}.csv"


def fingerprint(trial: Trial) -> str:
    """Changes with this package's version, an option, or the name, size or date of a file that the trial reads."""
    version = ""
    with suppress(metadata.PackageNotFoundError):
        version = metadata.version("kde_tracker")
    own = set(trial.outputs)
    files = [(str(path), status.st_size, status.st_mtime_ns) for place in trial.inputs
             for path, status in _files(place) if path not in own]
    options = sorted((trial.reading | trial.tracking).items())
    return hashlib.sha256(ascii((version, options, files)).encode()).hexdigest()


def size_of(trial: Trial) -> int:
    return sum(status.st_size for _, status in _files(trial.footage))


def _files(place: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """The visible files in a place, as deep as footage can lie: in a folder of folders of images."""
    paths = [place]
    for _ in range(3):
        deeper = []
        for path in paths:
            with suppress(OSError):  # tracking says what is wrong
                if path.is_dir():
                    deeper += sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
                else:
                    yield path, path.stat()
        paths = deeper


def digest(path: Path) -> str:
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()


def write_record(out: Path, record: Record) -> None:
    with replacing(out / FOLDER / f"{record.outcome.trial}.json") as draft:
        draft.write_text(json.dumps(record), encoding="ascii")


def is_foreign(out: Path, trial: Trial) -> bool:
    """Whether a file is in the result's place that the batch did not write, or that somebody has changed since."""
    return result_path(out, trial).is_file() and read_record(out, trial) is None


def read_record(out: Path, trial: Trial) -> Record | None:
    """None unless the trial's result is still the file that the batch wrote."""
    try:
        inputs, result, (name, status, reason, figures, warnings) = json.loads(
            (out / FOLDER / f"{trial.name}.json").read_bytes())
        outcome = Outcome(name, status, reason, tuple(map(tuple, figures)), tuple(warnings))
        return Record(inputs, result, outcome) if result == digest(result_path(out, trial)) else None
    except (OSError, ValueError, TypeError):
        return None
