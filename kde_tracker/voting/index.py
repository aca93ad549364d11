"""Nearest neighbours among byte codes, from an inverted-file index of faiss."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from kde_tracker.arrays import Array

FAR = 1000.0  # a centroid here is further from every code than any real one
FEW, BATCH = 4, 128  # cells per query, and queries whose scores stay in the cache


@contextmanager
def _serial_faiss() -> Iterator[Any]:
    """faiss on this thread alone: its workers would spin between our short searches and starve the tracker."""
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)


def nearest(vectors: Array, queries: Array, count: int) -> tuple[Array, Array]:
    """Squared distances and rows, (queries, count), of the exact nearest `vectors`."""
    with _serial_faiss() as faiss:
        return faiss.knn(np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(vectors, np.float32),
                         min(count, len(vectors)))


def nearest_cells(centroids: Array, codes: Array, count: int) -> Array:
    """The rows, (queries, count), of the nearest `centroids`. For a few, a pass for each beats the heaps of faiss."""
    if count > FEW or count > len(centroids):
        return nearest(centroids, codes, count)[1]
    cells, halves = np.empty((len(codes), count), np.int64), np.einsum("cd,cd->c", centroids, centroids) / 2
    for first in range(0, len(codes), BATCH):
        scores = codes[first:first + BATCH].astype(np.float32) @ centroids.T
        scores -= halves
        for rank in range(count):
            cells[first:first + BATCH, rank] = best = scores.argmax(axis=1)
            scores[np.arange(len(best)), best] = -np.inf
    return cells


def cluster(codes: Array, sites: Array, site_count: int) -> tuple[Array, Array]:
    """Split each site's codes into equally many cells by k-means.

    Returns the centroids, (sites, cells per site, length), and each code's cell, numbered through all sites.
    """
    typical = len(codes) / site_count
    count = max(1, int(min(3 * typical**0.5, typical / 100)))
    centroids = np.full((site_count, count, codes.shape[1]), FAR, np.float32)
    cells = sites.astype(int) * count
    for site in np.unique(sites):
        members = codes[sites == site].astype(np.float32)
        with _serial_faiss() as faiss:
            means = faiss.Kmeans(codes.shape[1], min(count, len(members)), niter=8, seed=1, min_points_per_centroid=1,
                                 max_points_per_centroid=40)
            means.train(members)
        centroids[site, :means.k] = np.rint(means.centroids)
        cells[sites == site] += nearest(centroids[site], members, 1)[1][:, 0]
    return centroids, cells


class CodeIndex:
    """`codes`, (n, length) uint8, each filed in one of `cell_count` cells. A search reads only some cells."""

    def __init__(self, codes: Array, cells: Array, cell_count: int) -> None:
        length = codes.shape[1]
        with _serial_faiss() as faiss:
            self._index = faiss.IndexIVFScalarQuantizer(faiss.IndexFlatL2(length), length, cell_count,
                                                        faiss.ScalarQuantizer.QT_8bit_direct, faiss.METRIC_L2, False)
            self._index.is_trained = True
            order = np.argsort(cells, kind="stable").astype(np.int64)
            for cell, rows in enumerate(np.split(order, np.cumsum(np.bincount(cells, minlength=cell_count))[:-1])):
                if len(rows):
                    filed = np.ascontiguousarray(codes[rows], np.uint8)
                    self._index.invlists.add_entries(cell, len(rows), faiss.swig_ptr(rows), faiss.swig_ptr(filed))
            self._index.ntotal = len(codes)

    def search(self, codes: Array, cells: Array, count: int) -> tuple[Array, Array]:
        """Squared distances and rows, (queries, count), within each query's `cells`, (queries, probes); -1 for none."""
        with _serial_faiss() as faiss:
            queries, cells = np.ascontiguousarray(codes, np.float32), np.ascontiguousarray(cells, np.int64)
            squares, rows = np.empty((len(codes), count), np.float32), np.empty((len(codes), count), np.int64)
            probing, unused = faiss.SearchParametersIVF(), np.zeros(cells.shape, np.float32)
            probing.nprobe = cells.shape[1]
            # The wrapper of this call takes the number of probes from the index, which threads share.
            search = getattr(self._index, "search_preassigned_c", self._index.search_preassigned)
            search(len(codes), faiss.swig_ptr(queries), count, faiss.swig_ptr(cells), faiss.swig_ptr(unused),
                   faiss.swig_ptr(squares), faiss.swig_ptr(rows), False, probing)
        return squares, rows
