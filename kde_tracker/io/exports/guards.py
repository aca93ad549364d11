"""Keeping a derived file from taking the place of a tracking result, which may have cost hours."""

from collections.abc import Iterable
from pathlib import Path

from kde_tracker.errors import InputError
from kde_tracker.io.results import is_result


def refuse_results(outputs: Iterable[Path]) -> None:
    for path in outputs:
        if path.is_file() and is_result(path):
            raise InputError(f"{path} is a tracking result and would be overwritten; give --out another name")
