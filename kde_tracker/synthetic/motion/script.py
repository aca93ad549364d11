"""A script: a movement in anatomical terms, before it is set on the floor."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.pose import Motion
from kde_tracker.motion.clips import SIDES, angles_of, joint_angles

RATE = 60.0  # frames per second of every script

# The skeleton's angles, but for two things. A shoulder swings by flexion and abduction at once, then rotates. Hip
# flexion and abduction are measured from the vertical, so the pelvis can tilt without moving the legs.
CHANNELS = (*(name.replace("shoulder_elevation", "shoulder_flexion").replace("shoulder_sweep", "shoulder_abduction")
              for name in skeleton.ANGLE_NAMES), "yaw", "pitch", "roll")


def columns(name: str) -> list[int]:
    """The channel of this name, or both sides' channels for a name without a side."""
    return [CHANNELS.index(name)] if name in CHANNELS else [CHANNELS.index(side + name) for side in SIDES]


def posture(base: Array | None = None, **degrees: float) -> Array:
    """One value per channel: those named, and the rest from `base` or zero."""
    values = np.zeros(len(CHANNELS)) if base is None else base.copy()
    for name, value in degrees.items():
        values[columns(name)] = value
    return values


def wander(rng: np.random.Generator, frames: int, seconds: float, width: int = 1) -> Array:
    """Smooth noise of unit variance, (frames, width), that changes over about `seconds`."""
    sigma = seconds * RATE / 2
    margin = int(4 * sigma) + 1
    noise = gaussian_filter1d(rng.standard_normal((frames + 2 * margin, width)), sigma, axis=0)
    return noise[margin:-margin] * (2 * np.sqrt(np.pi) * sigma) ** 0.5


def relaxed(rng: np.random.Generator) -> Array:
    """One person's way of standing at ease."""
    stance = posture(
        pitch=rng.normal(0, 4), thorax_flexion=rng.normal(1, 4), neck_flexion=rng.normal(0, 7),
        clavicle_elevation=rng.normal(1, 3), clavicle_protraction=rng.normal(0, 4), shoulder_flexion=rng.normal(-3, 4),
        shoulder_abduction=rng.uniform(6, 15), shoulder_rotation=rng.normal(15, 10), elbow_flexion=rng.uniform(10, 30),
        forearm_pronation=rng.normal(10, 12), wrist_flexion=rng.normal(0, 6), hip_abduction=rng.uniform(-1, 4),
        hip_rotation=rng.normal(-6, 4), knee_flexion=rng.uniform(2, 10), ankle_rotation=rng.normal(-2, 3))
    return posture(stance, lumbar_flexion=rng.normal(0, 3) - stance[CHANNELS.index("pitch")])


_FIDGET = posture(
    yaw=1.5, pitch=0.8, roll=0.6, lumbar_flexion=1, lumbar_bend=0.8, lumbar_twist=1, thorax_flexion=1, thorax_bend=0.8,
    thorax_twist=2, neck_flexion=4, neck_bend=2, neck_twist=8, clavicle_elevation=1, clavicle_protraction=1.5,
    shoulder_flexion=2.5, shoulder_abduction=1.5, shoulder_rotation=4, elbow_flexion=4, forearm_pronation=6,
    wrist_flexion=4, hip_flexion=0.6, hip_abduction=0.4, hip_rotation=1, knee_flexion=1, ankle_rotation=1)


@dataclass
class Script:
    channels: Array  # (frames, len(CHANNELS)), degrees
    planted: Array  # (frames, 2), bool: whether the left and right foot bear weight; with neither, the body flies
    travel: Array | None = None  # (frames, 2), metres: the pelvis's path over the floor, if the feet do not give it
    glide: float = 0.03  # seconds over which the pelvis's velocity is evened out

    def add(self, name: str, degrees: Array | float) -> None:
        """Add a number or a curve, (frames,), to a channel or to both sides' channels."""
        self.channels[:, columns(name)] += np.reshape(degrees, (-1, 1))

    def fidget(self, rng: np.random.Generator) -> None:
        """Add the slow, small movements that nobody is free of."""
        self.channels += _FIDGET * wander(rng, len(self.channels), 1.2, len(CHANNELS))

    def floating(self) -> Motion:
        """The script in the skeleton's angles, with the pelvis held at the origin."""
        radians = np.radians(self.channels)
        angles, (_, pitch, roll) = radians[:, :-3].copy(), radians[:, -3:].T
        for side, sign in zip(SIDES, (1, -1), strict=True):
            shoulder, hip = angles_of(side + "upper_arm"), angles_of(side + "thigh").start
            flexion, abduction, inward = angles[:, shoulder].T
            swing = Rotation.from_rotvec(np.stack([sign * abduction, -flexion, 0 * flexion], axis=1))
            twist = Rotation.from_rotvec(np.outer(inward, [0, 0, -sign]))
            angles[:, shoulder] = joint_angles(side + "upper_arm", (swing * twist).as_matrix())
            if self.travel is None:
                angles[:, hip] += pitch
                angles[:, hip + 1] -= sign * roll
        rotations = np.ascontiguousarray(Rotation.from_euler("ZYX", radians[:, -3:]).as_matrix())
        return Motion(np.zeros((len(angles), 3)), rotations,
                      angles.clip(skeleton.LOWER_LIMITS, skeleton.UPPER_LIMITS), RATE)
