"""The lines and numbers of a motion file, with damage reported by file and line."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError

MAX_FILE_BYTES = 512 << 20
MAX_JOINTS = 2000
MAX_POSED_JOINTS = 20_000_000  # frames times joints: 45 minutes of 60 joints at 120 fps

Line = tuple[int, str]  # a line's number, from 1, and its text


def damage(path: Path, line: int, what: str) -> InputError:
    return InputError(f"{path}, line {line}: {what}; mend that line or export the file again")


def read_lines(path: Path) -> list[Line]:
    """The lines that are neither blank nor comments, stripped."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB; split it into shorter takes")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), 1))
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_numbers(path: Path, lines: Sequence[Line], count: int) -> Array:
    """(len(lines), count) finite numbers; the first line that has anything else is reported."""
    def parse(texts: list[str]) -> Array | None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about empty lines, which the shape reveals
                table = np.loadtxt(texts, ndmin=2, comments=None)
        except ValueError:
            return None
        return table if table.shape == (len(texts), count) and (np.abs(table) < 1e12).all() else None

    table = parse([text for _, text in lines]) if count else np.zeros((len(lines), 0))
    if table is not None:
        return table
    number, text = next(line for line in lines if parse([line[1]]) is None)
    found = len(text.split())
    raise damage(path, number, f"expected {count} numbers but found {found}" if found != count else
                 f"expected finite numbers with decimal points in '{text[:60]}'")


def check_size(path: Path, frames: int, joints: int) -> None:
    if not frames:
        raise InputError(f"{path} holds no frames; export it again with its animation")
    if joints > MAX_JOINTS or frames * joints > MAX_POSED_JOINTS:
        raise InputError(f"{path} has {frames} frames of {joints} joints, but at most {MAX_JOINTS} joints and "
                         f"{MAX_POSED_JOINTS:,} frames times joints are read; split it into shorter takes")
