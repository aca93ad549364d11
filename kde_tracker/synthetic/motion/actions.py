"""Things people do on the spot. Each function adds one bout, with random sizes and timing, to a performer."""

import numpy as np

from kde_tracker.motion.clips import SIDES
from kde_tracker.synthetic.motion.keyframes import FLYING, LEFT, RIGHT, Performer, arm, crouch, sided, trunk
from kde_tracker.synthetic.motion.script import RATE, Script, posture


def _side(actor: Performer) -> tuple[str, str, int]:
    """A random side, the other one, and +1 if the first is the left."""
    index = int(actor.rng.integers(2))
    return SIDES[index], SIDES[1 - index], 1 - 2 * index


def any_arm(actor: Performer, side: str, highest: float = 150) -> dict[str, float]:
    uniform = actor.rng.uniform
    raised, outward = 5 + (highest - 5) * uniform() ** 1.7, uniform(-15, 100)
    inward = uniform(-20, 60) - raised * np.sin(np.radians(outward)) * uniform(0.1, 0.8)
    return {**arm(side, raised, outward, uniform(5, 130), inward),
            **sided(side, forearm_pronation=uniform(-50, 70), wrist_flexion=uniform(-25, 25))}


def _idle_arms(actor: Performer) -> dict[str, float]:
    hanging, on_hips, folded = {}, arm("", 48, 125, 95, 70), arm("", 28, 10, 110, 72)  # type: ignore[var-annotated]
    clasped, behind, to_face = arm("", 12, 20, 60, 55), arm("", 28, 165, 55, 85), arm(_side(actor)[0], 40, 10, 138, 30)
    options = [hanging, hanging, hanging, on_hips, folded, clasped, behind, to_face]
    return options[actor.rng.integers(len(options))]


def standing(actor: Performer) -> None:
    """Shifting weight, looking about, and resting the arms in various ways."""
    free, bearing, sign = _side(actor)
    shift, normal = actor.rng.uniform(0, 1), actor.rng.normal
    actor.move(1.0, **{**trunk(normal(0, 3), 0, normal(0, 10)), **_idle_arms(actor), "neck_twist": normal(0, 22),
                       "roll": -4 * sign * shift, "lumbar_bend": 5 * sign * shift,
                       **sided(free, knee_flexion=5 + 16 * shift, hip_flexion=2 + 8 * shift),
                       free + "hip_abduction": 3 + 3 * shift, bearing + "hip_abduction": 3 - 3 * shift})
    actor.hold(0.5, 2.5)


def sitting(actor: Performer) -> None:
    uniform = actor.rng.uniform
    thigh = uniform(75, 92)
    seated = {"hip_flexion": thigh, "knee_flexion": thigh + uniform(0, 15)}
    lap = arm("", uniform(10, 30), 15, uniform(45, 80), 30)
    poised = {**seated, "hip_flexion": thigh - 12, **trunk(uniform(30, 50)), **arm("", uniform(25, 55), 15, 45, 20)}
    actor.move(1.1, **poised)
    for _ in range(actor.rng.integers(1, 4)):
        arms = lap if uniform() < 0.6 else {**lap, **any_arm(actor, _side(actor)[0], 100)}
        actor.move(0.8, **{**seated, **trunk(uniform(-5, 25), 0, uniform(-15, 15)), **arms, "pitch": uniform(-20, 0)})
        actor.hold(0.1, 0.9)
    actor.move(0.6, **poised)
    actor.move(0.9)
    actor.hold(0.1, 0.7)


def busy_arm(actor: Performer, side: str) -> dict[str, float]:
    """A hand on a desk, before the chest, beside the shoulder, or at the face."""
    uniform = actor.rng.uniform
    raised, outward, elbow, inward = [
        (uniform(10, 50), uniform(0, 45), uniform(55, 95), uniform(10, 55)),
        (uniform(5, 45), uniform(0, 70), uniform(90, 140), uniform(25, 70)),
        (uniform(10, 55), uniform(20, 90), uniform(115, 148), uniform(-40, 15)),
        (uniform(35, 85), uniform(0, 45), uniform(118, 146),
         uniform(10, 45))][actor.rng.choice(4, p=(0.3, 0.35, 0.15, 0.2))]
    return {**arm(side, raised, outward, elbow, inward),
            **sided(side, forearm_pronation=uniform(-60, 80), wrist_flexion=uniform(-45, 35))}


def handling(actor: Performer, **legs: float) -> None:
    """Talking, signing or working with the hands, close to the body."""
    normal, sides = actor.rng.normal, [SIDES, SIDES, ("",), SIDES[:1], SIDES[1:]][actor.rng.integers(5)]
    for _ in range(actor.rng.integers(2, 5)):
        arms = {name: value for side in sides for name, value in busy_arm(actor, side).items()}
        actor.move(actor.rng.uniform(0.35, 0.9), **{**trunk(normal(6, 8), normal(0, 4), normal(0, 10)), **arms, **legs,
                                                    "neck_flexion": normal(3, 12), "neck_twist": normal(0, 18)})
        actor.hold(0, 0.6)


