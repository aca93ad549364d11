"""Versioned `.npz` files, loaded without pickle: the container of priors, voters and bodies."""

import errno
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError

MODELS = Path(__file__).parent / "models"
MAX_UNPACKED_BYTES = 8 << 30
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def writing(path: str | Path, draft: Path | None = None) -> Iterator[None]:
    """Make a failure to write `path`, or its `draft`, name `path`. The system names no file once it is open."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise OSError(error.errno, f"{os.strerror(error.errno)}; make room, or write to another disk",
                          str(path)) from None
        if error.errno == errno.EIO or str(error.filename) == str(draft or path):
            raise OSError(error.errno, f"{error.strerror}; write to another place", str(path)) from None
        raise


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a path beside `path`, with the same suffix, that replaces it only if the block succeeds."""
    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}; create it first")
    if path.exists() and not path.is_file():  # a pipe or a device must stay what it is
        with writing(path):
            yield path
        return
    draft = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    with writing(path, draft):
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def save_archive(path: str | Path, kind: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Store `arrays` as a file of this `kind`, such as "prior". A failed write leaves an older file whole."""
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, kind=kind, format_version=version, **arrays)


class Archive(dict[str, Array]):
    """The arrays of one file. A missing one is reported as damage to that file."""

    path: str | Path

    def __missing__(self, name: str) -> Array:
        raise InputError(f"{self.path} has no entry '{name}': it is damaged or of another kind; make it again")


def load_archive(path: str | Path, kind: str, newest_version: int) -> Archive:
    """Read a file written by `save_archive`; its version is under "format_version"."""
    try:
        with zipfile.ZipFile(path) as container:
            if sum(member.file_size for member in container.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as file:
            arrays = Archive(file)
    except FileNotFoundError:
        raise InputError(f"there is no {kind} file at {path}; check the path") from None
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a readable {kind} file ({error}); make it again") from error
    arrays.path = path
    if str(arrays["kind"]) != kind:
        raise InputError(f"{path} holds a {arrays['kind']}, not a {kind}; give a {kind} file")
    if int(arrays["format_version"]) > newest_version:
        raise InputError(f"{path} has {kind} format {arrays['format_version']}, but this release reads up to "
                         f"{newest_version}; upgrade kde_tracker")
    return arrays
