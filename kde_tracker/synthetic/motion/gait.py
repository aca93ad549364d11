"""Walking and running, from the shapes that joint angles typically take over a stride."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from kde_tracker.arrays import Array
from kde_tracker.motion.clips import SIDES
from kde_tracker.synthetic.motion.script import RATE, Script, columns, relaxed, wander

# Degrees against per cent of the stride, counted from that foot's landing. The thigh is measured from the vertical.
_WALK = {
    "hip_flexion": {0: 23, 10: 21, 20: 12, 30: 1, 40: -9, 52: -17, 60: -11, 70: 8, 80: 22, 89: 26},
    "knee_flexion": {0: 4, 6: 12, 14: 19, 22: 16, 30: 10, 40: 6, 50: 13, 60: 39, 71: 63, 80: 53, 90: 18, 96: 4},
    "ankle_flexion": {0: 0, 7: -5, 15: 1, 30: 8, 44: 12, 52: 6, 62: -16, 70: -9, 80: 1, 90: 2},
    "hip_abduction": {0: -1.5, 15: -3, 35: -3.5, 55: -1, 70: 1.5, 85: 0.5},
}
_RUN = {
    "hip_flexion": {0: 25, 10: 22, 20: 7, 30: -11, 39: -19, 50: -11, 60: 5, 70: 24, 81: 36, 91: 32},
    "knee_flexion": {0: 18, 7: 33, 15: 43, 25: 33, 36: 18, 43: 29, 53: 62, 67: 90, 78: 73, 88: 35, 95: 16},
    "ankle_flexion": {0: 3, 6: 7, 17: 23, 27: 10, 38: -20, 48: -20, 60: -9, 75: 0, 90: 4},
    "hip_abduction": {0: -3, 15: -4.5, 35: -2, 55: 1, 75: 1.5, 90: -1},
}
_STANCE = (0.61, 0.35)  # share of the stride for which a foot is down, walking and running


def _curve(rng: np.random.Generator, knots: dict[int, float]) -> CubicSpline:
    """One person's version of a periodic curve."""
    phases, values = np.array([*knots, 100]) / 100, np.array(list(knots.values()), float)
    ripple = sum(rng.normal(0, 0.025) * np.cos(2 * np.pi * (harmonic * phases[:-1] + rng.random()))
                 for harmonic in (1, 2))
    values = values + np.ptp(values) * ripple
    return CubicSpline(phases, np.append(values, values[0]), bc_type="periodic")


def _legs(script: Script, rng: np.random.Generator, phase: Array, stride: Array, lift: Array, run: Array) -> None:
    curves = {name: (_curve(rng, _WALK[name]), _curve(rng, _RUN[name])) for name in _WALK}  # type: ignore[arg-type]
    stance = (_STANCE[0] - 0.08 * (stride - 1)) * (1 - run) + (_STANCE[1] - 0.1 * (stride - 1)) * run
    typical_stance = _STANCE[0] * (1 - run) + _STANCE[1] * run
    heel_kick = rng.uniform(0.85, 1.15)
    for foot, side in enumerate(SIDES):
        own = (phase + foot / 2) % 1
        down = own < stance
        script.planted[:, foot] = down | (lift < 0.1)
        own = own + (typical_stance - stance) * np.sin(np.pi * own) / np.sin(np.pi * stance)  # moves the toe-off
        hip, knee, ankle, abduction = ((1 - run) * walking(own) + run * running(own)
                                       for walking, running in curves.values())
        swing = np.sin(np.pi * ((own - typical_stance + 0.12) / (1.08 - typical_stance)).clip(0, 1)) ** 2
        limp = rng.normal(1, 0.025)
        fold = (1 - run) * (0.7 + 0.3 * stride) + run * heel_kick * np.maximum(0.15 + 0.85 * stride, 0.5)
        knee = knee * limp * lift * (swing * fold + (1 - swing) * (0.35 + 0.65 * np.minimum(stride, 1.15)))
        shortfall = np.maximum(lift - stride, 0)  # with short steps the knee comes forward to lift the foot
        script.add(side + "hip_flexion", hip * stride * limp + 0.5 * knee * shortfall)
        script.add(side + "knee_flexion", knee)
        script.add(side + "ankle_flexion", ankle * np.minimum(stride, 1.15) + 0.3 * knee * shortfall)
        script.add(side + "hip_abduction", abduction * lift)


