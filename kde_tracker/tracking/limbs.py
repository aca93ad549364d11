"""Finding a limb that the fit has lost, by trying it in every direction."""

import itertools
import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.colours import HIDDEN, Evidence, covering_ratios, read_pixels
from kde_tracker.appearance.layers import EMPTY, Layers, entries_at, entry_at, entry_of, owner, owner_of
from kde_tracker.appearance.parts import BONE_SEGMENTS, REGION_THICKNESS
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import bone_frames, turn
from kde_tracker.body.pose import Pose
from kde_tracker.body.posture import REST_ANGLES, REST_PRECISION, SHOULDERS, backward_cost
from kde_tracker.body.skeleton import AXES, BONE_NAMES, FIRST_ANGLE, LOWER_LIMITS, PARENTS, UPPER_LIMITS
from kde_tracker.body.surface import REGIONS
from kde_tracker.compiled import kernel
from kde_tracker.geometry.camera import FOCAL, project_point
from kde_tracker.tracking.fit import Fit
from kde_tracker.tracking.verdict import stray_areas

GRID = np.radians([14, 14, 24, 22])  # the spacing of the four angles
FARTHEST = np.radians([200, 90, 150, 140])
VARIANTS = 7  # of the grid, so that no direction always falls between its points
END_ON = 0.05  # metres that a bone covers even when it points at the camera
JUMP_COST = 0.02  # per metre that a joint moves
STRAY_AREA = 0.003  # square metres of foreground beside the body, per view, that may be a lost hand
PAUSES = (0.09, 0.15)  # seconds before a doubted limb's next turn, after one miss and after more
EAGER_TURNS = 2  # misses, after which a limb is searched for in routine only on every so-manieth turn:
ROUTINE_TURNS, ROUTINE_TURNS_ALONE = 2, 6  # in a rig, and with one camera
ODDITY_COST = 0.0025  # square metres of evidence per view that a unit of posture cost outweighs
# Where each bone is sampled, in its own lengths; the last sample lies on the hand or the ankle.
STATIONS = np.array([[0.45, 0.65, 0.85, 1.0], [0.25, 0.55, 0.85, 1.2]])


class Zeal(NamedTuple):
    """How hard a limb is looked for. Gains are of `verdict.merit`, in one view."""

    beam: int  # directions of the upper bone from which the lower one is tried
    worth_trying: float  # the expected gain from which the limb is fitted in its new place
    worth_moving: float  # and the gain from which it stays there


ROUTINE, THOROUGH = Zeal(4, 0.04, 0.03), Zeal(20, 0.008, 0.008)


class Limb(NamedTuple):
    bone: int  # the upper bone; the lower is the next
    segment: int  # likewise
    angles: slice  # the three of its ball joint, then its hinge
    stations: Array  # (2, 4)
    regions: Array  # (2, 4), at each station


def _limb(side: str, upper: str, lower: str) -> Limb:
    bone, arm = BONE_NAMES.index(side + upper), upper == "upper_arm"
    names = [[f"{upper}_top", *[f"{upper}_bottom"] * 3],
             [f"{lower}_top", f"{lower}_bottom", f"{lower}_bottom", "hand" if arm else "foot"]]
    regions = np.array([list(map(REGIONS.index, row)) for row in names])
    return Limb(bone, BONE_SEGMENTS[bone], slice(FIRST_ANGLE[bone], FIRST_ANGLE[bone] + 4),
                STATIONS if arm else STATIONS.clip(max=1.05), regions)


LIMBS = tuple(_limb(side, *bones) for bones in (("thigh", "shin"), ("upper_arm", "forearm"))
              for side in ("left_", "right_"))
ARMS = LIMBS[2:]
ARM_SEGMENTS = [arm.segment for arm in ARMS]


class LimbWatch:
    """Whose turn it is. A limb that was searched for in vain waits ever longer."""

    def __init__(self, time: float) -> None:
        self.turns = 0
        self._due = {limb.segment: time for limb in LIMBS}
        self._misses = dict.fromkeys(self._due, 0)

    def take_turn(self, time: float, doubts: Callable[[int], bool]) -> Limb | None:
        waiting = [limb for limb in LIMBS
                   if time >= self._due[limb.segment] and (doubts(limb.segment) or doubts(limb.segment + 1))]
        limb = min(waiting, key=lambda limb: self._due[limb.segment], default=None)
        if limb:
            self.turns += 1
            self._due[limb.segment] = time + PAUSES[min(self._misses[limb.segment], len(PAUSES) - 1)]
            self._misses[limb.segment] += 1
        return limb

    def may_pass(self, limb: Limb, alone: bool) -> bool:
        """Whether this turn of a limb that is probably just hidden can go without a routine search."""
        later = self._misses[limb.segment] - EAGER_TURNS
        return later > 0 and later % (ROUTINE_TURNS_ALONE if alone else ROUTINE_TURNS) > 0

    def found(self, limb: Limb) -> None:
        self._misses[limb.segment] = 0


@cache
def _grids(first_angle: int, variant: int) -> tuple[Array, Array]:
    """Tries for the upper bone's direction, (n, 4), and for the twist and the hinge, (m, 2); staggered by `variant`."""
    limb = slice(first_angle, first_angle + 4)
    starts = LOWER_LIMITS[limb] + GRID * np.random.default_rng(variant).random(4)
    axes = [np.arange(*span) for span in zip(starts, np.minimum(UPPER_LIMITS[limb], FARTHEST), GRID, strict=True)]
    uppers = itertools.product(axes[0], axes[1], REST_ANGLES[limb][2:3], [0.0])
    return np.array(list(uppers)), np.array(list(itertools.product(axes[2], axes[3])))


