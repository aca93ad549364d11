"""Rival figures from the votes of one person's patches.

Every patch votes for every joint, the more loosely the farther away it is. That settles the trunk, but a patch on a
leg is often unsure which leg it is, and such votes meet between the two. So a patch on a limb also votes for its own
limb, whichever that is. The modes of those votes are the limbs, and the ways to call them left and right are rivals.
"""

from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES, MIRROR_JOINTS, N_JOINTS
from kde_tracker.density.modes import Kernels, find_modes, kernel_values
from kde_tracker.voting.learned_readout import sigmoid
from kde_tracker.voting.patches import Patches

# Joints by kind of limb, side (left first) and place along the limb.
LIMBS = np.array([[[JOINT_NAMES.index(side + name) for name in names] for side in ("left_", "right_")]
                  for names in (("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "toe"))])
# The second network's outputs for a patch. A way leads from the patch to a joint: across, down and away.
ON_LIMB = slice(0, 2)  # logits, by kind of limb
ON_LEFT = 2  # logit
LIMB_WAYS = slice(3, 3 + 2 * 4 * 3)  # by kind, to the joints of the patch's own limb
WAYS = slice(LIMB_WAYS.stop, LIMB_WAYS.stop + N_JOINTS * 3)
WAY_UNIT = 4.0  # patches

FLOOR, GROWTH = 0.7, 0.25  # a vote's deviation: the least, in patches, and its growth with the way's length (eq. 5)
STRAY = 0.02  # the likelihood of a vote that fits neither limb
PULL = 0.05  # of the whole-figure votes on a limb, in patches' worth of its own votes
SAY = 0.12  # of one patch in the odds of a rival: neighbours err together
TURNED_ODDS = 0.1  # that a person is seen from the other side than the patches say


class Ballots(NamedTuple):
    """What the patches on one person say."""

    outputs: Array  # (n, WAYS.stop)
    patches: Patches
    weights: Array  # (n,): how much of each patch the person covers

    def votes(self, ways: Array, weights: Array | float = 1.0) -> Kernels:
        """Kernels at the ends of `ways`, (n, joints, 3)."""
        sizes = self.patches.sizes[:, None]
        ways = ways * WAY_UNIT * sizes[..., None]
        deviations = np.hypot(FLOOR * sizes, GROWTH * np.linalg.norm(ways[..., :2], axis=2))
        return Kernels.around(ways + np.pad(self.patches.centres, ((0, 0), (0, 1)))[:, None], deviations,
                              self.weights * weights)

    def rough_figure(self) -> tuple[Array, float]:
        """The figure of the votes for all joints, and how well they agree with it, from 0 to 1."""
        votes = self.votes(self.outputs[:, WAYS].reshape(-1, N_JOINTS, 3))
        figure = _mean(votes, votes.weights)
        return figure, float(kernel_values(votes, figure.astype(np.float32)).sum() / votes.weights.sum())


class Guess(NamedTuple):
    joints: Array  # (..., 3): column, row and distance, pixels
    score: float  # log odds against its rivals


def _mean(votes: Kernels, weights: Array, otherwise: Array | float = 0.0, pull: float = 1e-9) -> Array:
    """Each joint's mean vote, led by the nearest patches, and drawn toward `otherwise` as by `pull` such patches."""
    says = weights * (votes.precisions / votes.precisions.max()) ** 2
    return (np.einsum("jck,jk->jc", votes.centres, says) + pull * otherwise) / (says.sum(1, keepdims=True) + pull)


def _pair_limbs(votes: Kernels, left: Array, rough: Array) -> list[Guess]:
    """The best left and right limb, (2, 4, 3), and the same two exchanged.

    `left` is each vote's chance to be from the left limb. A limb that gets no votes stays as in `rough`.
    """
    sides, shapes = np.array([left, 1 - left]), votes._replace(weights=np.ones_like(votes.weights))

    def fits(pair: Array) -> Array:
        return sides * [kernel_values(shapes, limb.astype(np.float32)) for limb in pair]

    def guess(pair: Array) -> Guess:
        return Guess(pair, SAY * float(votes.weights @ np.log(fits(pair).sum(0) + STRAY)))

    def settle(pair: Array) -> Array:
        for _ in range(3):
            shares = fits(pair)
            shares *= votes.weights / (shares.sum(0) + STRAY)
            pair = np.array([_mean(votes, share, limb, PULL) for share, limb in zip(shares, rough, strict=True)])
        return pair

    limbs = [mode.position for mode in find_modes(votes, 3, 16)]
    starts = [rough, *map(np.array, permutations(limbs, 2)),
              *(np.array(pair) for limb in limbs[:1] for pair in ((limb, rough[1]), (rough[0], limb)))]
    best = max((guess(settle(start)) for start in starts), key=lambda option: option.score)
    return [best, guess(best.joints[::-1])]


def rival_figures(ballots: Ballots) -> list[tuple[Array, float]]:
    """Figures, (N_JOINTS, 3), with weights that add up to 1, the best first."""
    rough, outputs = ballots.rough_figure()[0], ballots.outputs
    ways, on_limb = outputs[:, LIMB_WAYS].reshape(-1, 2, 4, 3), sigmoid(outputs[:, ON_LIMB])
    options = [_pair_limbs(ballots.votes(ways[:, kind], on_limb[:, kind]), sigmoid(outputs[:, ON_LEFT]),
                           rough[LIMBS[kind]]) for kind in range(2)]
    guesses = []
    for arms, legs in product(*options):
        figure = rough.copy()
        figure[LIMBS[:, :, 1:]] = np.array([arms.joints, legs.joints])[:, :, 1:]
        guesses.append(Guess(figure, arms.score + legs.score))
    best = max(guesses, key=lambda guess: guess.score)
    guesses.append(Guess(best.joints[MIRROR_JOINTS] * (1, 1, -1), best.score + np.log(TURNED_ODDS)))
    odds = np.exp([guess.score - best.score for guess in guesses])
    return [(guesses[i].joints, float(odds[i] / odds.sum())) for i in np.argsort(-odds)]
