"""What belongs to a person, whichever pose is right: their id, their body and their colours."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.palette import likeness
from kde_tracker.arrays import Array
from kde_tracker.body.surface import Body
from kde_tracker.fitting.algebra import on_one_thread
from kde_tracker.fitting.optimiser import Fit
from kde_tracker.fitting.shape import ShapeBelief

REMEMBERED = 32  # people who have left
SAME_CLOTHES = 0.65  # the `likeness` from which two people are one
SAME_HEIGHT = 0.2  # metres
SETTLING_TIME = 3.0  # seconds of clear sight after which the body's shape is fixed
SHAPE_INTERVAL = 0.1  # seconds between looks at the shape, once the first few are done
SHAPE_SHARE = 0.1  # of one frame's evidence on shape that counts, since neighbouring frames err alike
GOOD_OUTLINE, MOST_ROUGHNESS = 0.65, 3.0  # the share of the outline on edges in close-fitting clothes
ROUGHNESS_POWER = 0.7  # by which the roughness weakens the silhouette term
FIT_TIME, ROUGHENING_TIME = 0.4, 1.5  # seconds over which it is averaged how well a person fits


@dataclass(eq=False)
class Identity:
    slot: int  # of their colours in the `Palettes`
    body: Body
    shape: ShapeBelief | None  # None once the body is settled
    in_view: Array  # (views, N_JOINTS): how far each joint has lately been in view of each camera, from 0 to 1
    on_floor: bool  # whether the floor tells their distance
    sized: bool = False  # whether their size is known without the floor: given, or else
    measured: bool = False  # by a depth camera
    id: int | None = None  # None until they are confirmed
    outline: float = 0.45  # the usual `Agreement.outline`
    support: float = 0.0  # the usual `Agreement.support`, in the best view
    _shape_time: float = 0.0  # seconds for which the shape has been learned
    _shape_seen: float = -np.inf  # when it last was

    def __post_init__(self) -> None:
        self._first_shape = self.shape

    def remeasure(self) -> None:
        """Forget what has been learned of the shape, since the cameras were at fault."""
        self.shape, self._shape_time = self._first_shape, 0.0

    @property
    def roughness(self) -> float:
        """By what factor this person's outline misses the mesh more than a close-fitting one does."""
        return min(max(GOOD_OUTLINE / max(self.outline, 0.01), 1.0), MOST_ROUGHNESS)

    @property
    def outline_weights(self) -> Array:
        """(views, N_JOINTS): how far the silhouette counts near each joint."""
        return np.minimum(2 * self.in_view + 0.02, 1) / self.roughness**ROUGHNESS_POWER

    def note_fit(self, outline: float, support: float, seconds: float) -> None:
        """A worse outline is believed only slowly, since more often the pose is at fault than the clothes."""
        memory = FIT_TIME if outline > self.outline else ROUGHENING_TIME
        self.outline += min(seconds / memory, 1.0) * (outline - self.outline)
        self.support += min(seconds / FIT_TIME, 1.0) * (support - self.support)

    def shape_due(self, time: float) -> ShapeBelief | None:
        """The belief about the shape, if this frame is to add to it."""
        return self.shape if time - self._shape_seen >= min(SHAPE_INTERVAL, self._shape_time / 4) else None

    @on_one_thread
    def learn_shape(self, fit: Fit, time: float) -> None:
        """From a fit that had the shape among its unknowns."""
        assert self.shape
        belief = self.shape.after(fit.hessian, fit.posed.body, SHAPE_SHARE)
        self.body = Body.of_shape(belief.mean)
        self._shape_time += min(time - self._shape_seen, 2 * SHAPE_INTERVAL) if self._shape_seen > -np.inf else 0.01
        self.shape, self._shape_seen = belief if self._shape_time < SETTLING_TIME else None, time


class Departed(NamedTuple):
    body: Body
    shape: ShapeBelief | None
    signature: Array


class Roster:
    """Gives new ids to strangers, and old ones to people who come back."""

    def __init__(self) -> None:
        self.departed: dict[int, Departed] = {}
        self._next_id = 0

    def admit(self, identity: Identity, signature: Array) -> None:
        """Give `identity` an id; and the body of whoever left in these clothes."""
        alike = {person: likeness(signature, known.signature) for person, known in self.departed.items()
                 if abs(known.body.height - identity.body.height) < SAME_HEIGHT}
        if alike and alike[person := max(alike, key=alike.__getitem__)] > SAME_CLOTHES:
            identity.id, (identity.body, identity.shape, _) = person, self.departed.pop(person)
        else:
            identity.id, self._next_id = self._next_id, self._next_id + 1

    def remember(self, identity: Identity, signature: Array) -> None:
        if identity.id is not None:
            self.departed[identity.id] = Departed(identity.body, identity.shape, signature)
        if len(self.departed) > REMEMBERED:
            del self.departed[next(iter(self.departed))]
