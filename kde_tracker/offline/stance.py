"""When the feet are planted. On a treadmill and in the air they keep moving, so there they never are."""

from collections.abc import Iterator, Sequence

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.fitting.terms.contact import FEET, FOOT_HEIGHTS
from kde_tracker.tracking.report import Estimate

SPAN = 0.06  # seconds to each side, over which a speed is taken
STILL = 0.2  # metres a second
ALONG = 0.2  # the share that counts of a way along a lone camera's line of sight, which it measures poorly
RAISED = 0.07  # metres above the lowest foot
SHORTEST = 0.1  # seconds
STEP = 0.07  # metres that a foot goes at least, if it is moved


def seen_way(ways: Array, points: Array, estimate: Estimate) -> Array:
    """The length of `ways` from `points`, both (..., 3), as far as the cameras can tell it."""
    if len(estimate.cameras) > 1:
        return np.linalg.norm(ways, axis=-1)
    rays = points - estimate.cameras[0].centre
    along2 = (ways * rays).sum(-1) ** 2 / (rays**2).sum(-1)
    return np.sqrt(np.maximum((ways**2).sum(-1) - (1 - ALONG**2) * along2, 0))


def stances(estimates: Sequence[Estimate], feet: Array) -> Iterator[tuple[int, slice]]:
    """Each one's index in `FEET`, and its frames. `feet` are those joints in each frame, (frames, len(FEET), 3)."""
    times = np.array([estimate.time for estimate in estimates])
    frames = np.arange(len(times))
    before = np.minimum(np.searchsorted(times, times - SPAN), frames - 1).clip(0)
    after = np.maximum(np.searchsorted(times, times + SPAN, "right") - 1, frames + 1).clip(0, frames[-1])
    speeds = seen_way(feet[after] - feet[before], feet, estimates[0]) / (times[after] - times[before])[:, None]
    soles = feet[..., 2] - FOOT_HEIGHTS
    in_view = np.mean([estimate.seen[FEET] for estimate in estimates], axis=0).max() > 0.3
    planted = (speeds < STILL) & (soles - soles.min(1, keepdims=True) < RAISED) & in_view
    for foot, flags in enumerate(planted.T):
        runs = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
        joined: list[slice] = []
        for start, stop in runs[times[runs[:, 1] - 1] - times[runs[:, 0]] >= SHORTEST - 1e-3]:
            if joined:  # a foot that has gone nowhere between two runs has only wobbled
                place, since = np.median(feet[joined[-1], foot], axis=0), feet[joined[-1].stop:stop, foot]
                if seen_way(since - place, since, estimates[0]).max() < STEP:
                    start = joined.pop().start
            joined.append(slice(start, stop))
        yield from ((foot, run) for run in joined)
