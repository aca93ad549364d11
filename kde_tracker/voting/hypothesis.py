"""What a voter tells the tracker."""

from dataclasses import dataclass, field

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import N_JOINTS

USUAL_ERROR = (0.12, 0.25)  # metres across and along the line of sight, for a voter that states none


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One guess at one person's pose in one image. Joints are ordered as `skeleton.JOINT_NAMES`."""

    points: Array  # (N_JOINTS, 3), metres, optical frame; the depth supposes a person of typical height
    pixels: Array  # (N_JOINTS, 2), column and row in the full image
    weight: float  # the mode's share of the votes, 0 to 1
    # (N_JOINTS, 2), metres: one deviation across the line of sight, and one along it, relative to the trunk
    deviations: Array = field(default_factory=lambda: np.tile(USUAL_ERROR, (N_JOINTS, 1)))
    in_view: Array = field(default_factory=lambda: np.ones(N_JOINTS))  # the chance that the image shows each joint
    person: int = -1  # the same for rivals, and different for the people of one image; -1 if the voter does not say
    presence: float = 0.0  # the log odds that this is a person at all; 0 if the voter cannot tell
