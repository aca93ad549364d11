"""The shipped voter: rival poses of every person in a foreground map.

Patches laid over each blob of foreground vote for the joints. Where a blob is not one whole person, patches on the
foreground's corners first vote for where people are and how large. training/body_voter.py makes the model.
"""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.archive import MODELS, load_archive
from kde_tracker.arrays import Array
from kde_tracker.density.modes import Kernels, find_modes
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.voting.database import PatchDatabase
from kde_tracker.voting.descriptors import sift, silhouette
from kde_tracker.voting.figures import bearing, hypothesis_of, reflected
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.patches import SCALE_STEP, Patches, Pyramid, interest_points
from kde_tracker.voting.places import Place, blob_places, outline_fits

KIND, FORMAT_VERSION = "body voter", 1
WORKING_AREA = 400 * 300  # pixels; larger maps are reduced to this
CORNER_SIZE = 0.55  # of a corner's patch, in heights of the person
SMALLEST_PERSON = 0.15  # in lengths of the image's shorter side
CORNERS_PER_SIZE, CORNER_NEIGHBOURS, SITE_NEIGHBOURS, SITE_PROBES = 80, 6, 32, 10
BANDWIDTHS = (1.0, 0.7)  # wide kernels average out noise; narrow ones keep rivals apart
SAME_FIGURE = 0.25  # the mean distance between joints, in spreads, below which two figures are one
WHOLE_FIT, WHOLE_STRANGENESS = 0.78, 0.8  # a blob that is this well explained is one whole person
POOREST_FIT = 0.3


class Tally(NamedTuple):
    """What the patches over one place voted for."""

    place: Place
    figures: Array  # (rivals, N_JOINTS, 3), best first
    weights: Array  # (rivals,), adding up to 1
    fit: float  # the best correlation of a figure with the foreground
    strangeness: float  # the log of the patches' distance from their nearest references, over the usual distance
    agreement: float  # the strongest mode's share of the votes

    @property
    def score(self) -> float:
        """How much this looks like a person. Size counts a little, because a limb alone can look like one."""
        return self.fit - 0.2 * self.strangeness + 0.1 * math.log(self.agreement * self.place.spread)

    @property
    def whole(self) -> bool:
        return self.fit > WHOLE_FIT and self.strangeness < WHOLE_STRANGENESS

    def hides(self, other: "Tally") -> bool:
        """Whether `other` is the same person again, or only a part of this one."""
        gap = abs(other.place.centre - self.place.centre) / self.place.spread
        part = self.whole and other.place.spread < 0.6 * self.place.spread and other.fit < 0.8 * self.fit
        return gap < (1.5 if part else 0.4)


def corners(pyramid: Pyramid, sizes: Array) -> Patches:
    return interest_points(pyramid, sizes.tolist(), CORNERS_PER_SIZE, spacing=0.2, faintest=0.03)


def describe(pyramid: Pyramid, patches: Patches, elevation: float) -> Array:
    """Coverage, edge directions, and the view's elevation, which tells a lean toward the camera from a lean away."""
    return np.hstack([silhouette(pyramid, patches), 2 * sift(pyramid, patches),
                      np.full((len(patches.sizes), 1), 4 * elevation, np.float32)])


