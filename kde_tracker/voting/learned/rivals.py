"""From the votes of one window's patches to people, each with rival figures: the modes of the votes' mixtures.

A patch on a leg is often unsure which leg it is, so a joint's votes can have a mode on each. The limbs are therefore
found first, as chains of modes. The ways to call them left and right are the rivals.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES, MIRROR_JOINTS, N_JOINTS
from kde_tracker.density.modes import Kernels, find_modes
from kde_tracker.geometry.camera import Camera
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.learned.head import BEFORE, TAILS, Votes
from kde_tracker.voting.learned.window import Window

CHEST, LEFT_HIP, RIGHT_HIP = (JOINT_NAMES.index(name) for name in ("chest", "left_hip", "right_hip"))
LEG, ARM = ([JOINT_NAMES.index(f"left_{name}") for name in names]
            for names in (("knee", "ankle", "toe"), ("elbow", "wrist", "hand")))
# The ways to call limbs left and right: as voted, with the legs or the arms exchanged, and seen from the other side.
_EXCHANGED: tuple[list[int], ...] = (
    [], [*LEG, *MIRROR_JOINTS[LEG]], [*ARM, *MIRROR_JOINTS[ARM]], list(range(N_JOINTS)))
NAMINGS = np.array([[MIRROR_JOINTS[joint] if joint in joints else joint for joint in range(N_JOINTS)]
                    for joints in _EXCHANGED])
NAMING_SAY = 1 / 6  # of one joint's log density in the odds of a naming: the joints of a limb err together
LEAST_WEIGHT, SIDE_ON_WEIGHT = 0.02, 0.3  # of a rival; and of exchanged legs that are seen from the side
HIP_WIDTH = 0.2  # metres

LEAST_COVER = 0.15  # of a patch that votes for where a person is
CHEST_SPREAD = 0.13  # metres: the deviation of such a vote
LEAST_PERSON = 0.5  # patches' worth of cover
BANDWIDTH = 1.5  # of a vote's kernel, in its own deviations
APART, OTHER_LIMB = 0.1, 0.25  # metres between two limbs' joints; and the weight of votes that shows a second one
LINK_ERROR = 0.06  # metres
FARTHEST_SAY = 3.0  # deviations beyond which a vote that disagrees widens a joint's deviation no further
ACROSS, ALONG = 1.25, 1.1  # scale the deviations to the errors that training/validation.py measures
# Votes from a thing that is no person scatter. The odds of a person are even where the clearest joints are this vague.
CLEAREST, VAGUE, PRESENCE_GAIN = 6, 0.075, 4.0  # joints, metres, and the power of their ratio


class Figure(NamedTuple):
    """One person as the patches of a window see them."""

    pixels: Array  # (N_JOINTS, 2), in the image
    depths: Array  # (N_JOINTS,), metres beyond the chest
    deviations: Array  # (N_JOINTS, 2), metres across and along the line of sight
    in_view: Array  # (N_JOINTS,), from 0 to 1
    namings: Array  # the chance of each of `NAMINGS`
    scale: float  # pixels to the metre
    presence: float  # the log odds of a person
    window: Window
    outline: Array  # (patches, CELLS**2): logits of this person

    @property
    def area(self) -> float:
        """Patches' worth of cover."""
        return float(expit(self.outline).mean(1).sum())

    def distance(self, pixels: Array) -> float:
        """Metres from the joints at `pixels`, mostly of those in view, whichever side they are called."""
        gaps = np.minimum(*(np.linalg.norm(self.pixels - named, axis=1) for named in (pixels, pixels[MIRROR_JOINTS])))
        return float(np.average(gaps, weights=(self.in_view + 0.05) / self.deviations[:, 0])) / self.scale

    def hypotheses(self, camera: Camera, person: int) -> list[Hypothesis]:
        """The rivals, strongest first."""
        rays = camera.rays(self.pixels)
        lengths = np.linalg.norm(rays, axis=1, keepdims=True)
        # An exchanged limb keeps its depth. Seen from the other side, a figure is its own mirror image in depth.
        depths = np.array([*[self.depths] * (len(NAMINGS) - 1), -self.depths[MIRROR_JOINTS]])
        distances = np.maximum(lengths[CHEST] * camera.matrix[0, 0] / self.scale + depths, 0.1)
        return [Hypothesis((rays / lengths)[naming] * distances[rival, :, None], self.pixels[naming],
                           float(self.namings[rival]), self.deviations[naming], self.in_view[naming], person,
                           self.presence)
                for rival in np.argsort(-self.namings) for naming in [NAMINGS[rival]]]