def at_a_desk(actor: Performer) -> None:
    thigh = actor.rng.uniform(75, 92)
    seated = {"hip_flexion": thigh, "knee_flexion": thigh + actor.rng.uniform(-25, 20),
              "hip_abduction": actor.rng.uniform(0, 20)}
    if len(actor.keys) == 2:  # seated from the start
        actor.rest = actor.keys[0] = actor.keys[1] = posture(actor.rest, **seated, **arm("", 20, 15, 65, 30))
    handling(actor, **seated)


def dancing(actor: Performer) -> None:
    """Steps from foot to foot on a beat, with the hips, the trunk and the arms swinging."""
    uniform, normal = actor.rng.uniform, actor.rng.normal
    beat, size, highest = uniform(0.22, 0.36), uniform(0.4, 1), uniform(50, 170)
    for _ in range(actor.rng.integers(3, 7)):
        side, other, sign = _side(actor)
        body = {**trunk(normal(5, 8), 14 * sign * size, normal(0, 30 * size)), **crouch(uniform(0.05, 0.3)),
                **any_arm(actor, side, highest), **any_arm(actor, other, highest)}
        thigh = uniform(-15, 60) * size
        lifted = sided(side, hip_flexion=thigh, knee_flexion=max(thigh, 0) + uniform(20, 60),
                       hip_abduction=uniform(-8, 30) * size, ankle_flexion=-20)
        actor.move(1.3 * beat, RIGHT if sign > 0 else LEFT, **{**body, **lifted})
        actor.move(beat, **{**body, **crouch(uniform(0.1, 0.4)), "hip_abduction": uniform(2, 14)})


def squatting(actor: Performer) -> None:
    uniform = actor.rng.uniform
    depth, seconds = uniform(0.45, 1.05), uniform(0.6, 1.2)
    arms = [arm("", uniform(80, 125), 5, 10), arm("", 45, 10, uniform(20, 125), 25), _idle_arms(actor)]
    low = {**crouch(depth), **trunk(depth * uniform(25, 55)), **arms[actor.rng.integers(3)],
           "hip_abduction": uniform(4, 20)}
    for _ in range(actor.rng.integers(1, 4)):
        actor.move(seconds, **low)
        actor.hold(0, 0.3)
        actor.move(seconds)
        actor.hold(0, 0.3)


def reaching(actor: Performer) -> None:
    uniform, (side, _, sign) = actor.rng.uniform, _side(actor)
    raised, outward = uniform(40, 165), uniform(-25, 90)
    lean, hands = uniform(0, 30) * (raised < 120), "" if uniform() < 0.25 else side
    body = trunk(lean, -sign * outward * 0.1, sign * (outward - 35) * 0.4 * bool(hands))
    actor.move(0.4, **{**{name: value / 3 for name, value in body.items()},
                       **arm(hands, 0.35 * raised, outward, uniform(50, 95), 15)})
    actor.move(0.55, **{**body, **arm(hands, raised, outward, uniform(5, 30)), "neck_flexion": (95 - raised) * 0.35})
    actor.hold(0.1, 0.7)
    actor.move(0.55, **arm(hands, 0.3 * raised, outward, uniform(50, 100), 25))
    if uniform() < 0.6:
        actor.move(0.6)
        actor.hold(0, 0.5)


def bending(actor: Performer) -> None:
    """Picking something up, or touching the toes."""
    uniform = actor.rng.uniform
    lean, depth = uniform(45, 115), uniform(0, 0.7) ** 1.5
    legs = crouch(depth)
    actor.move(1.1, **{**legs, "hip_flexion": legs["hip_flexion"] + 0.08 * lean, **trunk(lean, 0, uniform(-20, 20)),
                       **arm("", 0.6 * lean, 10, 20), **arm(_side(actor)[0], 0.9 * lean, 0, 12)})
    actor.hold(0.05, 0.6)
    actor.move(1.1, **_idle_arms(actor))
    actor.hold(0.05, 0.6)


def gesturing(actor: Performer) -> None:
    """Free movements of one arm or both, alike or not."""
    uniform, sides = actor.rng.uniform, [SIDES, SIDES, ("",), SIDES[:1], SIDES[1:]][actor.rng.integers(5)]
    highest = uniform(50, 170)
    for _ in range(actor.rng.integers(2, 6)):
        arms = {name: value for side in sides for name, value in any_arm(actor, side, highest).items()}
        actor.move(uniform(0.45, 1.0), **{**trunk(uniform(-4, 8), uniform(-5, 5), uniform(-15, 15)), **arms})
        actor.hold(0, 0.3)


