"""CSV tables as people and spreadsheets save them: any of three separators, title rows, blank rows, decimal commas."""

import csv
import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.errors import InputError

SEPARATORS = ",;\t"
HEADER_LINES = 50  # the header must be among so many first lines
LONGEST_LINE = 1 << 20  # characters
MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would run a text cell that starts so
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")  # a thousands separator, or three decimals?


class Cells(NamedTuple):
    numbers: Array  # (rows, columns), NaN where a cell is empty
    texts: list[list[str]]  # per row
    lines: list[int]  # each row's line in the file


def column_name(heading: str) -> str:
    """The form in which column names are compared."""
    return heading.strip().lower()


class Table:
    """An open table, read as far as its header: the first line that names all the `required` columns."""

    def __init__(self, path: str | Path, file: TextIO, required: Sequence[str]) -> None:
        self.path, self._file = path, file
        self._decimal_points, self._doubt = False, ""
        for number, line in enumerate(islice(self._lines(), HEADER_LINES), 1):
            for separator in SEPARATORS:
                headings = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                self.headings = [heading.strip() for heading in headings]  # as the file spells them
                self.columns = [column_name(heading) for heading in headings]
                if set(required) <= set(self.columns) and sum(map(bool, self.columns)) > 1:
                    self._separator, self._header_line = separator, number
                    return
        raise InputError(f"{path} has no header that names {', '.join(repr(name) for name in required)} and further "
                         f"columns in its first {HEADER_LINES} lines; add one, separated by commas, semicolons or tabs")

    def read(self, numbers: Sequence[str], texts: Sequence[str] = ()) -> Cells:
        """Read the rest of the file, keeping only these columns."""
        number_places, text_places = ([self._place(name) for name in names] for names in (numbers, texts))
        values, kept, lines = array("d"), [], []
        for line, row in self._rows():
            cells = [row[place] for place in number_places]
            try:
                values.extend([float(cell) for cell in cells])
            except ValueError:
                values.extend([self._number(cell, line, name) for cell, name in zip(cells, numbers, strict=True)])
            self._decimal_points = self._decimal_points or any("." in cell for cell in cells)
            kept.append([_unguarded(row[place].strip()) for place in text_places])
            lines.append(line)
        if self._doubt and (self._decimal_points or self._separator == ","):
            raise InputError(f"{self._doubt} may have a thousands separator or a decimal comma; save the numbers "
                             "without separators, and with one kind of decimal mark")
        return Cells(np.array(values).reshape(len(lines), len(numbers)), kept, lines)

    def _place(self, name: str) -> int:
        count = self.columns.count(column_name(name))
        if count > 1:
            raise InputError(f"{self.path} has {count} columns named '{name}'; rename all but one")
        if not count:
            named = [heading for heading in self.headings if heading]
            raise InputError(f"{self.path} has no column '{name}'; its columns are "
                             f"{', '.join(named[:50])}{', ...' * (len(named) > 50)}")
        return self.columns.index(column_name(name))

    def _lines(self) -> Iterator[str]:
        while line := self._file.readline(LONGEST_LINE):
            if len(line) == LONGEST_LINE:
                raise csv.Error(f"a line is longer than {LONGEST_LINE} characters")
            yield line

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        reader, width = csv.reader(self._lines(), delimiter=self._separator, skipinitialspace=True), len(self.columns)
        for row in reader:
            line = self._header_line + reader.line_num
            comment = row and row[0].startswith("#") and not any(row[1:])
            header_again = row and column_name(row[0]) == self.columns[0] and [*map(column_name, row)] == self.columns
            if comment or header_again or not any(map(str.strip, row)):
                continue
            if any(map(str.strip, row[width:])):
                raise InputError(f"{self.path}, line {line}, has {len(row)} cells but the header has {width}; put "
                                 "quotes around cells that contain the separator")
            yield line, row + [""] * (width - len(row))

    def _number(self, cell: str, line: int, name: str) -> float:
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        if text.lower() in MISSING:
            return math.nan
        if not self._doubt and _GROUPED.fullmatch(text):
            self._doubt = f"{self.path}, line {line}, column '{name}': '{text}'"
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise InputError(f"{self.path}, line {line}, column '{name}': {text[:40]!r} is not a number; write a plain "
                             "one, such as -12.5, or delete the row") from None


@contextmanager
def open_table(path: str | Path, required: Sequence[str]) -> Iterator[Table]:
    """Open the table whose header has the `required` columns, given in lower case."""
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            yield Table(path, file, required)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as \"CSV UTF-8\"") from None
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table ({error}); save it as \"CSV UTF-8\"") from None
    except (FileNotFoundError, IsADirectoryError) as error:
        raise InputError(f"cannot read {error.filename} ({error.strerror}); check the path") from None


def write_table(path: str | Path, columns: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a table, which replaces `path` only when it is whole. NaN becomes an empty cell; text stays text."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_written, columns))
        writer.writerows(map(_written, row) for row in rows)


def _written(cell: str | float) -> str:
    if isinstance(cell, str):
        return "'" + cell if cell.startswith(FORMULA_STARTS) else cell
    return str(cell) if isinstance(cell, int) else "" if math.isnan(cell) else f"{cell:.7g}"


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text
