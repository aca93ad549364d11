"""A light, even mesh over a detailed one."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from skimage.measure import marching_cubes

from kde_tracker.arrays import Array

VOXEL = 0.005  # metres


def shrink_wrap(vertices: Array, faces: Array, gap: float) -> tuple[Array, Array]:
    """A closed surface that bridges gaps of up to `gap` metres, such as those between fingers."""
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 60)
    points = (shares @ vertices[faces]).reshape(-1, 3)
    corner = points.min(0) - 2 * gap
    cells = np.rint((points - corner) / VOXEL).astype(int)
    empty = np.ones(cells.max(0) + int(2 * gap / VOXEL) + 2, bool)
    empty[tuple(cells.T)] = False
    swollen = ndimage.binary_fill_holes(ndimage.distance_transform_edt(empty) * VOXEL <= gap / 2)
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(swollen), 1.0) * VOXEL
    points, triangles, _, _ = marching_cubes(depth, gap / 2 + VOXEL / 2, gradient_direction="ascent")
    return points * VOXEL + corner, triangles


def coarsen(vertices: Array, faces: Array, spacing: Array, count: int) -> tuple[Array, Array]:
    """`count` of the vertices, as far apart as `spacing` (relative, per vertex) says, and their triangles.

    The triangles are the dual of a geodesic Voronoi diagram, relaxed by Lloyd's method.
    """
    start, end = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    lengths = np.linalg.norm(vertices[start] - vertices[end], axis=1) / (spacing[start] + spacing[end]) + 1e-9
    graph = sparse.csr_matrix((lengths, (start, end)), (len(vertices),) * 2)
    _, piece = connected_components(graph)
    distance = np.where(piece == np.bincount(piece).argmax(), np.inf, 0)
    seeds = np.zeros(count, int)
    for i in range(count):
        seeds[i] = distance.argmax()
        distance = np.minimum(distance, dijkstra(graph, indices=seeds[i], limit=distance.max()))
    for relaxation in range(12, -1, -1):
        owner = dijkstra(graph, indices=seeds, min_only=True, return_predecessors=True)[2]
        if relaxation:
            cells = [np.flatnonzero(owner == seed) for seed in seeds]
            seeds = np.array([cell[np.linalg.norm(vertices[cell] - vertices[cell].mean(0), axis=1).argmin()]
                              for cell in cells])
    corners = owner[faces]
    corners = corners[(corners != np.roll(corners, 1, axis=1)).all(1)]
    seeds, triangles = np.unique(corners, return_inverse=True)
    return vertices[seeds], triangles.reshape(-1, 3)
