"""Things people do on the floor. Each function writes a script that starts in its first posture."""

from collections.abc import Callable, Iterator

import numpy as np

from kde_tracker.motion.clips import SIDES
from kde_tracker.synthetic.motion.actions import any_arm
from kde_tracker.synthetic.motion.keyframes import Performer, arm, sided
from kde_tracker.synthetic.motion.script import RATE, Script

Posture = dict[str, float]  # degrees by channel; a hip is measured from the pelvis
Postures = Callable[[Performer], Iterator[Posture]]


def _legs(side: str, hip: float, knee: float, ankle: float = -15, outward: float = 5, inward: float = -5) -> Posture:
    """`ankle` is measured from the shin."""
    return sided(side, hip_flexion=hip, knee_flexion=knee, ankle_flexion=ankle - knee + hip, hip_abduction=outward,
                 hip_rotation=inward)


def _spine(pitch: float, curl: float = 0.0, neck: float = 0.0) -> Posture:
    return {"pitch": pitch, "lumbar_flexion": 0.6 * curl, "thorax_flexion": 0.4 * curl, "neck_flexion": neck}


def _on_all_fours(stride: float = 0.0) -> Posture:
    left, right = SIDES
    return {**_spine(80, 0, -25), **_legs(left, 80 + stride, 90 + stride, -50), **arm(left, 80 - stride, 10, 8),
            **_legs(right, 80 - stride, 90 - stride, -50), **arm(right, 80 + stride, 10, 8), "forearm_pronation": 70}


def _push_ups(actor: Performer) -> Iterator[Posture]:
    """Push-ups and planks, on the toes or the knees, and now and then with the hips raised."""
    uniform = actor.rng.uniform
    kneeling, spread, neck = uniform() < 0.2, uniform(5, 30), uniform(-35, 10)
    legs = _legs("", uniform(0, 15), uniform(30, 90) if kneeling else 3, uniform(-20, 15), uniform(0, 8))
    pitch = 64 if kneeling else 73
    high = {**legs, **_spine(pitch, 0, neck), **arm("", pitch, spread, 8), "forearm_pronation": 70}
    low = {**high, **_spine(85, 0, neck), **arm("", uniform(30, 60), uniform(100, 150), uniform(90, 120), -10)}
    plank = {**high, **_spine(82, 0, neck), **arm("", 80, 5, 90, 15)}
    raised = {**high, **_legs("", 90, 8, 25), **_spine(135), **arm("", 165, 15, 8)}
    while True:
        yield from (high, [low, low, low, low, plank, raised, _on_all_fours()][actor.rng.integers(7)])


def _crawling(actor: Performer) -> Iterator[Posture]:
    stride = actor.rng.uniform(5, 22)
    while True:
        yield from (_on_all_fours(stride), _on_all_fours(-stride))


def _kneeling(actor: Performer) -> Iterator[Posture]:
    """Upright, on the heels, on one knee, or folded forward."""
    uniform = actor.rng.uniform
    while True:
        lean, sunk = uniform(0, 30), uniform() ** 0.7
        legs = _legs("", lean + 65 * sunk, 92 + 63 * sunk, -55, uniform(0, 15))
        if uniform() < 0.3:
            legs = _legs("", lean, 95, -30) | _legs(actor.rng.choice(SIDES), lean + 85, 90, 5)
        yield {**legs, **_spine(lean, uniform(0, 25)), **any_arm(actor, SIDES[0], 120), **any_arm(actor, SIDES[1], 120)}
        if uniform() < 0.3:
            yield {**_legs("", 138, 152, -55, 15), **_spine(75, 45), **arm("", 160, 15, 15)}


def _sitting_low(actor: Performer) -> Iterator[Posture]:
    """With the legs stretched out, drawn up or crossed; upright, leaning back on the hands or bent over the legs."""
    uniform = actor.rng.uniform
    while True:
        hip, knee, outward, inward = [(90, uniform(0, 15), uniform(0, 8), -5), (90, 5, uniform(10, 45), -20),
                                      (122, 75, 10, -5), (135, 110, 12, -10), (110, 140, 40, -58)][
                                          actor.rng.choice(5, p=(0.4, 0.1, 0.15, 0.1, 0.25))]
        for _ in range(2):
            bent = uniform(0.3, 1)
            pitch, curl, arms = [
                (uniform(-25, 0), uniform(5, 30), any_arm(actor, SIDES[0], 160) | any_arm(actor, SIDES[1], 90)),
                (-35, 10, arm("", 60, 160, 10)),
                (min(35 * bent, 138 - hip), 75 * bent, arm("", 50 + 95 * bent, 8, uniform(5, 60), 20))][
                    actor.rng.choice(3, p=(0.45, 0.1, 0.45))]
            yield {**_legs("", hip + pitch, knee, uniform(-35, 5), outward, inward), **arms,
                   **_spine(pitch, curl, uniform(-20, 30))}


def _lying(actor: Performer) -> Iterator[Posture]:
    """On the back with sit-ups, bridges and raised legs; on the front; or on a side."""
    uniform, way = actor.rng.uniform, actor.rng.choice(3, p=(0.6, 0.2, 0.2))
    roll = actor.rng.choice([-88, 88])
    while True:
        arms = arm("", uniform(5, 175), 90, uniform(5, 110), -40)
        if way == 0:
            drawn = uniform(0.6, 1) * (uniform() < 0.65)
            flat = {**_spine(-90), **_legs("", 55 * drawn, 5 + 110 * drawn, -30), **arms}
            yield flat
            yield flat | [{**_spine(-50, 45, 25), **_legs("", 40 + 55 * drawn, 5 + 110 * drawn, -30)},
                          _legs(actor.rng.choice(["", *SIDES]), uniform(40, 110), uniform(0, 100)),
                          {**_spine(-112, 0, 30), **_legs("", 0, 105, -25)}][actor.rng.integers(3)]
        elif way == 1:
            yield {**_spine(90, 0, -20), **_legs("", 0, uniform(0, 70), -50), **arms}
            yield {**_spine(70, -40, -20), **_legs("", -20, 5, -55), **arm("", 35, 10, uniform(10, 90))}
        else:
            yield {"roll": roll, **_legs(SIDES[0], uniform(0, 80), uniform(0, 100)), **any_arm(actor, SIDES[0], 130),
                   **_legs(SIDES[1], uniform(0, 80), uniform(0, 100)), **any_arm(actor, SIDES[1], 130)}


def _writer(postures: Postures, seconds: float, speed: float = 0.0) -> Callable[[np.random.Generator, int], Script]:
    """Passes through `postures`, one in about so many `seconds`, while going ahead at `speed` metres a second."""
    def write(rng: np.random.Generator, frames: int) -> Script:
        actor = Performer(rng)
        for posture in postures(actor):
            actor.move(seconds, **posture)
            actor.keys[0] = actor.keys[1]
            actor.hold(0, 0.6 * seconds)
            if actor.times[-1] > frames / RATE:
                break
        script = actor.script(frames)
        script.travel = np.outer(np.arange(frames) / RATE, [speed, 0])
        return script
    return write


push_ups, crawling = _writer(_push_ups, 0.8), _writer(_crawling, 0.55, 0.3)
kneeling, sitting_low, lying = _writer(_kneeling, 1.3), _writer(_sitting_low, 1.4), _writer(_lying, 1.1)
