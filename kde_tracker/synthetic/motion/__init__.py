"""Generated human motion on our skeleton: training data for the shipped models, and scenes for tests."""

from collections.abc import Callable

import numpy as np

from kde_tracker.body.pose import Motion
from kde_tracker.errors import InputError
from kde_tracker.motion.clips import SIDES, excerpt, resample
from kde_tracker.synthetic.motion import actions, gait, grounded
from kde_tracker.synthetic.motion.floor import set_on_floor
from kde_tracker.synthetic.motion.keyframes import Performer
from kde_tracker.synthetic.motion.script import CHANNELS, RATE, Script

Writer = Callable[[np.random.Generator, int], Script]  # writes a script of so many frames


def _bouts(*choices: Callable[[Performer], None]) -> Writer:
    def write(rng: np.random.Generator, frames: int) -> Script:
        actor = Performer(rng)
        actor.hold(0.05, 0.4)
        while actor.times[-1] < frames / RATE:
            choices[rng.integers(len(choices))](actor)
        return actor.script(frames)
    return write


def _walking_with_busy_arms(rng: np.random.Generator, frames: int) -> Script:
    script = gait.walking(rng, frames)
    busy = _bouts(actions.gesturing, actions.waving, actions.standing)(rng, frames)
    sides = [SIDES, SIDES[:1], SIDES[1:]][rng.integers(3)]
    arms = [index for index, name in enumerate(CHANNELS)
            if name.startswith(sides) and not any(joint in name for joint in ("hip", "knee", "ankle"))]
    script.channels[:, arms] = busy.channels[:, arms]
    return script


# Each activity's writer, and how often it is drawn when none is named.
_WRITERS: dict[str, tuple[Writer, float]] = {
    "standing": (_bouts(actions.standing), 8), "walking": (gait.walking, 16), "running": (gait.running, 12),
    "circling": (gait.circling, 3), "strolling": (gait.strolling, 6), "dashing": (gait.dashing, 3),
    "turning": (gait.turning, 4), "marching": (gait.marching, 2), "walking_busy": (_walking_with_busy_arms, 4),
    "sitting": (_bouts(actions.sitting), 4), "squatting": (_bouts(actions.squatting), 4),
    "reaching": (_bouts(actions.reaching), 5), "bending": (_bouts(actions.bending), 3),
    "gesturing": (_bouts(actions.gesturing, actions.gesturing, actions.waving), 8),
    "waving": (_bouts(actions.waving), 2), "boxing": (_bouts(actions.boxing), 2),
    "exercising": (_bouts(actions.stretching, actions.stretching, actions.lunging, actions.kicking), 6),
    "jumping_jacks": (_bouts(actions.jumping_jacks), 2), "jumping": (_bouts(actions.jumping), 3),
    "balancing": (_bouts(actions.balancing), 2), "cartwheel": (actions.cartwheel, 1),
    "backing": (gait.backing, 2), "dancing": (_bouts(actions.dancing), 4), "handling": (_bouts(actions.handling), 5),
    "at_a_desk": (_bouts(actions.at_a_desk), 5), "push_ups": (grounded.push_ups, 2), "crawling": (grounded.crawling, 1),
    "kneeling": (grounded.kneeling, 2), "sitting_low": (grounded.sitting_low, 3), "lying": (grounded.lying, 2),
}
ACTIVITIES = tuple(_WRITERS)
SHARES = np.array([share for _, share in _WRITERS.values()]) / sum(share for _, share in _WRITERS.values())


def random_motion(rng: np.random.Generator, seconds: float, fps: float, activity: str | None = None) -> Motion:
    """A typical person doing one of `ACTIVITIES`, in a random style, starting at the origin and facing along x.

    Walking and running are under way at the first frame; the activities on the spot start from standing.
    """
    activity = activity or ACTIVITIES[rng.choice(len(ACTIVITIES), p=SHARES)]
    if activity not in _WRITERS:
        raise InputError(f"there is no activity '{activity}'; choose one of {', '.join(ACTIVITIES)}")
    script = _WRITERS[activity][0](rng, int((max(seconds, 1) + 0.5) * RATE))
    script.fidget(rng)
    motion = excerpt(set_on_floor(script), int(0.2 * RATE), len(script.channels))  # filters are unsure at the ends
    motion.positions[:, :2] -= motion.positions[0, :2]
    return excerpt(resample(motion, fps), 0, max(round(seconds * fps), 1))
