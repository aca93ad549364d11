"""The depth term: the side of the mesh that faces a camera is pulled, along its normals, to the measured surface."""

import math
from collections.abc import Iterator

import numpy as np

from kde_tracker.appearance.colours import Evidence
from kde_tracker.appearance.depth import NOISE, depth_at
from kde_tracker.appearance.layers import Layers, entries_at, owner, owner_of
from kde_tracker.appearance.parts import REGION_FIDELITY, Parts, body_parts
from kde_tracker.arrays import Array
from kde_tracker.body.pulls import PULL_COLUMNS, add_pulls, set_pull
from kde_tracker.body.surface import surface_model
from kde_tracker.compiled import kernel
from kde_tracker.fitting.optimiser import Posed, System
from kde_tracker.fitting.terms.silhouette import FINE, Sight, SilhouetteTerm
from kde_tracker.geometry.camera import CENTRE, project_point

FACING = 0.45  # the least cosine between a normal and the line of sight; nearer to a rim, pixels fly
CLOTHES = 0.008  # metres by which a surface may miss the mesh, beyond a stage's own error
LEAST_REACH = 0.05  # metres of gap at which a pull has a quarter of its weight; coarse stages reach farther


class DepthTerm:
    """It takes what is visible from the `silhouette`, so it comes after that among the terms."""

    def __init__(self, silhouette: SilhouetteTerm) -> None:
        self._silhouette = silhouette

    def add(self, system: System, posed: Posed) -> None:
        silhouette, stage = self._silhouette, system.stage or FINE
        for sight, layers in self._sights():
            then = silhouette.at(sight, posed)
            pulls = surface_pulls(then.vertices, silhouette.normals, body_parts(), sight.evidence, layers,
                                  silhouette.slot, stage.error + CLOTHES,
                                  max(stage.spacing * stage.samples / 2, LEAST_REACH), stage.every)
            add_pulls(system.hessian, system.gradient, pulls, then.frames, posed.body.skin, surface_model().basis)

    def __bool__(self) -> bool:
        """Whether any view has depth."""
        return any(sight.evidence.depth.size for sight in self._silhouette.sights)

    def _sights(self) -> Iterator[tuple[Sight, Layers]]:
        return (pair for pair in zip(self._silhouette.sights, self._silhouette.layers, strict=True)
                if pair[0].evidence.depth.size)


@kernel
def surface_pulls(vertices: Array, normals: Array, parts: Parts, evidence: Evidence, layers: Layers, slot: int,
                  error: float, reach: float, every: int) -> Array:
    """Point-to-plane pulls on `every` so-manieth visible vertex. `error` and `reach` are in metres."""
    camera, pulls, count = evidence.camera, np.empty((len(vertices), PULL_COLUMNS)), 0
    for vertex in range(0, len(vertices), every):
        normal = normals[vertex, 0], normals[vertex, 1], normals[vertex, 2]
        x, y = vertices[vertex, 0] - camera[CENTRE], vertices[vertex, 1] - camera[CENTRE + 1]
        z = vertices[vertex, 2] - camera[CENTRE + 2]
        along = x * normal[0] + y * normal[1] + z * normal[2]
        if along > -FACING * math.sqrt(x * x + y * y + z * z):
            continue
        column, row, depth = project_point(camera, vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2])
        measured = depth_at(evidence, column, row)
        if measured and owner_of(entries_at(layers, column, row)[0]) == owner(slot, parts.segments[vertex]):
            noise2 = (NOISE * measured**2) ** 2
            tail = 1 / (1 + (measured - depth) ** 2 / (reach**2 + 4 * noise2))
            set_pull(pulls, count, vertex, normal, (measured / depth - 1) * along,
                     every * REGION_FIDELITY[parts.regions[vertex]] * tail * tail / (error**2 + noise2))
            count += 1
    return pulls[:count]