def _upper_body(script: Script, rng: np.random.Generator, phase: Array, stride: Array, run: Array) -> None:
    def wave(peak: float, harmonic: int = 1) -> Array:
        return stride * np.cos(2 * np.pi * harmonic * (phase - peak))

    def either(walking: float, running: float) -> Array:
        return walking * (1 - run) + running * run

    pelvis_turn = -rng.uniform(2, 7) * wave(0.0) * either(1, 0.3)  # the landing leg's hip leads
    chest_turn = either(rng.uniform(2, 5), rng.uniform(7, 15)) * wave(-0.06)
    drop = either(rng.uniform(2, 5), rng.uniform(3, 6)) * wave(0.15)  # the free leg's hip sinks
    lean = either(rng.uniform(0, 3), rng.uniform(3, 11)) * stride
    for name, degrees in (("yaw", pelvis_turn), ("lumbar_twist", 0.4 * (chest_turn - pelvis_turn)),
                          ("thorax_twist", 0.6 * (chest_turn - pelvis_turn)), ("neck_twist", -0.8 * chest_turn),
                          ("roll", drop), ("lumbar_bend", -0.9 * drop), ("thorax_bend", -0.35 * drop),
                          ("pitch", 0.7 * lean + either(0.8, 2) * wave(0.4, 2)), ("neck_flexion", -0.7 * lean),
                          ("lumbar_flexion", 0.3 * lean - either(0.6, 2.5) * wave(0.4, 2))):
        script.add(name, degrees)
    swing, behind = either(rng.uniform(6, 28), rng.uniform(14, 32)), either(rng.uniform(0, 5), rng.uniform(8, 24))
    bend, pump = either(rng.uniform(0, 12), rng.uniform(50, 100)), either(rng.uniform(4, 16), rng.uniform(4, 20))
    spread, inward = either(0, rng.uniform(2, 14)), either(0, rng.uniform(0, 18))
    peak, lag = rng.normal(0.48, 0.025), rng.normal(0.03, 0.025)
    for arm, side in enumerate(SIDES):
        front = peak - arm / 2  # an arm is foremost as the other side's foot lands
        vigour = rng.normal(1, 0.13) + 0.1 * wander(rng, len(phase), 1.5)[:, 0]
        forward = vigour * (wave(front) * (1 - run) + wave(front - 0.09) * run)
        script.add(side + "shoulder_flexion", swing * forward - behind * np.minimum(stride, 1))
        script.add(side + "shoulder_abduction", spread - either(1, 4) * forward)
        script.add(side + "shoulder_rotation", inward + either(2, 8) * forward)
        script.add(side + "clavicle_protraction", either(2, 4) * forward)
        script.add(side + "elbow_flexion", bend * rng.normal(1, 0.05) + pump * vigour * (
            (wave(front + lag) + 0.25 * wave(front + lag, 2) + 0.4 * stride) * (1 - run)
            + (wave(front + lag - 0.1) + 0.35 * wave(front - 0.05, 2)) * run))


def _steer(script: Script, heading: Array) -> None:
    """Turn the body to `heading`, degrees. The head leads, and a planted foot keeps its direction."""
    script.add("yaw", heading)
    rate = np.gradient(heading) * RATE
    script.add("neck_twist", (0.2 * rate).clip(-35, 35))
    script.add("thorax_twist", (0.06 * rate).clip(-12, 12))
    yaw, frames = script.channels[:, columns("yaw")[0]], np.arange(len(heading))
    for planted, side, sign in zip(script.planted.T, SIDES, (1, -1), strict=True):
        stances = np.cumsum(np.diff(planted, prepend=planted[0]))[planted]
        held = (np.bincount(stances, yaw[planted]) / np.maximum(np.bincount(stances), 1))[stances]
        foot_yaw = gaussian_filter1d(np.interp(frames, frames[planted], held), 2)
        script.add(side + "hip_rotation", sign * (yaw - foot_yaw).clip(-35, 35))


