"""What the tracker returns."""

from dataclasses import dataclass

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Proportions


@dataclass(frozen=True, eq=False)
class Person:
    """One tracked person in one frame.

    `state`, `velocity` and `deviation` follow `skeleton.STATE_NAMES`: the root's position (metres) and yaw, pitch and
    roll, then the joint angles (radians). `joints` and `seen` follow `skeleton.JOINT_NAMES`.
    """

    id: int  # from 0, in order of first appearance
    time: float  # seconds
    state: Array  # (N_STATE,)
    velocity: Array  # (N_STATE,), per second
    deviation: Array  # (N_STATE,), one standard deviation
    joints: Array  # (N_JOINTS, 3), metres, world frame
    seen: Array  # (N_JOINTS,), bool; False where the joint is inferred from the motion prior
    proportions: Proportions  # the same object from frame to frame until the lengths change
    settled: bool  # True once the lengths are fixed
    placed: bool  # False with an uncalibrated camera: the root's position is then zero and `joints` are hip-centred
    image_joints: dict[str, Array]  # per camera that the person is not behind, (N_JOINTS, 2), pixels
    doubt: float = 0.0  # from 0 to 1: how far the latest looks have disagreed with this pose
    distance: float = 0.0  # metres from the first camera to the pelvis
