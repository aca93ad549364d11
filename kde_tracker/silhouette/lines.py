"""The region term, read along short lines across the body's outline. Each line becomes one pull."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pulls import DIRECTION, DISTANCE, PULL_COLUMNS, VERTEX, WEIGHT, set_pull
from kde_tracker.compiled import inlined, kernel
from kde_tracker.geometry.camera import CENTRE, project_point
from kde_tracker.silhouette.colours import HIDDEN, MAX_RATIO, Evidence, covering_ratios, in_image
from kde_tracker.silhouette.layers import CELL, Layers, entries_at, entry_at, entry_of, owner, owner_of
from kde_tracker.silhouette.parts import REGION_FIDELITY, REGION_THICKNESS, Parts

HIDING_DEPTH = 0.02  # metres by which another segment must be nearer to hide a vertex
CHORD_GAP = 0.03  # metres: a typical radius of curvature, by which a vertex beside the true outline falls short of it
LOG_MAX_RATIO = math.log(MAX_RATIO)
NO_EDGE = 1.0  # the prior odds that a line crosses no edge at all


class Stage(NamedTuple):
    """One pass over the lines."""

    spacing: float  # metres between samples
    samples: int  # per line; an even number
    error: float  # metres by which even a clear edge may miss the mesh, as a standard deviation
    every: int  # only every so-manieth line is read
    pressure: float = 0.08  # the weight, against a clear edge's, of a line that lies all inside or all outside


@kernel
def find_outline(vertices: Array, normals: Array, projected: Array, parts: Parts, evidence: Evidence, layers: Layers,
                 slot: int) -> Array:
    """The visible vertices where the surface turns away from the camera, as pulls that point outward.

    Their DISTANCE is how far outside the vertex the smooth outline lies.
    """
    camera = evidence.camera
    facing, turning = np.empty(len(vertices)), np.zeros(len(vertices), np.bool_)
    for vertex in range(len(vertices)):
        x, y = vertices[vertex, 0] - camera[CENTRE], vertices[vertex, 1] - camera[CENTRE + 1]
        z = vertices[vertex, 2] - camera[CENTRE + 2]
        facing[vertex] = ((x * normals[vertex, 0] + y * normals[vertex, 1] + z * normals[vertex, 2])
                          / math.sqrt(x * x + y * y + z * z))
    for edge in range(len(parts.edges)):
        a, b = np.uint32(parts.edges[edge, 0]), np.uint32(parts.edges[edge, 1])
        turning[a if abs(facing[a]) < abs(facing[b]) else b] |= facing[a] * facing[b] < 0

    outline, count = np.empty((len(vertices), PULL_COLUMNS)), 0
    for vertex in range(len(vertices)):
        column, row, depth = projected[vertex, 0], projected[vertex, 1], projected[vertex, 2]
        if not (turning[vertex] and abs(facing[vertex]) < 0.6 and depth > 0 and in_image(evidence, column, row)):
            continue
        mine = owner(slot, parts.segments[vertex])
        nearest, _ = entries_at(layers, column, row)
        if owner_of(nearest) != mine and nearest < entry_at(depth - HIDING_DEPTH):
            continue
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        ray_x, ray_y, ray_z = x - camera[CENTRE], y - camera[CENTRE + 1], z - camera[CENTRE + 2]
        along = facing[vertex] / math.sqrt(ray_x * ray_x + ray_y * ray_y + ray_z * ray_z)
        across = math.sqrt(1 - facing[vertex] ** 2)
        out = ((normals[vertex, 0] - along * ray_x) / across, (normals[vertex, 1] - along * ray_y) / across,
               (normals[vertex, 2] - along * ray_z) / across)
        column, row, _ = project_point(camera, x + CELL * out[0], y + CELL * out[1], z + CELL * out[2])
        nearest, next_nearest = entries_at(layers, column, row)
        if owner_of(nearest) != mine and owner_of(next_nearest) != mine:  # else a fold within its own segment
            set_pull(outline, count, vertex, out, CHORD_GAP * (1 - across), 0.0)
            count += 1
    return outline[:count]


@kernel
def read_lines(outline: Array, vertices: Array, parts: Parts, evidence: Evidence, layers: Layers, slot: int,
               stage: Stage) -> Array:
    """Pulls that take the `outline` to the edges in the image."""
    samples, spacing = stage.samples, stage.spacing
    pulls = outline[::stage.every].copy()
    ratios = covering_ratios(evidence, *_lay_lines(pulls, vertices, parts, evidence.camera, layers, slot, stage))
    covered = np.ones(samples + 1)  # the product of the ratios of the first so many samples, from the inside out
    window = np.empty(samples + 1)  # the prior over shifts of the edge
    for shift in range(samples + 1):
        window[shift] = math.exp(-0.5 * ((shift - samples / 2) / (samples / 4)) ** 2)
    reach, middle = samples / 4 * spacing, samples // 2
    for line in range(len(pulls)):
        region = parts.regions[np.uint32(outline[line * stage.every, VERTEX])]
        for sample in range(samples):
            covered[sample + 1] = covered[sample] * ratios[line * samples + sample]
        mean, variance, clarity = locate_edge(covered, window, int(REGION_THICKNESS[region] / spacing + 0.5))
        distance = mean * spacing - outline[line * stage.every, DISTANCE]
        weight = clarity**2 / (variance * spacing**2 + stage.error**2) / (1 + (distance / reach) ** 2)
        # With no edge in reach the region term still pushes: inward on the room, outward on the limb's colour.
        inner, outer = covered[middle] / covered[middle - 2], covered[middle + 2] / covered[middle]
        tilt = math.log(max(min(inner, outer), 1.0) * min(max(inner, outer), 1.0)) / (2 * LOG_MAX_RATIO)
        push = stage.pressure * abs(tilt) * (1 - clarity) / stage.error**2 + 1e-9
        pulls[line, DISTANCE] = (weight * distance + push * math.copysign(reach, tilt)) / (weight + push)
        pulls[line, WEIGHT] = stage.every * REGION_FIDELITY[region] * (weight + push)
    return pulls


@kernel
def _lay_lines(lines: Array, vertices: Array, parts: Parts, camera: Array, layers: Layers, slot: int, stage: Stage
               ) -> tuple[Array, Array, Array]:
    """The arguments of `covering_ratios` for every sample of every line."""
    count = len(lines) * stage.samples
    places, covers, behind = np.empty((2, count), np.float32), np.empty(count, np.int32), np.empty(count, np.int32)
    for line in range(len(lines)):
        vertex = np.uint32(lines[line, VERTEX])
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        column, row, depth = project_point(camera, x, y, z)
        next_column, next_row, _ = project_point(
            camera, x + stage.spacing * lines[line, DIRECTION], y + stage.spacing * lines[line, DIRECTION + 1],
            z + stage.spacing * lines[line, DIRECTION + 2])
        mine, hiding = owner(slot, parts.segments[vertex]), entry_at(depth - HIDING_DEPTH)
        for sample in range(stage.samples):
            i, offset = np.uint32(line * stage.samples + sample), sample - (stage.samples - 1) / 2
            x, y = column + offset * (next_column - column), row + offset * (next_row - row)
            nearest, next_nearest = entries_at(layers, x, y)
            other = next_nearest if owner_of(nearest) == mine else nearest
            places[0, i], places[1, i], covers[i] = x, y, entry_of(slot, parts.regions[vertex])
            behind[i] = other if other >= hiding else HIDDEN
    return places, covers, behind


@inlined
def locate_edge(covered: Array, window: Array, thickness: int) -> tuple[float, float, float]:
    """The mean and variance, in samples, of the edge's shift, and the share of the prior variance that is gone.

    A shift's likelihood is the product of the ratios of the `thickness` samples that the limb would then cover.
    """
    last = len(window) - 1
    no_edge = NO_EDGE * (1 + covered[last] / covered[max(last - thickness, 0)])
    mass = first = second = prior_mass = prior_second = 0.0
    for index in range(last + 1):
        shift = index - last / 2
        likelihood = covered[index] if index <= thickness else covered[index] / covered[index - thickness]
        posterior = window[index] * (likelihood + no_edge)
        mass, first, second = mass + posterior, first + posterior * shift, second + posterior * shift * shift
        prior_mass, prior_second = prior_mass + window[index], prior_second + window[index] * shift * shift
    mean = first / mass
    variance = second / mass - mean * mean
    clarity = max(1 - variance * prior_mass / prior_second, 0.0)
    return mean / max(clarity, 0.5), variance + 1 / 12, clarity
