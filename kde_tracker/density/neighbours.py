"""Near neighbours in sublinear time: principal components, then an inverted-file index of faiss."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kde_tracker.arrays import Array

KEY_LENGTH = 32
_EXHAUSTIVE_UP_TO = 4096  # points
_BATCH = 1024

Progress = Callable[[float], None]  # told the share of the work that is done


def principal_axes(points: Array, count: int = KEY_LENGTH) -> tuple[Array, Array, Array]:
    """The mean, (d,), and the leading axes, (d, at most count), with the variance along each."""
    some = points[::len(points) // 20_000 + 1].astype(float)
    mean = some.mean(axis=0)
    variances, axes = np.linalg.eigh((some - mean).T @ (some - mean) / len(some))
    return mean, axes[:, ::-1][:, :count], variances[::-1][:count].clip(0)


def split_into_cells(keys: Array) -> tuple[Array, Array]:
    """k-means with about twice the root of n cells: the centres, and each key's cell."""
    import faiss

    keys = np.ascontiguousarray(keys, np.float32)
    means = faiss.Kmeans(keys.shape[1], int(min(2 * len(keys) ** 0.5, len(keys) // 16 + 1)), niter=10, seed=1,
                         min_points_per_centroid=1, max_points_per_centroid=64)
    means.train(keys)
    return np.asarray(means.centroids), means.index.search(keys, 1)[1][:, 0]


class NeighbourIndex:
    """Finds rows of `points`, (n, d), near a query. The search is exhaustive for a few thousand points."""

    def __init__(self, points: Array) -> None:
        import faiss

        self._points = points
        self._mean, self._axes, _ = principal_axes(points, points.shape[1] if len(points) <= _EXHAUSTIVE_UP_TO
                                                   else KEY_LENGTH)
        keys = self._keys(points)
        self._index: Any = faiss.IndexFlatL2(keys.shape[1])
        if len(points) > _EXHAUSTIVE_UP_TO:
            self._centres = self._index
            self._centres.add(split_into_cells(keys)[0])
            self._index = faiss.IndexIVFFlat(self._centres, keys.shape[1], self._centres.ntotal)
        self._index.add(keys)

    def _keys(self, points: Array) -> Array:
        keys = [(points[start:start + _BATCH] - self._mean) @ self._axes for start in range(0, len(points), _BATCH)]
        return np.ascontiguousarray(np.concatenate(keys).clip(-1e15, 1e15), np.float32)

    def candidates(self, queries: Array, count: int) -> Array:
        """About the nearest rows, (queries, count), with -1 where fewer were found."""
        if len(self._points) > _EXHAUSTIVE_UP_TO:
            self._index.nprobe = 10 + 2 * count * self._index.nlist // len(self._points)
        return self._index.search(self._keys(queries), min(count, len(self._points)))[1]

    def neighbours(self, count: int, progress: Progress | None = None) -> tuple[Array, Array]:
        """Each point's nearest others, (n, count), and their squared distances, nearest first.

        Where there are too few, the point itself stands in at an infinite distance.
        """
        total = len(self._points)
        rows, squares = np.tile(np.arange(total)[:, None], count), np.full((total, count), np.inf)
        for start in range(0, total, _BATCH):
            own = np.arange(start, min(start + _BATCH, total))[:, None]
            found = self.candidates(self._points[own[:, 0]], 2 * count + 4)
            offsets = self._points[found] - self._points[own]
            apart = np.where((found < 0) | (found == own), np.inf, np.einsum("nkd,nkd->nk", offsets, offsets))
            order = np.argsort(apart, axis=1, kind="stable")[:, :count]
            found, apart = (np.take_along_axis(part, order, axis=1) for part in (found, apart))
            rows[own[:, 0], :order.shape[1]] = np.where(np.isinf(apart), own, found)
            squares[own[:, 0], :order.shape[1]] = apart
            if progress:
                progress((own[-1, 0] + 1) / total)
        return rows, squares
