"""A voter for any kind of pose, fitted to a user's images by `voting.fitting.fit_voter`."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kde_tracker.archive import load_archive, save_archive
from kde_tracker.arrays import Array
from kde_tracker.density.modes import Kernels, Mode, climb_each_point, find_modes
from kde_tracker.errors import InputError
from kde_tracker.voting.database import PatchDatabase, VotedPose, Votes
from kde_tracker.voting.descriptors import DESCRIPTORS, FINE_DESCRIPTORS
from kde_tracker.voting.mappings import PoseMapping
from kde_tracker.voting.patches import SCALE_STEP, Patches, Pyramid, interest_points
from kde_tracker.voting.sites import RIGID, LocalRound, mean_distance, spread

KIND, FORMAT_VERSION = "voter", 1
MOST_PIXELS = 1 << 27
SEEDS = {"image": 48, "space": 24, "identity": 48}  # of mean shift, per mode asked for
PROBES = {"image": 3, "space": 4, "identity": 3}
BATCH = 640  # patches that are described at once; the crops of more would not stay in the cache
SCREENED = {"image": 300, "space": 200}  # the patches that may vote, per object
SCREENED_SHARE = 0.04  # or this share of all, if that is more
FAINTEST_VOTE = 0.1  # in mean weights; lighter votes cost time and change nothing
# Between interest points, in patch sizes. Wide spacing spreads them over clutter, so that some hit the object.
SPACINGS = {"image": 0.2, "space": 0.3, "identity": 0.08}
WIDE_SPACINGS = SPACINGS | {"space": 0.4}  # in an image that is mostly something else
TRAINING_SPACINGS = SPACINGS | {"space": 0.15}
MOST_TRAINING_POINTS = 390  # per size and image
RIVAL_SHARE = 0.25  # of the weight of the last mode asked for, below which a mode gets no local round
CLOSE_CALL = 0.6  # likewise, above which the choice between modes waits for a second step
MOST_REFINED = 8  # when all modes are asked for
SAME_POSE = 0.15  # the mean distance between points, in spreads, below which two modes are one
SAME_PLACE = 0.7  # likewise, between their centroids, below which they are readings of one object
REPEAT_SHARE = 0.003  # what is left of the weight of a further reading


@dataclass(frozen=True, eq=False)
class Detector:
    """Finds and describes the patches of the first round, alike in training and in use."""

    descriptor: str  # a key of DESCRIPTORS
    sizes: Array  # of the patches, pixels, ascending
    points: int  # the most per size, in an image as large as those of the training
    image_size: Array  # (2,): the training images' typical width and height

    def patches(self, pyramid: Pyramid, kind: str, training: bool = False) -> Patches:
        """The patches of an image, for a mapping of this `kind`. Training packs them closer."""
        sizes, enlargement = self.sizes, math.sqrt(pyramid.size.prod() / self.image_size.prod())
        points = round(self.points * min(max(enlargement**2, 1), 8))
        if kind == "identity":  # nothing tells the object's size, so it is taken to fill the same part of the image
            sizes, points = sizes * enlargement, self.points
        elif kind == "image" and enlargement > 1.2:  # the object may be larger too
            sizes = sizes[0] * SCALE_STEP ** np.arange(len(sizes) + round(math.log(enlargement, SCALE_STEP)))
        if training and kind != "identity":
            return interest_points(pyramid, sizes.tolist(), min(3 * points, MOST_TRAINING_POINTS),
                                   TRAINING_SPACINGS[kind], faintest=1e-4)
        spacing = (WIDE_SPACINGS if enlargement > 1.5 else SPACINGS)[kind]
        return interest_points(pyramid, sizes.tolist(), points, spacing, faintest=1e-4)

    def describe(self, pyramid: Pyramid, patches: Patches) -> Array:
        batches = np.array_split(np.arange(len(patches.sizes)), 1 + len(patches.sizes) // BATCH)
        return np.concatenate([DESCRIPTORS[self.descriptor](pyramid, patches.take(batch)) for batch in batches])


def pyramid_of(image: Array) -> Pyramid:
    """Check a user's image."""
    if (not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.ndim not in (2, 3)
            or image.shape[2:] not in ((), (3,)) or not 0 < math.prod(image.shape[:2]) <= MOST_PIXELS):
        came = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise InputError(f"the image is {came}; give uint8 grey or BGR, of at most {MOST_PIXELS >> 20} megapixels")
    return Pyramid(image)


