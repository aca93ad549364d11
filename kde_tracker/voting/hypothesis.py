"""What the voter tells the tracker."""

from dataclasses import dataclass

from kde_tracker.arrays import Array


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One guess at one person's pose in one image. Joints are ordered as `skeleton.JOINT_NAMES`."""

    points: Array  # (N_JOINTS, 3), metres, optical frame; the depth supposes a person of typical height
    pixels: Array  # (N_JOINTS, 2), column and row in the full image
    weight: float  # the mode's share of the votes, 0 to 1
