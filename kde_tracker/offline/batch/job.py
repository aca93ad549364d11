"""One trial, as a worker does it. The worker stays, so imports, compiled code and the voter are loaded only once."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from kde_tracker.errors import InputError, KdeTrackerError
from kde_tracker.offline.batch.records import FOLDER, Outcome, Record, digest, is_foreign, result_path, write_record
from kde_tracker.offline.batch.trials import Trial

MOST_WARNINGS = 10  # of a trial, that are kept


def run_trial(trial: Trial, out: Path, fingerprint: str) -> Outcome:
    """Track into a draft, and put that in place only when it is whole. Any error becomes a failed outcome."""
    draft = out / FOLDER / f"{uuid.uuid4().hex}.csv"  # a worker that was given up may yet be writing its own
    partial = out / f"{trial.name}.partial.csv"
    with _warnings_of_this_thread(but=draft.name) as warnings:
        try:
            if not draft.parent.is_dir():
                raise InputError(f"the worker cannot see {out}; workers need the same files at the same paths")
            outcome = _tracked(trial, draft, warnings)
            if is_foreign(out, trial):
                _set_aside(result_path(out, trial))
            record = Record(fingerprint, digest(draft), outcome._replace(warnings=_few(warnings)))
            draft.replace(result_path(out, trial))
            write_record(out, record)
            partial.unlink(missing_ok=True)
            return record.outcome
        except Exception as error:
            kept = f". The rows before that are in {draft.replace(partial).name}" if draft.exists() else ""
            return Outcome(trial.name, "failed", describe(error) + kept, warnings=_few(warnings))


def describe(error: BaseException) -> str:
    """An error as a reason, on one line."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join((str(error) if isinstance(error, KdeTrackerError) else f"{type(error).__name__}: {error}").split())


def _tracked(trial: Trial, draft: Path, warnings: list[str]) -> Outcome:
    from kde_tracker.io.footage import Footage
    from kde_tracker.io.tracks import read_result
    from kde_tracker.io.upright import rotation_for, turned
    from kde_tracker.offline.analysis import Analysis, seconds_in_view
    from kde_tracker.recording import track_recording

    for path in trial.outputs:
        path.parent.mkdir(parents=True, exist_ok=True)
    summary = track_recording(Footage([trial.footage], **trial.reading), draft, **trial.tracking)
    warnings += summary.notes
    figures: dict[str, float] = {"frames": summary.frames, "tracked_frames": summary.tracked_frames,
                                 "people": len(summary.rows)}
    if tracks := read_result(draft):
        main = max(tracks, key=seconds_in_view)
        rotation = rotation_for(trial.name, tracks, calibration=trial.tracking.get("calibration") if main.placed
                                else None)
        figures |= {"person": main.id} | {figure.column: figure.value
                                          for figure in Analysis(turned(main, rotation)).figures}
    return Outcome(trial.name, summary.verdict.status, summary.verdict.reason, tuple(figures.items()))


def _set_aside(path: Path) -> None:
    backups = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    path.rename(next(backup for backup in backups if not backup.exists()))


def _few(warnings: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(warnings))[:MOST_WARNINGS]


@contextmanager
def _warnings_of_this_thread(but: str) -> Iterator[list[str]]:
    """Collect them, other than those that mention `but`. A Dask worker may run other trials on other threads."""
    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread and but not in record.getMessage():
                messages.append(record.getMessage())

    messages: list[str] = []
    logger, handler, thread = logging.getLogger("kde_tracker"), Collector(logging.WARNING), threading.get_ident()
    logger.addHandler(handler)
    try:
        yield messages
    finally:
        logger.removeHandler(handler)