@dataclass(frozen=True, eq=False)
class BodyVoter:
    places: PatchDatabase  # corner patches, which vote for `Place.ends`
    figures: PatchDatabase  # the patches of `Place.patches`, which vote for figures

    @classmethod
    def load(cls, path: str | Path) -> "BodyVoter":
        stored = load_archive(path, KIND, FORMAT_VERSION)
        return cls(PatchDatabase.from_arrays(stored, "places_"), PatchDatabase.from_arrays(stored, "figures_"))

    @staticmethod
    @cache
    def default() -> "BodyVoter":
        return BodyVoter.load(MODELS / "voter.npz")

    def warm_up(self) -> None:
        """Compile the kernels and build the indexes now, not at the first image."""
        foreground = np.zeros((120, 160), np.uint8)
        foreground[20:100, 72:88] = foreground[40:60, 40:120] = 255
        self.propose(foreground, Camera.uncalibrated("", (160, 120)))

    def propose(self, foreground: Array, camera: Camera, people: int = 4, rivals: int = 6) -> list[Hypothesis]:
        """Up to `rivals` poses at each of up to `people` places, strongest first.

        `foreground` is (h, w), from 0 for background to 255, and covers the camera's image at any size.
        """
        if foreground.ndim != 2 or foreground.dtype != np.uint8 or not foreground.size:
            raise InputError(f"the foreground is {foreground.dtype} {foreground.shape}; give uint8 (height, width)")
        if foreground.size > 1.5 * WORKING_AREA:
            reduction = 1 / math.ceil(math.sqrt(foreground.size / WORKING_AREA))
            foreground = cv2.resize(foreground, None, fx=reduction, fy=reduction, interpolation=cv2.INTER_AREA)
        tallies = self._tallies(Pyramid(foreground), camera, people)
        enlargement = np.divide(camera.size, foreground.shape[::-1])
        shares = np.exp([4 * tally.score for tally in tallies])
        hypotheses = []
        for tally, share in zip(tallies, shares / shares.sum(), strict=True):
            figures = (tally.figures[:rivals] + 0.5) * np.append(enlargement, enlargement.mean()) - 0.5
            hypotheses += [hypothesis_of(figure, camera, float(share * weight))
                           for figure, weight in zip(figures, tally.weights, strict=False)]
        return sorted(hypotheses, key=lambda hypothesis: -hypothesis.weight)

    def _tallies(self, pyramid: Pyramid, camera: Camera, people: int) -> list[Tally]:
        blobs = blob_places(pyramid.level(0)[0], people)
        found = [self._vote_at(pyramid, place, camera) for place in blobs]
        if any(not tally.whole and tally.place.spread > 0.4 * blobs[0].spread for tally in found):
            found += [self._vote_at(pyramid, place, camera) for place in self._voted_places(pyramid, camera, people + 1)
                      if not any(tally.whole and tally.place.is_near(place) for tally in found)]
        kept: list[Tally] = []
        for tally in sorted(found, key=lambda tally: -tally.score):
            if tally.fit > POOREST_FIT and not any(better.hides(tally) for better in kept):
                kept.append(tally)
        return kept[:people]

    def _voted_places(self, pyramid: Pyramid, camera: Camera, most: int) -> list[Place]:
        smallest = max(CORNER_SIZE * SMALLEST_PERSON * SCALE_STEP * pyramid.size.min(), 12)
        count = max(1, round(math.log(CORNER_SIZE * pyramid.size.max() / smallest, SCALE_STEP)))
        angle, _ = bearing(camera, np.divide(camera.size, 2))
        patches = corners(pyramid, smallest * SCALE_STEP ** np.arange(count))._replace(angle=angle)
        votes = self.places.vote(describe(pyramid, patches, 0.0), patches, CORNER_NEIGHBOURS)
        modes = find_modes(votes.kernels, 2 * most, 128)[:most]
        return [Place.between(mode.position) for mode in modes if mode.weight > 0.15 * modes[0].weight]

    def _vote_at(self, pyramid: Pyramid, place: Place, camera: Camera) -> Tally:
        pixel = np.clip([place.centre.real, place.centre.imag] / pyramid.size, 0, 1) * camera.size
        place = Place(place.centre, place.spread, *bearing(camera, pixel))
        patches = place.patches()
        sites = np.arange(len(patches.sizes))
        codes = self.figures.projection.encode(describe(pyramid, patches, place.elevation), sites)
        squares, rows = self.figures.search(codes, SITE_NEIGHBOURS, sites, SITE_PROBES)
        # A site that shows something rare has far neighbours, yet it must not be outvoted for that alone.
        kernels = self.figures.cast(patches, squares - 0.5 * squares[:, :1], rows).kernels
        figures, shares = _rivals(kernels, place)
        fits = outline_fits(pyramid, place, figures)
        weights = shares * np.exp(12 * (fits - fits.max()))
        order = np.argsort(-weights)
        strangeness = np.log((squares[:, 0] + 1) / self.figures.tolerance).mean()
        return Tally(place, figures[order], weights[order] / weights.sum(), float(fits.max()), float(strangeness),
                        float(shares[0]))


def _rivals(kernels: Kernels, place: Place) -> tuple[Array, Array]:
    """The distinct modes and their weights, with the strongest one's twin that has the same outline."""
    modes = [mode for bandwidth in BANDWIDTHS for mode in find_modes(kernels.scaled(bandwidth), 6, 40)]
    figures = np.array([*(mode.position for mode in modes), reflected(modes[0].position, place.angle, place.elevation)])
    weights = np.array([*(mode.weight for mode in modes), modes[0].weight / 2])
    same = np.linalg.norm(figures[:, None] - figures, axis=3).mean(axis=2) < SAME_FIGURE * place.spread
    distinct = ~np.tril(same, -1).any(axis=1)
    return figures[distinct], weights[distinct]
