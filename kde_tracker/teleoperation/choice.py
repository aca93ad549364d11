"""Whom a robot follows."""

import re
from collections.abc import Sequence

from kde_tracker.errors import InputError
from kde_tracker.tracking.person import Person

NEARER = 0.3  # metres by which somebody must be nearer to take over


class Choice:
    """`rule` is "longest" for the longest tracked, "nearest" to the first camera, or an id such as 2 or "person2"."""

    def __init__(self, rule: str | int = "longest") -> None:
        self._rule, self._chosen = str(rule).strip().lower().removeprefix("person"), -1
        if not re.fullmatch(r"longest|nearest|[0-9]{1,9}", self._rule):
            raise InputError(f"cannot follow '{rule}'; give longest, nearest, or a person's id such as 0")

    def among(self, people: Sequence[Person]) -> Person | None:
        """Of `people` as the tracker gives them. Nobody stands in for an id that is absent."""
        if self._rule == "nearest":
            people = sorted(people, key=lambda person: person.distance - NEARER * (person.id == self._chosen))
        elif self._rule != "longest":
            people = [person for person in people if person.id == int(self._rule)]
        self._chosen = people[0].id if people else -1
        return people[0] if people else None
