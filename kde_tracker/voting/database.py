"""The database of pose-patches, and the votes that it casts for a query's patches (eqs. 2 to 5).

It knows nothing of images, so the descriptors may come from anywhere.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.density.modes import Kernels, Mode, find_modes
from kde_tracker.errors import InputError
from kde_tracker.voting.index import CodeIndex, cluster, nearest_cells
from kde_tracker.voting.mappings import MAPPINGS, PoseMapping
from kde_tracker.voting.patches import Patches
from kde_tracker.voting.projection import Projection, learn_projection
from kde_tracker.voting.screen import CodeGaussian, promising

PROBES = 6  # cells of the index that a search reads


class VotedPose(NamedTuple):
    """A mode of the density of votes."""

    pose: Array  # (points, coordinates)
    weight: float  # its share of the votes, 0 to 1
    patches: Patches  # the query's patches
    support: Array  # (patches,): each one's share of the density at the mode


class Votes(NamedTuple):
    kernels: Kernels
    patches: Patches  # the query's
    voters: Array  # (votes,): which of `patches` cast each
    references: Array  # (votes,): the database's patch behind each
    squares: Array  # (votes,): the squared distance between the two patches' codes

    def above(self, share: float) -> "Votes":
        """The votes that weigh more than `share` of the mean."""
        kept = np.flatnonzero(self.kernels.weights * len(self.voters) > share * self.kernels.weights.sum())
        return Votes(Kernels(*(part.take(kept, axis=-1) for part in self.kernels)), self.patches, self.voters[kept],
                     self.references[kept], self.squares[kept])

    def supported(self, mode: Mode) -> VotedPose:
        support = np.bincount(self.voters, mode.support, len(self.patches.sizes))
        return VotedPose(mode.position, mode.weight, self.patches, support / max(support.sum(), 1e-30))

    def modes(self, most: int | None = None, seeds: int | None = 64, separation: float = 1.0) -> list[VotedPose]:
        """The distinct modes, strongest first; see `density.modes.find_modes`."""
        return [self.supported(mode) for mode in find_modes(self.kernels, most, seeds, separation)]


@dataclass(frozen=True, eq=False)
class PatchDatabase:
    """Reference patches, each with a code, a place in its example image, and that example's pose.

    The patches may be divided among sites: places on the object, each with its own projection. A query patch then
    meets only the patches of its site.
    """

    mapping: PoseMapping
    projection: Projection
    poses: Array  # (examples, points, coordinates), float32
    examples: Array  # (n,): each patch's row of `poses`
    patches: Patches  # (n,)
    codes: Array  # (n, code length), uint8
    centroids: Array  # (sites, cells per site, code length): the clusters of codes by which the index is laid out
    cells: Array  # (n,)
    gates: Array  # (n,): the weight of each patch's votes
    tolerance: float = np.inf  # the squared distance between codes over which a vote's weight falls by e

    @classmethod
    def build(cls, descriptors: Array, patches: Patches, examples: Array, poses: Array,
              mapping: PoseMapping | None = None, projection: Projection | None = None) -> "PatchDatabase":
        """File `descriptors`, (n, length), under `projection`: by default their first 32 principal components."""
        projection = projection or learn_projection(descriptors, 32)
        codes = projection.encode(descriptors)
        return cls(mapping or PoseMapping(), projection, np.asarray(poses, np.float32), examples, patches, codes,
                   *cluster(codes, np.zeros(len(codes), int), 1), np.ones(len(codes), np.float32))

    def sites_of(self, rows: Array) -> Array:
        return self.cells[rows].astype(int) // self.centroids.shape[1]

    @cached_property
    def index(self) -> CodeIndex:
        return CodeIndex(self.codes, self.cells, self.centroids[..., 0].size)

    @cached_property
    def typical_codes(self) -> CodeGaussian:
        """Of the patches that vote well."""
        return CodeGaussian.fit(self.codes, self.gates)

    def search(self, codes: Array, count: int, sites: Array | None = None, probes: int = PROBES) -> tuple[Array, Array]:
        """Squared distances and rows, (queries, count), of the approximately nearest patches; row -1 for none."""
        if sites is None or len(self.centroids) == 1:
            cells = nearest_cells(self.centroids[0], codes, probes)
        else:
            gaps = self.centroids[sites] - codes[:, None]
            cells = np.argsort(np.einsum("ncd,ncd->nc", gaps, gaps))[:, :probes] + sites[:, None] * gaps.shape[1]
        return self.index.search(codes, cells, count)

    def vote(self, descriptors: Array, patches: Patches, neighbours: int = 8, sites: Array | None = None,
             probes: int = PROBES) -> Votes:
        """The votes of each query patch's `neighbours` nearest reference patches."""
        return self.cast(patches, *self.search(self.projection.encode(descriptors, sites), neighbours, sites, probes))

    def vote_screened(self, descriptors: Array, patches: Patches, neighbours: int, most: int, probes: int) -> Votes:
        """As `vote`, but only the `most` promising patches look for neighbours."""
        codes = self.projection.encode(descriptors)
        chosen = promising(codes, self.typical_codes, most)
        votes = self.cast(patches.take(chosen), *self.search(codes[chosen], neighbours, probes=probes))
        return votes._replace(patches=patches, voters=chosen[votes.voters])

    def vote_by_margin(self, descriptors: Array, patches: Patches, neighbours: int, sites: Array | None = None,
                       probes: int = PROBES) -> Votes:
        """As `vote`, but a vote weighs by how much nearer its patch is than the first one left out.

        A patch that resembles many equally, such as a piece of wall, then has little say.
        """
        squares, rows = self.search(self.projection.encode(descriptors, sites), neighbours + 1, sites, probes)
        squares = np.where(rows >= 0, squares, 0)
        margins = 1.001 - squares / (squares.max(axis=1, keepdims=True) + 1)
        return self.cast(patches, squares[:, :-1], rows[:, :-1], margins[:, :-1])

    def cast(self, patches: Patches, squares: Array, rows: Array, factors: Array | float = 1.0) -> Votes:
        """The votes for a result of `search`, their weights multiplied by `factors`."""
        weights = np.where(rows >= 0, self.gates[rows] * factors, 0)
        casting = weights > 0
        voters, references, squares = np.nonzero(casting)[0], rows[casting], squares[casting]
        weights = weights[casting] * np.exp((squares.min(initial=1e30) - squares) / self.tolerance)
        kernels = self.mapping.kernels(self.poses, self.examples[references], self.patches.take(references),
                                       patches.take(voters), weights)
        return Votes(kernels, patches, voters, references, squares)

    def subset(self, rows: Array, gates: Array | None = None) -> "PatchDatabase":
        """A database of only these patches, and of the poses that they need."""
        needed, examples = np.unique(self.examples[rows], return_inverse=True)
        codes = self.codes[rows]
        centroids, cells = cluster(codes, self.sites_of(rows), len(self.centroids))
        return replace(self, poses=self.poses[needed], examples=examples, patches=self.patches.take(rows), codes=codes,
                       cells=cells, centroids=centroids, gates=self.gates[rows] if gates is None else gates)

    def with_decoys(self, descriptors: Array) -> "PatchDatabase":
        """Add patches of clutter to a database of one site. They take the neighbours' places, and cast no vote."""
        decoys = self.projection.encode(descriptors)
        rows = np.concatenate([np.arange(len(self.codes)), np.zeros(len(decoys), int)])
        codes = np.concatenate([self.codes, decoys])
        centroids, cells = cluster(codes, np.zeros(len(codes), int), 1)
        return replace(self, examples=self.examples[rows], patches=self.patches.take(rows), codes=codes, cells=cells,
                       centroids=centroids, gates=np.append(self.gates, np.zeros(len(decoys), np.float32)))

    def arrays(self, prefix: str = "") -> dict[str, Any]:
        """What `archive.save_archive` must store, under names that start with `prefix`."""
        entries = {
            "mapping": self.mapping.kind, "kernel": [*astuple(self.mapping)[1:], self.tolerance],
            "matrix": self.projection.matrix, "offset": self.projection.offset, "poses": self.poses,
            "examples": self.examples.astype(np.int32), "centres": self.patches.centres.astype(np.float32),
            "sizes": self.patches.sizes.astype(np.float32), "codes": np.ascontiguousarray(self.codes.T),
            "cells": self.cells.astype(np.int32), "centroids": self.centroids, "gates": self.gates.astype(np.float32)}
        return {prefix + name: value for name, value in entries.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "") -> "PatchDatabase":
        """The inverse of `arrays`. Compiled code trusts the shapes, so they are checked here."""
        def entry(name: str, dtype: type = np.float32) -> Array:
            return arrays[prefix + name].astype(dtype, copy=False)

        try:
            floor, growth, pixel_size, tolerance = entry("kernel", float).tolist()
            database = cls(PoseMapping(str(arrays[prefix + "mapping"]), floor, growth, pixel_size),
                           Projection(entry("matrix"), entry("offset")), entry("poses"), entry("examples", np.uint32),
                           Patches(entry("centres"), entry("sizes")),
                           np.ascontiguousarray(entry("codes", np.uint8).T),
                           entry("centroids"), entry("cells", np.uint32), entry("gates"), tolerance)
            count, length = database.codes.shape
            sites, cells, centroid_length = database.centroids.shape
            whole = (database.mapping.kind in MAPPINGS and database.poses.ndim == 3
                     and database.patches.centres.shape == (count, 2)
                     and all(entry(name).shape == (count,) for name in ("examples", "sizes", "cells", "gates"))
                     and database.projection.matrix.shape[-1] == centroid_length == length
                     and database.examples.max() < len(database.poses) and database.cells.max() < sites * cells)
        except InputError:
            raise
        except (ValueError, TypeError, IndexError):
            whole = False
        if not whole:
            raise InputError("the voter's arrays do not fit together: the file is damaged; make it again")
        return database