@dataclass(frozen=True, eq=False)
class PatchVoter:
    columns: tuple[str, ...]  # a name for each number of a flattened pose
    detector: Detector
    database: PatchDatabase
    neighbours: int
    local: LocalRound | None  # unless the mapping is the identity
    units: Array  # (points, 1): a pose is the database's times these, which evens out columns of different kinds
    levels: Array  # (columns, n): the only values that each column takes, padded with NaN; all NaN if it is continuous

    @property
    def mapping(self) -> PoseMapping:
        return self.database.mapping

    def votes(self, pyramid: Pyramid, objects: int | None = None) -> Votes:
        """The kernels of the first round: the density of eq. 2. For a few `objects`, only promising patches vote."""
        patches = self.detector.patches(pyramid, self.mapping.kind)
        measured = patches._replace(centres=patches.centres - self.mapping.origin(pyramid.size))
        descriptors, count, kind = self.detector.describe(pyramid, patches), len(patches.sizes), self.mapping.kind
        # Margins reward exact matches, which for a small object in a known room are those of the background.
        if kind == "identity":
            votes = self.database.vote_by_margin(descriptors, measured, self.neighbours, probes=PROBES[kind])
        else:
            most = count if objects is None else max(objects, 2) * max(SCREENED[kind], round(SCREENED_SHARE * count))
            votes = self.database.vote_screened(descriptors, measured, self.neighbours, most, PROBES[kind])
        return votes.above(FAINTEST_VOTE)._replace(patches=patches)

    def predict(self, image: Array, most: int | None = None) -> list[VotedPose]:
        """The distinct modes in a grey or BGR image, strongest first: `most` of them, or all. A blank has none."""
        pyramid = pyramid_of(image)
        votes = self.votes(pyramid, most)
        kind = self.mapping.kind
        if most is None:
            modes = find_modes(votes.kernels)
        elif kind == "identity":
            modes = find_modes(votes.kernels, 2 * most, SEEDS[kind] * most)
        else:
            modes = self._search(votes.kernels, most)
        poses = [votes.supported(mode) for mode in modes]
        if kind == "identity":
            return [pose._replace(pose=self._in_units(climb_each_point(votes.kernels, mode, 0.7)))
                    for pose, mode in zip(poses[:most], modes, strict=False)]
        poses = _discounted([pose._replace(pose=self.mapping.to_pixels(pose.pose, pyramid.size)) for pose in poses])
        if self.local:
            poses = self._refined(self.local, self.local.sites.view(pyramid), poses, most or MOST_REFINED)
        return [pose._replace(pose=self.mapping.from_pixels(pose.pose, pyramid.size)) for pose in poses[:most]]

    def _search(self, kernels: Kernels, objects: int) -> list[Mode]:
        """Modes around so many objects in turn, so that a faint one is not starved of seeds by a clear one."""
        middles, chances = kernels.centres[:, :2].mean(axis=0), self._crowding(kernels)
        modes: list[Mode] = []
        for _ in range(objects):
            found = find_modes(kernels, 6, SEEDS[self.mapping.kind], chances=chances) if chances.any() else []
            if not found:
                break
            reach = spread(found[0].position) + 0.3 * np.median(self.detector.sizes) * self.mapping.pixel_size
            chances = chances * (np.linalg.norm(middles.T - found[0].position[:, :2].mean(axis=0), axis=1) > reach)
            modes += [mode for mode in found
                      if all(mean_distance(mode.position, other.position) > SAME_POSE * reach for other in modes)]
        total = max(sum(mode.weight for mode in modes), 1)
        return sorted((mode._replace(weight=mode.weight / total) for mode in modes), key=lambda mode: -mode.weight)

    def _crowding(self, kernels: Kernels) -> Array:
        """Chances of seeding that favour votes whose middles fall among many others, as clutter's do not."""
        side = 0.3 * float(np.median(self.detector.sizes)) * self.mapping.pixel_size
        middles, crowding = kernels.centres[:, :2].mean(axis=0) / side, np.zeros(len(kernels.weights))
        for offset in (0, 0.5):
            column, row = np.floor(middles + offset).astype(int)
            cells = np.unique(column * (1 << 20) + row, return_inverse=True)[1]
            crowding += np.bincount(cells, kernels.weights)[cells]
        return kernels.weights * crowding**2

    def _refined(self, local: LocalRound, pyramid: Pyramid, poses: list[VotedPose], most: int) -> list[VotedPose]:
        """Give the strong modes a local round, and share their weight anew by how well each then looks the part."""
        describe = FINE_DESCRIPTORS[self.detector.descriptor]
        strong = [pose for pose in poses[:most + 2] if pose.weight >= RIVAL_SHARE * poses[:most][-1].weight]
        steps = [local.step(pyramid, pose.pose, describe) for pose in strong]
        close = len(strong) > most and strong[most].weight > CLOSE_CALL * strong[most - 1].weight
        if close and local.sites.recipe is RIGID:  # limbs would stray into clutter
            steps = [local.step(pyramid, points, describe) for points, _ in steps]  # only a true mode gains by this
        scores = np.array([pose.weight * likeness + 1e-300 for pose, (_, likeness) in zip(strong, steps, strict=True)])
        refined: list[VotedPose] = []
        for rank in np.argsort(-scores):
            pose, points = strong[rank], steps[rank][0]
            if len(refined) < most:
                points = local.finish(pyramid, points, describe, mean_distance(points, pose.pose))
            if not _repeats(points, refined, SAME_POSE):
                weight = scores[rank] / scores.sum() * sum(one.weight for one in strong)
                refined.append(pose._replace(pose=points, weight=float(weight)))
        weak = [pose._replace(weight=min(pose.weight, refined[-1].weight)) for pose in poses[len(strong):]
                if not _repeats(pose.pose, refined, SAME_POSE)]
        return refined + weak

    def _in_units(self, pose: Array) -> Array:
        values = (pose * self.units).ravel()
        gaps = np.nan_to_num(np.abs(self.levels - values[:, None]), nan=np.inf)
        nearest = self.levels[np.arange(len(values)), gaps.argmin(axis=1)]
        return np.where(np.isnan(nearest), values, nearest).reshape(pose.shape)

    def warm_up(self) -> None:
        """Compile the kernels and build the indexes now, not at the first image."""
        width, height = self.detector.image_size.astype(int)
        self.predict(np.random.default_rng(0).integers(0, 256, (height, width), np.uint8), 1)

    def save(self, path: str | Path) -> None:
        arrays = {"columns": self.columns, "neighbours": self.neighbours, "units": self.units, "levels": self.levels}
        arrays |= {f"detector_{name}": value for name, value in vars(self.detector).items()}
        save_archive(path, KIND, FORMAT_VERSION,
                     arrays | self.database.arrays() | (self.local.arrays("local_") if self.local else {}))

    @classmethod
    def load(cls, path: str | Path) -> "PatchVoter":
        stored = load_archive(path, KIND, FORMAT_VERSION)
        detector = Detector(str(stored["detector_descriptor"]), stored["detector_sizes"],
                            int(stored["detector_points"]), stored["detector_image_size"])
        local = LocalRound.from_arrays(stored, "local_") if "local_codes" in stored else None
        voter = cls(tuple(map(str, stored["columns"])), detector, PatchDatabase.from_arrays(stored),
                    int(stored["neighbours"]), local, stored["units"], stored["levels"])
        lengths = np.concatenate([detector.sizes.ravel(), detector.image_size.ravel()])
        if (detector.descriptor not in DESCRIPTORS or not (np.isfinite(lengths) & (lengths > 0)).all()
                or not len(voter.columns) == len(voter.levels) == voter.database.poses[0].size):
            raise InputError(f"{path} is damaged; make it again with `kde-tracker voter fit`")
        return voter


def _discounted(poses: list[VotedPose]) -> list[VotedPose]:
    """Rank modes anew, so that a second object comes before a second reading of the first."""
    middles = np.array([pose.pose[:, :2].mean(axis=0) for pose in poses]).reshape(-1, 2)
    reaches = SAME_PLACE * np.array([spread(pose.pose) for pose in poses])
    again = [(np.linalg.norm(middles[:rank] - middle, axis=1) < reaches[:rank]).any()
             for rank, middle in enumerate(middles)]
    return sorted((pose._replace(weight=pose.weight * REPEAT_SHARE) if repeated else pose
                   for pose, repeated in zip(poses, again, strict=True)), key=lambda pose: -pose.weight)


def _repeats(points: Array, others: list[VotedPose], tolerance: float) -> bool:
    return any(mean_distance(points, other.pose) < tolerance * spread(other.pose) for other in others)
