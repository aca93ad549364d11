"""Finding a limb that the fit has lost, by trying it in every direction."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import bone_frames, turn
from kde_tracker.body.pose import Pose
from kde_tracker.body.posture import REST_ANGLES, REST_PRECISION
from kde_tracker.body.skeleton import AXES, BONE_NAMES, FIRST_ANGLE, LOWER_LIMITS, PARENTS, UPPER_LIMITS
from kde_tracker.body.surface import REGIONS
from kde_tracker.compiled import kernel
from kde_tracker.geometry.camera import FOCAL, project_point
from kde_tracker.silhouette.colours import Evidence, covering_ratio, in_image, light_at, read_pixel
from kde_tracker.silhouette.layers import EMPTY, Layers, entries_at, entry_at, owner, owner_of
from kde_tracker.silhouette.parts import BONE_SEGMENTS, REGION_THICKNESS
from kde_tracker.tracking.fit import Fit

BEAM = 5  # directions of the upper bone from which the lower one is tried
GRID = np.radians([14, 14, 24, 22])  # the spacing of the four angles
WORTH_TRYING = 0.012  # the gain from which a limb is fitted in its new place
ODDITY_COST = 0.002  # square metres of evidence per view that a unit of posture cost outweighs
# Where each bone is sampled, in its own lengths; the last sample lies on the hand or the ankle.
STATIONS = np.array([[0.45, 0.65, 0.85, 1.0], [0.25, 0.55, 0.85, 1.2]])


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
    return Limb(bone, BONE_SEGMENTS[bone], slice(FIRST_ANGLE[bone], FIRST_ANGLE[bone] + 4),
                STATIONS if arm else STATIONS.clip(max=1.05), np.array([list(map(REGIONS.index, row)) for row in names]))


LIMBS = tuple(_limb(side, *bones) for bones in (("thigh", "shin"), ("upper_arm", "forearm"))
              for side in ("left_", "right_"))


def search_limb(fit: Fit, limb: Limb, rng: np.random.Generator) -> tuple[Pose, float]:
    """The pose with this limb where it best explains the images, and the gain in log ratio times square metres."""
    now = fit.pose.angles[limb.angles]
    grids = [np.arange(lower + rng.uniform(0, spacing), min(upper, 2.5 if hinge else 4), spacing)
             for lower, upper, spacing, hinge in zip(LOWER_LIMITS[limb.angles], UPPER_LIMITS[limb.angles], GRID,
                                                     (False, False, False, True), strict=True)]
    uppers = _combinations([grids[0], grids[1], REST_ANGLES[limb.angles][2:3], now[3:]])
    best_uppers = uppers[np.argsort(-_scores(fit, limb, uppers, bones=1))[:BEAM], :2]
    lowers = _combinations(grids[2:])
    tries = np.vstack([now, *(np.column_stack([np.tile(upper, (len(lowers), 1)), lowers])
                              for upper in (now[:2], *best_uppers))])
    scores = _scores(fit, limb, tries, bones=2)
    angles = fit.pose.angles.copy()
    angles[limb.angles] = tries[scores.argmax()]
    return fit.pose._replace(angles=angles), float(scores.max() - scores[0]) / len(fit.sights)


def _combinations(values: Sequence[Array]) -> Array:
    return np.stack(np.meshgrid(*values, indexing="ij"), -1).reshape(-1, len(values))


def _scores(fit: Fit, limb: Limb, tries: Array, bones: int) -> Array:
    offsets = fit.body.proportions.bone_offsets
    frames = bone_frames(fit.pose, offsets)
    ends = _place_limb(tries, frames.rotations[PARENTS[limb.bone]], frames.origins[limb.bone], offsets, limb.bone)
    oddity = (tries - REST_ANGLES[limb.angles]) ** 2 @ REST_PRECISION.diagonal()[limb.angles] / 2
    scores = -ODDITY_COST * len(fit.sights) * oddity
    for sight, layers in zip(fit.sights, fit.layers, strict=True):
        _add_evidence(scores, ends, limb.stations[:bones], limb.regions, sight.evidence, layers, fit.slot, limb.segment)
    return scores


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
def _add_evidence(scores: Array, ends: Array, stations: Array, regions: Array, evidence: Evidence, layers: Layers,
                  slot: int, segment: int) -> None:
    """Add the log ratio, times the area covered, of each try against the picture without this limb."""
    upper = owner(slot, segment)
    for part in range(len(stations)):
        score = 0.0
        for trial in range(len(ends)):
            start, end = ends[trial, part], ends[trial, part + 1]
            if trial == 0 or part == 1 or abs(end[2] - ends[trial - 1, 1, 2]) + abs(end[0] - ends[trial - 1, 1, 0]) > 1e-9:
                x0, y0, depth0 = project_point(evidence.camera, start[0], start[1], start[2])
                x1, y1, depth1 = project_point(evidence.camera, end[0], end[1], end[2])
                length = math.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2) * depth0 / evidence.camera[FOCAL]
                light, score = light_at(evidence, x0, y0), 0.0
                for station in range(stations.shape[1]):
                    along, region = stations[part, station], regions[part, station]
                    x, y = x0 + along * (x1 - x0), y0 + along * (y1 - y0)
                    other, next_nearest = entries_at(layers, x, y)
                    if 0 <= owner_of(other) - upper <= 1:
                        other = EMPTY if 0 <= owner_of(next_nearest) - upper <= 1 else next_nearest
                    surface = depth0 + along * (depth1 - depth0) - REGION_THICKNESS[region] / 2
                    if other >= entry_at(surface) and in_image(evidence, x, y):
                        colour, as_room = read_pixel(evidence, x, y, light)
                        area = REGION_THICKNESS[region] * (length + 0.05) / stations.shape[1]
                        score += area * math.log(covering_ratio(evidence, slot, region, other, colour, as_room))
            scores[trial] += score
