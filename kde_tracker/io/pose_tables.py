"""Voter tables: a `file` column, relative to the table, and pose columns."""

import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.io.images import read_image
from kde_tracker.io.tables import column_name, open_table
from kde_tracker.voting.fitting import point_columns


class PoseTable(NamedTuple):
    paths: list[Path]
    poses: Array  # (images, columns)
    columns: list[str]


class GreyImages(Sequence[Array]):
    """Image files, read when they are asked for. `on_read` is told each one's number."""

    def __init__(self, paths: Sequence[Path], on_read: Callable[[int], Any] = lambda number: None) -> None:
        self._paths, self._on_read = paths, on_read

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, number: Any) -> Any:
        self._on_read(number)
        return read_image(self._paths[number], grey=True)


def read_pose_table(path: str | Path, columns: Sequence[str] = (), where: Mapping[str, str] | None = None) -> PoseTable:
    """The rows whose cells equal `where`, with these pose `columns`: by default x0, y0, x1, y1 and so on."""
    where = where or {}
    with open_table(path, ["file"]) as table:
        columns = list(columns) or point_columns(table.headings)
        if not columns:
            others = ", ".join(name for name in table.headings[:50] if name and column_name(name) != "file")
            raise InputError(f"{path} has no columns x0,y0,x1,y1...; choose the pose's with --columns, from {others}")
        if len({column_name(name) for name in columns}) < len(columns):
            raise InputError(f"a column is named twice in {', '.join(columns)}; name each once")
        cells = table.read(columns, ["file", *where])
    rows = [row for row, texts in enumerate(cells.texts) if texts[1:] == list(where.values())]
    if not rows:
        wanted = " and ".join(f"{name} = {value}" for name, value in where.items())
        raise InputError(f"{path} has no rows{f' with {wanted}' * bool(where)}; a voter needs labelled images")
    for row, column in np.argwhere(~np.isfinite(cells.numbers[rows]))[:1]:
        raise InputError(f"{path}, line {cells.lines[rows[row]]}: '{columns[column]}' has no value; fill it in or "
                         "delete the row")
    paths = [_image_path(Path(path), cells.texts[row][0], cells.lines[row]) for row in rows]
    return PoseTable(paths, cells.numbers[rows], columns)


def _image_path(table: Path, name: str, line: int) -> Path:
    """The file that a cell names, even if the table was written on Windows or macOS."""
    slashed = name.replace("\\", "/")
    for spelling in (name, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed)):
        if os.path.isfile(table.parent / spelling):
            return table.parent / spelling
    raise InputError(f"{table}, line {line}: there is no image {name!r}; give its path from the table's folder")


def file_cell(image: Path, table: Path) -> str:
    """How `table` names `image`: relative to itself, unless the path is absolute."""
    if image.is_absolute():
        return str(image)
    return os.path.relpath(image.parent.resolve() / image.name, table.parent.resolve())