def waving(actor: Performer) -> None:
    uniform = actor.rng.uniform
    side, raised, outward = _side(actor)[0] if uniform() < 0.75 else "", uniform(45, 135), uniform(45, 85)
    elbow, seconds, size = 135 - 0.65 * raised, uniform(0.2, 0.45), uniform(10, 28)
    for beat in range(actor.rng.integers(4, 10)):
        way = size * (-1) ** beat
        actor.move(seconds if beat else 0.8, **arm(side, raised + 0.4 * way, outward, elbow + way * raised / 100,
                                                   -0.6 * raised + way * (1.3 - raised / 110)))
    actor.move(0.9)
    actor.hold(0, 0.5)


def boxing(actor: Performer) -> None:
    uniform = actor.rng.uniform
    guard = {**crouch(uniform(0.1, 0.25)), **trunk(10), **arm("", 35, 15, 125, 20), "hip_abduction": 9}
    actor.move(0.5, **guard)
    for _ in range(actor.rng.integers(2, 6)):
        side, _, sign = _side(actor)
        blow = arm(side, 92, 25, 15, 50) if uniform() < 0.6 else arm(side, 85, 25, 85, uniform(10, 80))
        actor.move(0.25, **{**guard, **trunk(14, 0, -sign * uniform(15, 40)), **blow})
        actor.move(0.32, **guard)
        actor.hold(0, 0.3)


def stretching(actor: Performer) -> None:
    """Side bends, trunk twists, arm raises or arm circles."""
    uniform, kind = actor.rng.uniform, actor.rng.integers(4)
    seconds, size, outward, idle = uniform(0.6, 1.2), uniform(0.6, 1), uniform(0, 90), _idle_arms(actor)
    out = arm("", uniform(60, 90), 80, uniform(5, 110))
    for beat in range(2 * actor.rng.integers(1, 4)):
        side, sign = SIDES[beat % 2], (-1) ** beat
        if kind == 0:
            actor.move(1.3 * seconds, **{**idle, **trunk(0, 42 * sign * size), **arm(side, 160, 85, 45, -70)})
        elif kind == 1:
            actor.move(seconds, **{**out, **trunk(3, 0, 70 * sign * size)})
        elif kind == 2:
            actor.move(seconds, **(arm("", 170 * size, outward, 10, -0.6 * outward) if sign > 0 else {}))
        else:
            for raised, direction in ((85, 5), (160, 45), (95, 100), (20, 120)):
                actor.move(0.4 * seconds, **arm("", raised, direction, 15, -0.003 * raised * direction))
    actor.move(0.9)


def lunging(actor: Performer) -> None:
    front, back, sign = _side(actor)
    depth, arms, support = actor.rng.uniform(0.6, 1), _idle_arms(actor), RIGHT if sign > 0 else LEFT
    lifted = {**arms, **sided(front, hip_flexion=45, knee_flexion=65), **sided(back, hip_flexion=-3, knee_flexion=10)}
    landed = {**arms, **sided(front, hip_flexion=38, knee_flexion=25),
              **sided(back, hip_flexion=-22, knee_flexion=15, ankle_flexion=-20)}
    actor.move(0.4, support, **lifted)
    actor.move(0.3, support, **landed)
    actor.move(0.6, **{**arms, **sided(front, hip_flexion=38 + 42 * depth, knee_flexion=25 + 68 * depth),
                       **sided(back, hip_flexion=-14, knee_flexion=15 + 62 * depth, ankle_flexion=-20 - 45 * depth)})
    actor.move(0.6, **landed)
    actor.move(0.3, support, **lifted)
    actor.move(0.4, support, **arms)
    actor.hold(0.1, 0.5)


def kicking(actor: Performer) -> None:
    """Raising a knee, perhaps toward the other elbow, and perhaps kicking out from there."""
    uniform, (side, other, sign) = actor.rng.uniform, _side(actor)
    support, thigh = RIGHT if sign > 0 else LEFT, uniform(55, 105)
    body = {**trunk(uniform(-8, 25), 0, sign * uniform(0, 35)), **arm(side, 25, 120, 80), **arm(other, 50, 5, 100, 20)}
    raised = {**body, **sided(side, hip_flexion=thigh, knee_flexion=uniform(85, 115), ankle_flexion=-30)}
    actor.move(0.45, support, **raised)
    if uniform() < 0.5:
        actor.move(0.22, support, **{**raised, **trunk(-12), **sided(
            side, knee_flexion=10, ankle_flexion=thigh - 35, hip_abduction=uniform(0, 35))})
        actor.move(0.25, support, **raised)
    actor.move(0.45, support)
    actor.hold(0.05, 0.4)