class Mixtures:
    """For each joint, the density of one person's votes: a Student kernel for each patch."""

    def __init__(self, votes: Votes, scale: float) -> None:
        self.votes, self.scale, self.weights = votes, scale, softmax(votes.say, axis=0)

    def kernels(self, places: Array) -> Array:
        """Each patch's part of each joint's density at `places`, (N_JOINTS, 2): (patches, N_JOINTS)."""
        squares = ((self.votes.places - places) ** 2).sum(2) / (BANDWIDTH * self.scale * self.votes.across) ** 2
        return self.weights / self.votes.across**2 * (1 + squares / TAILS) ** -(TAILS / 2 + 1) + 1e-30

    def naming_odds(self, places: Array) -> Array:
        """The log odds of each of `NAMINGS` for the joints at `places`."""
        return NAMING_SAY * np.log([self.kernels(places[naming]).sum(0) for naming in NAMINGS]).sum(1)

    def mode(self, joint: int, weights: Array | float = 1.0) -> Array:
        spreads = self.votes.across[:, joint, None]
        return find_modes(Kernels.around(self.votes.places[:, joint, None], BANDWIDTH * self.scale * spreads,
                                         weights * self.weights[:, joint] / spreads[:, 0]), seeds=4)[0].position[0]

    def joints(self) -> Array:
        """The modes, (N_JOINTS, 2), with the two sides on different limbs, and each limb in one piece."""
        places = np.array([self.mode(joint) for joint in range(N_JOINTS)])
        for pair in ([left, MIRROR_JOINTS[left]] for left in LEG + ARM):
            elsewhere = np.linalg.norm(self.votes.places[:, pair] - places[pair[::-1]], axis=2) > APART * self.scale
            shares = (elsewhere * self.weights[:, pair]).sum(0)
            if np.linalg.norm(places[pair[0]] - places[pair[1]]) < APART * self.scale and shares.sum() > 2 * OTHER_LIMB:
                side = int(shares.argmax())
                places[pair[side]] = self.mode(pair[side], elsewhere[:, side])
        for pair in ([left, MIRROR_JOINTS[left]] for left in LEG[1:] + ARM[1:]):
            # Whichever side a patch took its joint for, it knows the joint before it on the same limb.
            support = np.column_stack([self.kernels(place)[:, pair].ravel() for place in places[pair]])
            links = (support / support.sum(0)).T @ self.votes.links[:, pair].reshape(-1, 2)
            kept, exchanged = (np.linalg.norm(links - places[before], axis=1).sum() / self.scale
                               for before in (BEFORE[pair], BEFORE[pair[::-1]]))
            if exchanged + LINK_ERROR < kept:
                places[pair] = places[pair[::-1]]
        return places


def figures_in(votes: Votes, window: Window) -> list[Figure]:
    """Everybody in the window, the largest first. Patches belong together if they vote for the same chest.

    Each patch may vote more than once: `votes` then has one whole grid after another.
    """
    grids, cover = len(votes.scale) // (window.rows * window.columns), expit(votes.outline).mean(1)
    on, cover, places = cover > LEAST_COVER, cover / grids, np.tile(window.places, (grids, 1))
    spreads = (CHEST_SPREAD * votes.scale + 0.15 * np.linalg.norm(votes.chest - places, axis=1))[:, None]
    modes = find_modes(Kernels.around(votes.chest[on, None], spreads[on], cover[on]), seeds=32, separation=1.5)
    chests = [mode.position for mode in modes if mode.support.sum() > LEAST_PERSON / 2]
    if not chests:
        return []
    owners = np.argmin([np.linalg.norm(votes.chest - chest, axis=1) for chest in chests], axis=0)
    # A patch that is nearly all room can still show a hand, and then says so by its weight.
    figures = [_figure(votes, window, owners == owner, cover * on) for owner in range(len(chests))
               if cover[on & (owners == owner)].sum() > LEAST_PERSON]
    return sorted(figures, key=lambda figure: -figure.area)


def _figure(votes: Votes, window: Window, members: Array, cover: Array) -> Figure:
    own = Votes(*(part[members] for part in votes))
    scale = float(np.exp(np.average(np.log(own.scale), weights=cover[members])))
    mixtures = Mixtures(own, scale)
    places = mixtures.joints()
    places = places[NAMINGS[mixtures.naming_odds(places)[:-1].argmax()]]
    odds = mixtures.naming_odds(places)
    side_on = max(1 - (np.linalg.norm(places[LEFT_HIP] - places[RIGHT_HIP]) / scale / HIP_WIDTH) ** 2, 0.0)
    namings = np.maximum(np.exp(odds - odds.max()), LEAST_WEIGHT)
    namings[1] += (1 - namings[1]) * SIDE_ON_WEIGHT * side_on

    support = mixtures.kernels(places)
    support /= support.sum(0)
    across = np.sqrt((support * own.across**2).sum(0))
    misses = np.minimum(*(np.linalg.norm(own.places - named, axis=2) for named in (places, places[MIRROR_JOINTS])))
    spread = (mixtures.weights * np.minimum(misses / scale, FARTHEST_SAY * across) ** 2).sum(0) / 2
    deviations = np.column_stack([ACROSS * np.sqrt(across**2 + spread), ALONG * (support * own.along).sum(0)])
    shape = window.rows * window.columns, votes.outline.shape[1]
    plainest = np.sort(own.outline.mean(1))[::-1][:max(round(0.5 * cover[members].sum()), 1)].mean()
    presence = min(plainest, PRESENCE_GAIN * np.log(VAGUE / np.sort(deviations[:, 0])[:CLEAREST].mean()))
    return Figure(window.pixels_at(places), (support * own.depths).sum(0), deviations,
                  expit((support * own.in_view).sum(0)), namings / namings.sum(), scale * window.step, float(presence),
                  window, np.where(members[:, None], votes.outline, -12).reshape(-1, *shape).mean(0))
