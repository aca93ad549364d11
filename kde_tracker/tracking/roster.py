"""Ids: new ones for strangers, old ones for people who come back."""

from typing import NamedTuple

from kde_tracker.arrays import Array
from kde_tracker.body.surface import Body
from kde_tracker.silhouette.palette import likeness

REMEMBERED = 32  # people who have left
SAME_CLOTHES = 0.6  # the `likeness` from which two people are one
SAME_HEIGHT = 0.12  # metres


class Departed(NamedTuple):
    body: Body
    signature: Array


class Roster:
    def __init__(self) -> None:
        self.departed: dict[int, Departed] = {}
        self._next_id = 0

    def admit(self, body: Body, signature: Array) -> int:
        """The id of whoever left in these clothes, or a new one."""
        alike = {person: likeness(signature, known.signature) for person, known in self.departed.items()
                 if abs(known.body.height - body.height) < SAME_HEIGHT}
        if alike and alike[person := max(alike, key=alike.__getitem__)] > SAME_CLOTHES:
            del self.departed[person]
            return person
        self._next_id += 1
        return self._next_id - 1

    def remember(self, person: int, body: Body, signature: Array) -> None:
        self.departed[person] = Departed(body, signature)
        if len(self.departed) > REMEMBERED:
            del self.departed[next(iter(self.departed))]
