"""Matching the names that different tools give to one camera."""

import logging
import re
from collections.abc import Callable, Iterable

log = logging.getLogger(__name__)

Parts = list[str]


def match_names(wanted: Iterable[str], known: Iterable[str], what: str) -> dict[str, str]:
    """The `known` name for each `wanted` one that can mean no other. Inexact matches are logged as those of `what`.

    One name may contain the other, as `int_cam01_img` does `cam01`. Numbers alone, as in `port_1` and `cam_1`, must
    pair off all the names: a selection of cameras is often numbered anew.
    """
    wanted, known = list(wanted), list(known)
    exact = {name: name for name in wanted if name in known}
    rest, free = ([name for name in names if name not in exact] for names in (wanted, known))
    guessed, numbered = (_sole_pairs(rest, free, alike) for alike in (_one_holds_the_other, _numbered_alike))
    if not guessed and len(numbered) == len(rest) == len(free):
        guessed = numbered
    if guessed:
        log.warning("%s matched by likeness of name: %s", what,
                    ", ".join(f"{other} for {name}" for name, other in guessed.items()))
    return exact | guessed


def _sole_pairs(wanted: list[str], known: list[str], alike: Callable[[Parts, Parts], bool]) -> dict[str, str]:
    pairs = [(name, other) for name in wanted for other in known if alike(_parts(name), _parts(other))]
    return {name: other for name, other in pairs if sum(name == a or other == b for a, b in pairs) == 1}


def _parts(name: str) -> Parts:
    """Its words in lower case, and its numbers without leading zeros."""
    return [part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", name.lower())]


def _one_holds_the_other(one: Parts, other: Parts) -> bool:
    short, long = sorted((one, other), key=len)
    return not all(map(str.isdigit, short)) and f" {' '.join(short)} " in f" {' '.join(long)} "


def _numbered_alike(one: Parts, other: Parts) -> bool:
    numbers = [[part for part in parts if part.isdigit()] for parts in (one, other)]
    return bool(numbers[0]) and numbers[0] == numbers[1]
