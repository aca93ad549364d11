"""Ids: new ones for strangers, old ones for people who come back."""

from typing import NamedTuple

from kde_tracker.appearance.palette import likeness
from kde_tracker.arrays import Array
from kde_tracker.body.surface import Body
from kde_tracker.tracking.expectation import ShapeBelief

REMEMBERED = 32  # people who have left
SAME_CLOTHES = 0.65  # the `likeness` from which two people are one
SAME_HEIGHT = 0.2  # metres


class Departed(NamedTuple):
    body: Body
    shape: ShapeBelief | None  # None once the body is settled
    signature: Array


class Roster:
    def __init__(self) -> None:
        self.departed: dict[int, Departed] = {}
        self._next_id = 0

    def admit(self, body: Body, signature: Array) -> tuple[int, Departed | None]:
        """The id of whoever left in these clothes and what is known of them, or a new id."""
        alike = {person: likeness(signature, known.signature) for person, known in self.departed.items()
                 if abs(known.body.height - body.height) < SAME_HEIGHT}
        if alike and alike[person := max(alike, key=alike.__getitem__)] > SAME_CLOTHES:
            return person, self.departed.pop(person)
        self._next_id += 1
        return self._next_id - 1, None

    def remember(self, person: int, known: Departed) -> None:
        self.departed[person] = known
        if len(self.departed) > REMEMBERED:
            del self.departed[next(iter(self.departed))]
