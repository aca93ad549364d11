"""A performer who moves from key posture to key posture."""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d

from kde_tracker.arrays import Array
from kde_tracker.synthetic.motion.script import CHANNELS, RATE, Script, columns, posture, relaxed

BOTH, LEFT, RIGHT, FLYING = (True, True), (True, False), (False, True), (False, False)


class Performer:
    """Collects key postures. In these, `ankle_flexion` is the foot's slope to the floor, so 0 keeps it flat."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.rest = relaxed(rng)
        self.rest = posture(self.rest, hip_flexion=0.4 * self.rest[columns("knee_flexion")[0]],
                            hip_abduction=rng.uniform(0, 7))
        self.tempo = rng.uniform(0.8, 1.25)
        self.times, self.keys, self.planted = [0.0], [self.rest], [BOTH]

    def move(self, seconds: float, feet: tuple[bool, bool] = BOTH, /, **degrees: float) -> None:
        """Take this long, on these feet, to reach the resting posture changed by the named channels."""
        self.times.append(self.times[-1] + seconds * (1 if feet == FLYING else self.tempo * self.rng.normal(1, 0.04)))
        self.keys.append(posture(self.rest, **degrees))
        self.planted.append(feet)

    def hold(self, shortest: float, longest: float, feet: tuple[bool, bool] = BOTH) -> None:
        self.times.append(self.times[-1] + self.rng.uniform(shortest, longest) + 0.02)
        self.keys.append(self.keys[-1])
        self.planted.append(feet)

    def script(self, frames: int) -> Script:
        times = np.arange(frames) / RATE
        channels: Array = gaussian_filter1d(PchipInterpolator(self.times, self.keys)(times), 0.035 * RATE, axis=0)
        for index, name in enumerate(CHANNELS):  # the arm moves as a whip does: the farther out, the later
            if any(part in name for part in ("elbow", "wrist", "forearm")):
                channels[:, index] = np.interp(times - self.rng.uniform(0, 0.06), times, channels[:, index])
        shin_lean = channels[:, columns("knee_flexion")] - channels[:, columns("hip_flexion")]
        channels[:, columns("ankle_flexion")] += shin_lean
        return Script(channels, np.array(self.planted)[np.searchsorted(self.times, times)])


def sided(side: str, **degrees: float) -> dict[str, float]:
    """Channels of one side, "left_" or "right_", or of both sides for ""."""
    return {side + name: value for name, value in degrees.items()}


def arm(side: str, raised: float, outward: float, elbow: float, inward: float = 0.0) -> dict[str, float]:
    """An arm `raised` from hanging in a direction `outward` from straight ahead; the shoulder girdle follows."""
    flexion, abduction = raised * np.cos(np.radians(outward)), raised * np.sin(np.radians(outward))
    girdle = 0.2 * max(raised - 50, 0)
    return sided(side, shoulder_flexion=flexion, shoulder_abduction=abduction - girdle + 8 * max(1 - raised / 60, 0),
                 shoulder_rotation=inward, elbow_flexion=elbow, clavicle_elevation=girdle,
                 clavicle_protraction=0.1 * np.clip(flexion, -60, 90))


def trunk(forward: float = 0.0, right: float = 0.0, twist: float = 0.0) -> dict[str, float]:
    """A lean and a leftward twist of the chest, shared out between pelvis and spine."""
    return {"pitch": 0.5 * forward, "lumbar_flexion": 0.33 * forward, "thorax_flexion": 0.17 * forward,
            "neck_flexion": -0.25 * forward, "roll": 0.12 * right, "lumbar_bend": 0.48 * right,
            "thorax_bend": 0.4 * right, "yaw": 0.3 * twist, "lumbar_twist": 0.25 * twist, "thorax_twist": 0.45 * twist,
            "neck_twist": 0.3 * twist}


def crouch(depth: float) -> dict[str, float]:
    """Both legs bent, from 0 for straight to 1 for a deep squat, with the weight over the feet."""
    return {"knee_flexion": 5 + 125 * depth, "hip_flexion": 2 + 65 * depth + 28 * depth**2}