def gait(rng: np.random.Generator, stride: Array, run: Array, turn_rate: Array, lift: Array | None = None) -> Script:
    """Steps, from curves over the frames.

    stride: length of the steps; 1 is usual for that gait, 0 is on the spot, and below 0 is backward.
    run: 0 for walking to 1 for running.
    turn_rate: degrees per second, to the left.
    lift: 0 for standing still to 1 for stepping; by default it follows the stride.
    """
    frames, direction, stride = len(stride), np.where(stride.mean() < 0, -1, 1), np.abs(stride)
    lift = np.minimum(stride / 0.45, 1) if lift is None else lift
    strides_per_second = rng.normal(1, 0.05) * ((0.62 + 0.3 * np.maximum(stride, 0.5)) * (1 - run)
                                                + (1.18 + 0.2 * stride) * run)
    phase = rng.random() + direction * np.cumsum(strides_per_second * (1 + 0.02 * wander(rng, frames, 1)[:, 0])) / RATE
    script = Script(np.tile(relaxed(rng), (frames, 1)), np.ones((frames, 2), bool), glide=0.05 + 0.06 * run.mean())
    ease = script.channels[0, columns("knee_flexion")[0]]
    crouch = rng.uniform(-2, 9) * lift * (1 - 0.6 * run)
    script.add("knee_flexion", crouch)
    script.add("hip_flexion", 0.5 * (ease + crouch) + 18 * run * np.maximum(stride - 1, 0))  # sprinters lift the knees
    script.add("ankle_flexion", 0.4 * (ease + crouch))
    script.add("hip_abduction", -0.7 * script.channels[0, columns("hip_abduction")[0]] * np.minimum(stride, 1))
    _legs(script, rng, phase, stride, lift, run)
    _upper_body(script, rng, phase, stride, run)
    _steer(script, np.cumsum(turn_rate * lift) / RATE)
    return script


def _varying(rng: np.random.Generator, frames: int, low: float, high: float) -> Array:
    return rng.uniform(low, high) * (1 + 0.04 * wander(rng, frames, 2)[:, 0])


def _bends(rng: np.random.Generator, frames: int, most: float) -> Array:
    """Turn rates of a path with straight parts and curves."""
    return most * rng.random() ** 2 * np.tanh(wander(rng, frames, 2.5)[:, 0] ** 3)


def _phases(rng: np.random.Generator, frames: int, levels: list[float], seconds: tuple[float, float]) -> Array:
    """A curve that dwells on each of the levels in turn, over and over."""
    count = int(frames / RATE / seconds[0]) + 1
    dwells = (rng.uniform(*seconds, count) * RATE).astype(int) + 1
    return gaussian_filter1d(np.repeat(np.resize(np.array(levels, float), count), dwells), 0.25 * RATE)[:frames]


def walking(rng: np.random.Generator, frames: int) -> Script:
    return gait(rng, _varying(rng, frames, 0.65, 1.3), np.zeros(frames), _bends(rng, frames, 70))


def running(rng: np.random.Generator, frames: int) -> Script:
    return gait(rng, _varying(rng, frames, 0.6, 1.45), np.ones(frames), _bends(rng, frames, 60))


def circling(rng: np.random.Generator, frames: int) -> Script:
    """Walking round a circle of about a metre's radius."""
    stride = _varying(rng, frames, 0.7, 0.95)
    return gait(rng, stride, np.zeros(frames), rng.choice([-65, 65]) * stride)


def strolling(rng: np.random.Generator, frames: int) -> Script:
    """Standing, setting off, turning and stopping; now and then backward."""
    direction = -0.65 if rng.random() < 0.2 else 1
    stride = direction * _phases(rng, frames, [0, *rng.uniform(0.5, 1.1, 2)], (1, 2.2))
    return gait(rng, stride, np.zeros(frames), _bends(rng, frames, 150))


def backing(rng: np.random.Generator, frames: int) -> Script:
    """Walking backward."""
    return gait(rng, -_varying(rng, frames, 0.45, 0.9), np.zeros(frames), _bends(rng, frames, 50))


def dashing(rng: np.random.Generator, frames: int) -> Script:
    """From standing to running and back."""
    pace = _phases(rng, frames, [0, 1, 2, 2, 1], (0.6, 1.3))
    return gait(rng, np.minimum(pace, 1) * rng.uniform(0.7, 1.1), (pace - 1).clip(0, 1), _bends(rng, frames, 90))


def turning(rng: np.random.Generator, frames: int) -> Script:
    """Stepping round on the spot, one way and the other."""
    rate = _phases(rng, frames, [rng.uniform(60, 130), 0, -rng.uniform(60, 130), 0], (1, 2.2)) * rng.choice([-1, 1])
    lift = np.minimum(np.abs(rate) / 40, 1) * rng.uniform(0.55, 0.8)
    return gait(rng, lift * rng.uniform(0, 0.35), np.zeros(frames), rate, lift)


def marching(rng: np.random.Generator, frames: int) -> Script:
    """Marching or jogging on the spot."""
    return gait(rng, _varying(rng, frames, 0.05, 0.15), np.full(frames, rng.integers(2), float),
                _bends(rng, frames, 30), _varying(rng, frames, 1.2, 1.9))
