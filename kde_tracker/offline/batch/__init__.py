"""A whole study: every trial in a folder is tracked, in parallel, and gets a row in one summary."""

import logging
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from kde_tracker.errors import InputError, KdeTrackerError
from kde_tracker.io.outputs import check_outputs
from kde_tracker.io.tables import write_table
from kde_tracker.offline.batch import records
from kde_tracker.offline.batch.job import describe, run_trial
from kde_tracker.offline.batch.records import Outcome
from kde_tracker.offline.batch.trials import SUMMARY, Trial, check_options, find_trials
from kde_tracker.offline.batch.workers import LocalWorkers, dask_workers, usable_cores

log = logging.getLogger(__name__)

MOST_JOBS = 256
UNFINISHED = "the batch stopped before this trial was done; run it again"
Progress = Callable[[Iterable[Outcome], int], Iterable[Outcome]]


class Study(NamedTuple):
    outcomes: list[Outcome]  # in order of name
    up_to_date: int  # how many of them an earlier run had done
    summary: Path


def track_study(folder: str | Path, out: str | Path, *, jobs: int | None = None, scheduler: str | None = None,
                reading: Mapping[str, Any] | None = None, progress: Progress = lambda outcomes, total: outcomes,
                **tracking: Any) -> Study:
    """Track each trial in `folder` that is new, changed or unfinished, into `out`/NAME.csv, and write the summary.

    It uses `jobs` local processes, by default one for each core, or else the Dask cluster at the address `scheduler`.
    `reading` holds keyword arguments of `Footage`, and the rest are those of `track_recording`. In any of them,
    "{trial}" stands for the trial's name. A trial that fails raises nothing: its outcome says why.
    """
    if jobs is not None and scheduler is not None:
        raise InputError("--jobs would have no effect with --scheduler, which has its own workers; leave it out")
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"--jobs is {jobs}; give from 1 to {MOST_JOBS}")
    out = Path(out).absolute()
    check_options(tracking)
    trials, summary = find_trials(Path(folder), out, reading or {}, tracking), out / f"{SUMMARY}.csv"
    with _holding(out, summary):
        fingerprints = {trial.name: records.fingerprint(trial) for trial in trials}
        done = {trial.name: record.outcome for trial in trials if (record := records.read_record(out, trial))
                and record.inputs == fingerprints[trial.name] and all(path.exists() for path in trial.outputs)}
        # The largest go first, so that no worker is left alone with one at the end.
        waiting = sorted((trial for trial in trials if trial.name not in done), key=records.size_of, reverse=True)
        for path in (records.result_path(out, trial) for trial in waiting if records.is_foreign(out, trial)):
            log.warning("%s is not as a batch left it; when it is replaced, it is kept as a .bak file", path)
        try:
            with closing(_outcomes(waiting, out, fingerprints, jobs, scheduler)) as finishing:
                for outcome in progress(finishing, len(waiting)):
                    done[outcome.trial] = outcome
                    if outcome.status != "ok":
                        log.warning("%s", ": ".join(filter(None, outcome[:3])))
        finally:
            outcomes = [done.get(trial.name) or Outcome(trial.name, "failed", UNFINISHED) for trial in trials]
            if done:
                _write_summary(summary, outcomes)
    return Study(outcomes, len(trials) - len(waiting), summary)


def _outcomes(trials: Sequence[Trial], out: Path, fingerprints: Mapping[str, str], jobs: int | None,
              scheduler: str | None) -> Generator[Outcome, None, None]:
    """As the trials finish."""
    if not trials:
        return
    with LocalWorkers(jobs or usable_cores()) if scheduler is None else dask_workers(scheduler) as workers:
        names = {workers.submit(run_trial, trial, out, fingerprints[trial.name]): trial.name for trial in trials}
        for future in as_completed(names):
            if future.cancelled():
                raise KdeTrackerError("the Dask scheduler has gone; run the batch again, and it does what is left")
            error = future.exception()
            yield Outcome(names[future], "failed", describe(error)) if error else future.result()


@contextmanager
def _holding(out: Path, summary: Path) -> Iterator[None]:
    """Make the folder `out`, and keep other batches out of it."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give --out a folder")
    if summary.is_file() and not (out / records.FOLDER).is_dir():
        raise InputError(f"{summary} is not from an earlier batch and would be overwritten; move it, or give --out "
                         "another folder")
    (out / records.FOLDER).mkdir(parents=True, exist_ok=True)
    check_outputs([summary], [])
    try:
        lock = FileLock(out / records.FOLDER / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another batch is writing to {out}; wait for it, or give --out another folder") from None
    with lock:
        try:
            yield
        finally:
            for draft in (out / records.FOLDER).glob("*.csv"):  # of workers that were killed
                draft.unlink(missing_ok=True)


def _write_summary(path: Path, outcomes: Sequence[Outcome]) -> None:
    columns = list(dict.fromkeys(name for outcome in sorted(outcomes, key=lambda outcome: -len(outcome.figures))
                                 for name, _ in outcome.figures))

    def text(words: str) -> str:
        return words.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8

    write_table(path, ["trial", "status", "reason", *columns, "warnings"],
                ([*map(text, outcome[:3]), *(figures.get(column, math.nan) for column in columns),
                  text(" | ".join(outcome.warnings))] for outcome in outcomes for figures in [dict(outcome.figures)]))