def zeal_for(fit: Fit, limb: Limb) -> Zeal:
    """An arm, being thin, is searched for thoroughly if there is foreground beside the body that nothing covers."""
    if limb.segment not in ARM_SEGMENTS:
        return ROUTINE
    return THOROUGH if sum(stray_areas(fit)) > STRAY_AREA * len(fit.sights) else ROUTINE


def search_limb(fit: Fit, limb: Limb, variant: int, zeal: Zeal = ROUTINE) -> Pose | None:
    """The pose with this limb where it best explains the images, if that is clearly not where it is."""
    now = fit.pose.angles[limb.angles]
    uppers, lowers = _grids(limb.angles.start, variant % VARIANTS)
    uppers = np.vstack([now, uppers])
    upper_scores = _scores(fit, limb, uppers, part=0)
    beam = np.r_[0, np.argpartition(-upper_scores[1:], zeal.beam)[:zeal.beam] + 1]
    tries = np.hstack([uppers[beam, :2].repeat(len(lowers), 0), np.tile(lowers, (len(beam), 1))])
    tries = np.vstack([now, tries])
    scores = _scores(fit, limb, tries, part=1) + np.r_[upper_scores[0], upper_scores[beam].repeat(len(lowers))]
    if scores.max() - scores[0] < zeal.worth_trying / len(fit.sights) ** 0.5:
        return None
    angles = fit.pose.angles.copy()
    angles[limb.angles] = tries[scores.argmax()]
    return fit.pose._replace(angles=angles)


def _scores(fit: Fit, limb: Limb, tries: Array, part: int) -> Array:
    """Of one bone of the limb, for each row of four angles. The first row is where the limb is now."""
    offsets, own = fit.body.proportions.bone_offsets, np.s_[2 * part:2 * part + 2]
    frames = bone_frames(fit.pose, offsets)
    ends = _place_limb(tries, frames.rotations[PARENTS[limb.bone]], frames.origins[limb.bone], offsets, limb.bone)
    scores = np.zeros(len(tries))
    for sight, layers in zip(fit.sights, fit.layers, strict=True):
        _add_evidence(scores, ends, part, limb.stations[part], limb.regions[part], sight.evidence, layers, fit.slot,
                      limb.segment)
    oddity = (tries[:, own] - REST_ANGLES[limb.angles][own]) ** 2 @ REST_PRECISION.diagonal()[limb.angles][own] / 2
    if part == 0 and limb.angles.start in SHOULDERS:
        oddity += backward_cost(tries)
    jumps = np.linalg.norm(ends[:, part + 1] - ends[0, part + 1], axis=1)
    return (scores - ODDITY_COST * oddity - JUMP_COST * jumps) / len(fit.sights)


@kernel
def _place_limb(tries: Array, parent_rotation: Array, origin: Array, offsets: Array, bone: int) -> Array:
    """The limb's three joints, (tries, 3, 3), for each row of four angles."""
    ends, rotation = np.empty((len(tries), 3, 3)), np.empty((3, 3))
    for trial in range(len(tries)):
        for i in range(3):
            ends[trial, 0, i] = origin[i]
            for j in range(3):
                rotation[i, j] = parent_rotation[i, j]
        for part in range(2):
            for angle in range(FIRST_ANGLE[bone + part], FIRST_ANGLE[bone + part + 1]):
                turn(rotation, AXES[angle, 0], AXES[angle, 1], AXES[angle, 2], tries[trial, angle - FIRST_ANGLE[bone]])
            for i in range(3):
                ends[trial, part + 1, i] = ends[trial, part, i] + rotation[i, 2] * offsets[bone + part + 1, 2]
    return ends


@kernel
def _add_evidence(scores: Array, ends: Array, part: int, stations: Array, regions: Array, evidence: Evidence,
                  layers: Layers, slot: int, segment: int) -> None:
    """Add the log ratio, times the area covered, of one bone of each try against the picture without this limb."""
    upper, count = owner(slot, segment), len(ends) * len(stations)
    places, covers, behind = np.empty((2, count), np.float32), np.empty(count, np.int32), np.empty(count, np.int32)
    lengths = np.empty(len(ends))  # metres, as the camera sees the bone
    for trial in range(len(ends)):
        start, end = ends[trial, part], ends[trial, part + 1]
        x0, y0, depth0 = project_point(evidence.camera, start[0], start[1], start[2])
        x1, y1, depth1 = project_point(evidence.camera, end[0], end[1], end[2])
        lengths[trial] = math.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2) * depth0 / evidence.camera[FOCAL] + END_ON
        for station, along in enumerate(stations):
            i, x, y = trial * len(stations) + station, x0 + along * (x1 - x0), y0 + along * (y1 - y0)
            other, next_nearest = entries_at(layers, x, y)
            if 0 <= owner_of(other) - upper <= 1:
                other = EMPTY if 0 <= owner_of(next_nearest) - upper <= 1 else next_nearest
            surface = depth0 + along * (depth1 - depth0) - REGION_THICKNESS[regions[station]] / 2
            places[0, i], places[1, i], covers[i] = x, y, entry_of(slot, regions[station])
            behind[i] = other if other >= entry_at(surface) else HIDDEN
    ratios = covering_ratios(evidence, read_pixels(evidence, places), covers, behind)
    for trial in range(len(ends)):
        product, thickness = 1.0, 0.0
        for station in range(len(stations)):
            product *= ratios[trial * len(stations) + station]
            thickness += REGION_THICKNESS[regions[station]]
        scores[trial] += lengths[trial] * thickness * math.log(product) / len(stations) ** 2
