"""From the kernels that match a history to the next pose: both densities of the paper's section 3.3."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import LOWER_LIMITS, UPPER_LIMITS
from kde_tracker.compiled import kernel
from kde_tracker.density.lowrank import invert, narrow
from kde_tracker.motion.matching import trust
from kde_tracker.motion.snippets import AFTER, CHANNELS, HISTORY_WEIGHTS, LAGS, RATE, ROOT, cubic_weights

COMPONENTS = 3
_SEPARATE = 8.0  # squared deviations between kernels that deserve components of their own
_ROW_TIMES = np.arange(-1.0, AFTER + 1) / RATE
_LAG_TIMES = LAGS / RATE
# How much of the unexplained speed over each lag lasts. An angle's swings back; the root's, a person's pace, persists.
_ANGLE_GAINS, _ROOT_GAINS = np.array([0, 0.4, 0.1, -0.3]), np.array([0, 0.1, 0.3, 0.5])
_RETURN_SEEN, _RETURN_UNSEEN = 1.0, 4.0  # per second: how fast an angle's offset from the kernels fades
_SPEED_FLOOR, _POSTURE_FLOOR, _UNSEEN_POSTURE = 0.25, 0.08, 0.1  # deviations: per second; radians; radians more


@kernel
def continuations(rows: Array, anchors: Array, ends: Array, lengths: Array, kernels: Array, latents: Array,
                  dt: float) -> tuple[Array, Array, Array]:
    """Where each matched kernel is `dt` seconds on.

    Returns its step, (kept, CHANNELS), its angles then, in the same shape, and their spread, (kept, k, CHANNELS).
    """
    kept, rank = latents.shape
    first, shares = min(int(dt * RATE), AFTER - 2), np.empty(4)
    cubic_weights(_ROW_TIMES, first, len(shares), dt, shares)
    steps, targets = np.empty((kept, CHANNELS)), np.empty((kept, CHANNELS))
    spreads = np.empty((kept, rank, CHANNELS), np.float32)
    step, own_step = np.empty(CHANNELS, np.float32), np.empty(CHANNELS, np.float32)
    for n in range(kept):
        index = kernels[n]
        own = anchors[index]
        for j in range(-1, rank):
            anchor = own if j < 0 else ends[index, j]
            for c in range(CHANNELS):
                step[c] = 0
            for i in range(4):
                share, row = np.float32(shares[i]), rows[anchor + first - 1 + i]
                for c in range(CHANNELS):
                    step[c] += share * (row[c] - rows[anchor, c])
            if j < 0:
                for c in range(CHANNELS):
                    own_step[c], steps[n, c], targets[n, c] = step[c], step[c], step[c] + rows[own, c]
                continue
            length, along = lengths[index, j], latents[n, j]
            for c in range(CHANNELS):
                change = length * (step[c] - own_step[c])
                spreads[n, j, c] = change + length * (rows[anchor, c] - rows[own, c]) * np.float32(c >= ROOT)
                steps[n, c] += along * change
                targets[n, c] += along * spreads[n, j, c]
    return steps, targets, spreads


@kernel
def relative_step(weights: Array, residual: Array, steps: Array, history: Array, doubt: Array, last: Array,
                  dt: float) -> tuple[Array, Array, float]:
    """The mean step under the relative density and its variance, both (CHANNELS,), and the history's familiarity.

    The kernels' step shrinks as they explain less of the recent movement, and the person's own speed fills the rest.
    """
    missed, moved, posture_missed, size = 0.0, 1e-4, 0.0, 1e-9
    for d in range(len(doubt)):
        seen = trust(doubt[d])
        size += seen * HISTORY_WEIGHTS[d // CHANNELS, d % CHANNELS] ** 2
        if d < CHANNELS:
            posture_missed += seen * residual[d] ** 2
        else:
            missed, moved = missed + seen * residual[d] ** 2, moved + seen * history[d] * history[d]
    share = 1 / (1 + 0.5 * missed / moved)
    mean, variance = np.zeros(CHANNELS), np.zeros(CHANNELS)
    for c in range(CHANNELS):
        for n in range(len(steps)):
            mean[c] += weights[n] * steps[n, c]
        for n in range(len(steps)):
            variance[c] += weights[n] * (steps[n, c] - mean[c]) ** 2
        drift, unrest = 0.0, 0.0
        for lag in range(1, len(LAGS)):
            d, weight = lag * CHANNELS + c, HISTORY_WEIGHTS[lag, c]
            speed = -(share * residual[d] + (1 - share) * history[d]) / weight / _LAG_TIMES[lag]
            drift += (_ANGLE_GAINS[lag] if c >= ROOT else _ROOT_GAINS[lag]) * speed * trust(0.1 * doubt[d] / weight**2)
            unrest += speed**2 if doubt[d] < 1e3 else 3.0  # a lag that the history does not reach yet
        variance[c] = 1.3 * variance[c] + (0.2 * mean[c]) ** 2 + (0.13 * unrest + _SPEED_FLOOR**2) * dt**2
        mean[c] = share * mean[c] + drift * dt / (1 + 2.5 * dt)
        if c >= ROOT:
            seen = trust(0.1 * doubt[c] / HISTORY_WEIGHTS[0, c] ** 2)
            offset = residual[c] / HISTORY_WEIGHTS[0, c]
            mean[c] -= (seen * _RETURN_SEEN + (1 - seen) * _RETURN_UNSEEN) * share * dt * offset
            low, high = LOWER_LIMITS[c - ROOT] - last[c], UPPER_LIMITS[c - ROOT] - last[c]
            mean[c] = min(max(mean[c], min(low, 0.0)), max(high, 0.0))
    strangeness = (missed + posture_missed) / (0.01 * size + 0.03 * moved)  # 1 at about 6 degrees, or more if moving
    return mean, variance, 1 / (1 + strangeness**2)


@kernel
def _merge(weights: Array, targets: Array, floor: Array) -> tuple[Array, Array]:
    """Group the kernels round a few seeds, each the kernel that those before stand for worst: seeds, and owners."""
    kept = len(weights)
    seeds, owners, apart = np.empty(COMPONENTS, np.int64), np.empty(kept, np.int64), np.empty(kept)
    for n in range(kept):
        owners[n], apart[n] = 0, 1e9
    for count in range(COMPONENTS):
        seed = 0
        for n in range(kept):
            seed = n if weights[n] * apart[n] > weights[seed] * apart[seed] else seed
        if count and (apart[seed] < _SEPARATE or weights[seed] < 0.01):
            return seeds[:count], owners
        for n in range(kept):
            square = 0.0
            for c in range(ROOT, CHANNELS):
                square += (targets[n, c] - targets[seed, c]) ** 2 / floor[c]
            if square < apart[n]:
                owners[n], apart[n] = count, square
        seeds[count] = seed
    return seeds, owners


@kernel
def absolute_mixture(weights: Array, latents: Array, factors: Array, residual: Array, targets: Array, spreads: Array,
                     mean: Array, variance: Array, doubt: Array) -> tuple[Array, Array, Array]:
    """The absolute density given the history, with its kernels merged into a few; the arrays of a `Mixture`.

    A snippet has no absolute root, so the root takes the relative density's `mean` and `variance`.
    The `latents`, `factors` and `spreads` are overwritten.
    """
    floor, precision = np.empty(CHANNELS), np.empty(CHANNELS, np.float32)
    for c in range(CHANNELS):
        floor[c] = variance[c]
        if c >= ROOT:  # this person's way of holding the joint is not that of the training data
            seen, offset = trust(doubt[c] / HISTORY_WEIGHTS[0, c] ** 2), residual[c] / HISTORY_WEIGHTS[0, c]
            floor[c] += _POSTURE_FLOOR**2 + seen * offset**2 + (1 - seen) * _UNSEEN_POSTURE**2
    seeds, owners = _merge(weights, targets, floor)
    log_weights, means = np.empty(len(seeds)), np.empty((len(seeds), CHANNELS))
    precisions = np.empty((len(seeds), CHANNELS, CHANNELS))
    for k in range(len(seeds)):
        mass, seed = 0.0, seeds[k]
        for c in range(CHANNELS):
            mass, total, squares = 0.0, 0.0, 0.0
            for n in range(len(weights)):
                if owners[n] == k:
                    mass, total = mass + weights[n], total + weights[n] * targets[n, c]
                    squares += weights[n] * targets[n, c] ** 2
            means[k, c] = total / mass if c >= ROOT else mean[c]
            precision[c] = 1 / (floor[c] + (max(squares / mass - means[k, c] ** 2, 0.0) if c >= ROOT else 0.0))
            for j in range(spreads.shape[1] if c < ROOT else 0):
                spreads[seed, j, c] = 0
        narrow(spreads[seed], factors[seed])
        log_weights[k] = (math.log(mass) - CHANNELS / 2 * math.log(2 * math.pi)
                          + invert(spreads[seed], precision, factors[seed], latents[seed], precisions[k]))
    return log_weights, means, precisions
