"""The people and the moving things of a case, from their descriptions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Motion
from kde_tracker.io.mocap import read_motion
from kde_tracker.motion.clips import ANGLE, SIDES, excerpt
from kde_tracker.synthetic.costume import Colour, Look
from kde_tracker.synthetic.mesh import Lighting, Mesh
from kde_tracker.synthetic.people import Performer, leg_scale, placed, steered
from kde_tracker.synthetic.room import furniture
from training.detailed_body import DetailedBody
from training.makehuman import MakeHuman

MARKER_NOISE = 0.017  # seconds of smoothing that take it out
CYCLE_SECONDS = (0.58, 1.42)  # the shortest and the longest gait cycle
FAT = ["stomach/stomach-pregnant-incr", "hip/hip-scale-horiz-incr", "hip/hip-scale-depth-incr",
       *(f"{limb}s/{side}-{part}{limb}-fat-incr" for limb in ("arm", "leg") for side in "lr"
         for part in ("upper", "lower"))]
GAIT_ANGLES = [ANGLE[side + name] for side in SIDES for name in ("hip_flexion", "knee_flexion", "shoulder_elevation")]


def smoothed(motion: Motion) -> Motion:
    positions, rotations, angles = (gaussian_filter1d(part, MARKER_NOISE * motion.fps, axis=0, mode="nearest")
                                    for part in (motion.positions, motion.rotations, motion.angles))
    left, _, right = np.linalg.svd(rotations)
    return Motion(positions, left @ right, angles, motion.fps)


def looped(motion: Motion, seconds: float) -> Motion:
    """A straight trial's best gait cycle, repeated at a slowly varying pace."""
    limbs, (shortest, longest) = motion.angles[:, GAIT_ANGLES], np.multiply(CYCLE_SECONDS, motion.fps).astype(int)
    _, first, last = min((np.abs(limbs[i:i + 3] - limbs[j:j + 3]).mean(), i, j) for i in range(2, len(limbs) - 3)
                         for j in range(i + shortest, min(i + longest, len(limbs) - 3)))
    turns = (Rotation.from_matrix(motion.rotations) * Rotation.from_matrix(motion.rotations[first].T)).as_rotvec()
    cycle = np.hstack([motion.positions, turns, motion.angles])[first:last + 1]
    ramp, drift = np.linspace(0, 1, len(cycle)), cycle[-1] - cycle[0]
    times = np.arange(round(seconds * motion.fps)) / motion.fps
    phase = (times + 0.075 * np.sin(1.1 * times)) * motion.fps / (last - first)
    rows = np.column_stack([np.interp(phase % 1, ramp, column) for column in (cycle - np.outer(ramp, drift)).T])
    rows[:, :2] += np.outer(phase, drift[:2])
    return Motion(rows[:, :3].copy(), Rotation.from_rotvec(rows[:, 3:6]).as_matrix() @ motion.rotations[first],
                  rows[:, 6:].copy(), motion.fps)


def perform(trials: Path, seconds: float, stride: float, trial: str, start: float = 0, enters: float = 0,
            at: tuple[float, float] = (0, 0), yaw: float = 0, circle: float = 0,
            path: list[list[float]] | None = None) -> tuple[float, Motion]:
    """One act of a person whose steps are `stride` times a typical person's."""
    motion = smoothed(read_motion(trials / trial.split("_")[0] / f"{trial}.amc"))
    motion = excerpt(motion, round(start * motion.fps), len(motion))
    motion = Motion(motion.positions * (stride, stride, 1), motion.rotations, motion.angles, motion.fps)
    if circle:
        turn = np.radians(yaw) + np.arange(0, 6 * seconds / circle, 0.05)
        route = at + circle * np.column_stack([np.cos(turn), np.sin(turn)])
    elif path:
        corners = np.array(path, float)
        route = gaussian_filter1d(np.concatenate(np.linspace(corners[:-1], corners[1:], 40, False, axis=1)), 8, axis=0)
    else:
        return enters, placed(excerpt(motion, 0, round((seconds + 0.1) * motion.fps)), at, np.radians(yaw))
    return enters, steered(looped(motion, seconds + 1), route)


def make_person(human: MakeHuman, trials: Path, seconds: float, acts: list[dict[str, Any]], sex: str, height: float,
                age: str = "young", heavy: float = 0, long_hair: bool = False, skirt: float = 0,
                look: dict[str, Any] | None = None) -> Performer:
    morphs = {f"macrodetails/caucasian-{sex}-{age}": 1.0, **dict.fromkeys(FAT, 0.6 * heavy**2),
              f"macrodetails/universal-{sex}-{age}-averagemuscle-maxweight": 1.6 * heavy}
    body = DetailedBody(human, morphs, height, long_hair, skirt)
    costume = body.dress(Look(**look or {}))
    return Performer(body, costume, [perform(trials, seconds, leg_scale(body), **act) for act in acts])


@dataclass(frozen=True)
class Thing:
    """A piece of furniture. If `route` has several rows of time, x and y, it slides along them."""

    kind: str
    route: Array
    colour: Colour
    yaw: float = 0.0  # degrees

    def mesh(self, time: float, lighting: Lighting) -> Mesh:
        times, xs, ys = np.transpose(self.route)
        at = (np.interp(time, times, xs), np.interp(time, times, ys))
        return furniture(self.kind, at, np.radians(self.yaw), self.colour, lighting)

    def joints(self, time: float) -> None:
        return None