def balancing(actor: Performer) -> None:
    """On one leg, with the other held in front, to the side or behind."""
    uniform, (side, other, sign) = actor.rng.uniform, _side(actor)
    support, size = RIGHT if sign > 0 else LEFT, uniform(0.4, 1)
    shapes = [sided(side, hip_flexion=85 * size, knee_flexion=100 * size, ankle_flexion=-25),
              {**sided(side, hip_abduction=50 * size, ankle_flexion=-20), **trunk(0, 22 * sign * size),
               "roll": 15 * sign * size},
              {**trunk(30 * size), "pitch": 60 * size,
               **sided(side, hip_flexion=-75 * size, knee_flexion=25, ankle_flexion=-30 - 85 * size)}]
    shape = {**shapes[actor.rng.integers(3)], other + "hip_abduction": -5}
    for seconds in (1.2, 0.8, 0.8):
        actor.move(seconds, support, **{**shape, **arm(side, uniform(40, 100), 85, 15),
                                        **arm(other, uniform(40, 100), 85, 15)})
    actor.move(1.1, support)
    actor.hold(0.2, 0.6)


def jumping(actor: Performer) -> None:
    uniform = actor.rng.uniform
    effort, forward = uniform(0.3, 1), uniform(0, 16) * (uniform() < 0.4)
    flight, high = 0.2 + 0.3 * effort, arm("", uniform(30, 165) * effort, 20, 35)
    for _ in range(actor.rng.integers(1, 4)):
        actor.move(0.3 + 0.2 * effort, **{**crouch(0.65 * effort), **trunk(45 * effort),
                                          **arm("", 45 * effort, 170, 20)})
        actor.move(0.22, **{**high, **trunk(5 + forward), "ankle_flexion": -35, "hip_flexion": 3 - forward})
        actor.move(flight / 2, FLYING, **{**high, **crouch(uniform(0.05, 0.4) * effort), "ankle_flexion": -35})
        actor.move(flight / 2, FLYING, **{**arm("", 35, 35, 45), "knee_flexion": 20, "hip_flexion": 15 + forward,
                                          "ankle_flexion": -18})
        actor.move(0.2, **{**crouch(0.55 * effort), **trunk(30 * effort), **arm("", 30, 20, 55)})
        actor.move(0.45)
    actor.hold(0.1, 0.6)


def jumping_jacks(actor: Performer) -> None:
    uniform = actor.rng.uniform
    top, spread, elbow, dip = uniform(135, 172), uniform(12, 22), uniform(10, 45), crouch(uniform(0.2, 0.33))

    def shape(opened: float, legs: float) -> dict[str, float]:
        return {**arm("", 8 + (top - 8) * opened, 82, 12 + elbow * opened, -75 * opened),
                "hip_abduction": spread * legs}

    toes = {"ankle_flexion": -25, "knee_flexion": 12, "hip_flexion": 6}
    actor.move(0.35, **{**shape(0, 0), **dip})
    for beat in range(2 * actor.rng.integers(3, 7)):
        start, way = beat % 2, (-1) ** beat
        actor.move(0.16, **{**shape(start + 0.25 * way, start), **toes})
        actor.move(0.19, FLYING, **{**shape(start + 0.78 * way, 1 - start), **toes})
        actor.move(0.15, **{**shape(1 - start, 1 - start), **dip})
    actor.move(0.5)


def cartwheel(rng: np.random.Generator, frames: int) -> Script:
    """Cartwheels to one side and back."""
    actor, way = Performer(rng), int(rng.choice([-1, 1]))
    while actor.times[-1] < frames / RATE:
        start, up = actor.keys[-1][-1], arm("", 168, 80, 10, -70)
        lead, trail = SIDES[::-way]
        actor.move(0.5, **{**arm("", 130, 80, 10, -50), "hip_abduction": 14, "roll": start})
        for roll, leading, trailing, bend in ((25, 50, 5, 15), (85, 72, 20, 28), (135, 52, 42, 18), (180, 45, 45, 0),
                                              (225, 42, 52, -18), (275, 20, 72, -28), (335, 5, 45, -15)):
            actor.move(0.24, **{**up, "roll": start + way * roll, lead + "hip_abduction": leading,
                                trail + "hip_abduction": trailing, "lumbar_bend": way * bend, "neck_flexion": -20,
                                "thorax_bend": way * bend * 0.6, "knee_flexion": 18, "hip_flexion": 20})
        actor.move(0.35, **{**arm("", 120, 80, 15, -40), "hip_abduction": 14, "roll": start + way * 360})
        actor.move(0.8, roll=start + way * 360)
        way = -way
    script = actor.script(frames)
    script.travel = np.outer(script.channels[:, -1] / 360, [0, -2.1])
    return script
