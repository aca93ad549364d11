"""Keeping a run's outputs from destroying its inputs, or an earlier run's results."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kde_tracker.errors import InputError

log = logging.getLogger(__name__)


def check_outputs(outputs: Iterable[str | Path], inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work, files that cannot be written, that coincide, or that are among the `inputs`."""
    paths = [Path(path) for path in outputs]
    for i, path in enumerate(paths):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder; give a file name")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}; create it first")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"cannot write {path}: permission denied; choose another place")
        if any(path.resolve() == other.resolve() for other in paths[:i]):
            raise InputError(f"two outputs would both be written to {path}; give each its own name")
    existing = [path for path in paths if path.is_file()]
    for source in inputs if existing else ():
        for path in existing:
            if os.path.exists(source) and path.samefile(source):
                raise InputError(f"{path} is an input of this run and would be overwritten; write the output to "
                                 "another name or folder")


def partial_path(path: str | Path) -> Path:
    """Where `salvaging` has `path` written until it is whole."""
    path = Path(path)
    return path.with_name(f"{path.stem}.partial{path.suffix}")


@contextmanager
def salvaging(path: str | Path, worth_keeping: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block succeeds.

    Unlike `archive.replacing`, this keeps an unfinished file that is `worth_keeping`: under its partial name if there
    is an earlier file at `path`, and otherwise at `path`.
    """
    path = Path(path)
    if path.exists() and not path.is_file():  # a pipe, or a device such as /dev/stdout
        yield path
        return
    path = path.resolve() if path.is_symlink() else path
    draft = partial_path(path)
    try:
        yield draft
    except BaseException:
        if not (draft.is_file() and worth_keeping(draft)):
            draft.unlink(missing_ok=True)
        elif path.exists():
            log.warning("stopped early: what was done is in %s, and the earlier %s is untouched", draft, path.name)
        else:
            log.warning("stopped early: what was done is in %s", draft.replace(path))
        raise
    draft.replace(path)
