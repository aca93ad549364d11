"""The region term, read along short lines across the body's outline. Each line becomes one pull."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.colours import HIDDEN, Evidence, covering_ratios, f32, in_image, read_pixels
from kde_tracker.appearance.depth import weigh_by_depth
from kde_tracker.appearance.layers import CELL, EMPTY, Layers, cell_at, entries_at, entry_at, entry_of, owner, owner_of
from kde_tracker.appearance.parts import REGION_FIDELITY, REGION_THICKNESS, Parts
from kde_tracker.arrays import Array
from kde_tracker.body.pulls import DIRECTION, DISTANCE, PULL_COLUMNS, VERTEX, WEIGHT, set_pull
from kde_tracker.compiled import kernel
from kde_tracker.geometry.camera import CENTRE, project_point

HIDING_DEPTH = 0.02  # metres by which another segment must be nearer to hide a vertex
CHORD_GAP = 0.03  # metres: a typical radius of curvature, by which a vertex beside the true outline falls short of it
FULL_CREASE = 50.0  # grey levels, summed over the channels


class Stage(NamedTuple):
    """One pass over the lines."""

    spacing: float  # metres between samples
    samples: int  # per line; an even number
    error: float  # metres by which even a clear edge may miss the mesh, as a standard deviation
    every: int  # only every so-manieth line is read
    pressure: float = 0.09  # the weight, against a clear edge's, of a line that lies all inside or all outside
    crease: float = 25.0  # how much likelier the edge is on a step of brightness, where the body is behind it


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
    """Pulls that take the `outline` to the edges in the image.

    Arrays here are (samples, lines), so that the loops over lines vectorise.
    """
    samples, count = stage.samples, (len(outline) + stage.every - 1) // stage.every
    pulls, regions, thickness = np.empty((count, PULL_COLUMNS)), np.empty(count, np.uint32), np.empty(count, np.int32)
    for line in range(count):
        for column in range(PULL_COLUMNS):
            pulls[line, column] = outline[line * stage.every, column]
        regions[line] = parts.regions[np.uint32(pulls[line, VERTEX])]
        thickness[line] = REGION_THICKNESS[regions[line]] / stage.spacing + 0.5
    places, covers, behind = _lay_lines(pulls, vertices, parts, evidence.camera, layers, slot, stage)
    pixels = read_pixels(evidence, places)
    judged = covering_ratios(evidence, pixels, covers, behind)
    weigh_by_depth(judged, evidence, places, covers, behind)
    ratios = judged.reshape(samples, count)
    creases = _find_creases(pixels.colours, behind, samples, stage.crease)
    means, variances, clarities = locate_edges(ratios, creases, thickness)

    reach, middle = samples / 4 * stage.spacing, samples // 2
    for line in range(count):
        distance = means[line] * stage.spacing - pulls[line, DISTANCE]
        weight = clarities[line] ** 2 / ((variances[line] * stage.spacing**2 + stage.error**2)
                                         * (1 + (distance / reach) ** 2))
        # With no edge in reach the region term still pushes: inward on the room, outward on the limb's colour.
        inner = ratios[middle - 2, line] * ratios[middle - 1, line]
        outer = ratios[middle, line] * ratios[middle + 1, line]
        odds = math.sqrt(max(min(inner, outer), 1.0) * min(max(inner, outer), 1.0))
        push = stage.pressure * abs(odds - 1) / (odds + 1) * (1 - clarities[line]) / stage.error**2 + 1e-9
        pulls[line, DISTANCE] = (weight * distance + push * math.copysign(reach, odds - 1)) / (weight + push)
        pulls[line, WEIGHT] = stage.every * REGION_FIDELITY[regions[line]] * (weight + push)
    return pulls


@kernel
def _lay_lines(lines: Array, vertices: Array, parts: Parts, camera: Array, layers: Layers, slot: int, stage: Stage
               ) -> tuple[Array, Array, Array]:
    """For every sample, from the inside out: its pixel, the entry that would cover it, and what is behind that."""
    count = len(lines)
    middles, strides, marks = np.empty((2, count), f32), np.empty((2, count), f32), np.empty((3, count), np.int32)
    for line in range(count):
        vertex = np.uint32(lines[line, VERTEX])
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        column, row, depth = project_point(camera, x, y, z)
        next_column, next_row, _ = project_point(
            camera, x + stage.spacing * lines[line, DIRECTION], y + stage.spacing * lines[line, DIRECTION + 1],
            z + stage.spacing * lines[line, DIRECTION + 2])
        middles[0, line], middles[1, line] = column, row
        strides[0, line], strides[1, line] = next_column - column, next_row - row
        marks[0, line], marks[1, line] = owner(slot, parts.segments[vertex]), entry_at(depth - HIDING_DEPTH)
        marks[2, line] = entry_at(depth) | entry_of(slot, parts.regions[vertex])
    places, cells = np.empty((2, stage.samples, count), f32), np.empty(count, np.uint32)
    covers, behind = np.empty((stage.samples, count), np.int32), np.empty((stage.samples, count), np.int32)
    entries = layers.cells.reshape(-1)
    for sample in range(stage.samples):
        offset = f32(sample - (stage.samples - 1) / 2)
        for axis in range(2):
            for line in range(count):
                places[axis, sample, line] = middles[axis, line] + offset * strides[axis, line]
        for line in range(count):
            cells[line] = cell_at(layers, places[0, sample, line], places[1, sample, line])
        for line in range(count):
            other = entries[np.uint32(cells[line] + (owner_of(entries[cells[line]]) == marks[0, line]))]
            covers[sample, line], behind[sample, line] = marks[2, line], other if other >= marks[1, line] else HIDDEN
    return places.reshape(2, stage.samples * count), covers.reshape(-1), behind.reshape(-1)


@kernel
def _find_creases(colours: Array, behind: Array, samples: int, gain: float) -> Array:
    """A factor for each shift of each line. Before a body of its own colour, only shading shows a limb's edge."""
    count = len(behind) // samples
    creases = np.ones((samples + 1, count), f32)
    for line in range(count if gain else 0):
        if behind[samples // 2 * count + line] == EMPTY or behind[samples // 2 * count + line] == HIDDEN:
            continue
        for shift in range(2, samples - 1):
            i, step = shift * count + line, 0.0
            for channel in range(3):
                step += (float(colours[channel, np.uint32(i)]) + float(colours[channel, np.uint32(i + count)])
                         - float(colours[channel, np.uint32(i - count)])
                         - float(colours[channel, np.uint32(i - 2 * count)])) / 2
            creases[shift, line] += gain * min((step / FULL_CREASE) ** 2, 1.0) ** 2
    return creases


@kernel
def locate_edges(ratios: Array, creases: Array, thickness: Array) -> tuple[Array, Array, Array]:
    """Per line: the edge's shift and its variance, in samples, and the share of the prior variance that is gone.

    A shift's likelihood is the product of the ratios of the `thickness` samples that the limb would then cover, times
    its crease. The prior over shifts is Gaussian, with two deviations at each end of the line.
    """
    samples, count = ratios.shape
    covered, likelihoods = np.ones((samples + 1, count), f32), np.ones((samples + 1, count), f32)
    for shift in range(1, samples + 1):
        for line in range(count):
            covered[shift, line] = covered[shift - 1, line] * ratios[shift - 1, line]
        for line in range(count):
            likelihoods[shift, line] = covered[np.uint32(max(shift - thickness[line], 0)), line]
        for line in range(count):
            likelihoods[shift, line] = covered[shift, line] / likelihoods[shift, line]
    mass, first, second = np.zeros(count, f32), np.zeros(count, f32), np.zeros(count, f32)
    prior_mass = prior_second = 0.0
    for shift in range(samples + 1):
        offset = f32(shift - samples / 2)
        prior = f32(math.exp(-8 * (offset / samples) ** 2))
        prior_mass, prior_second = prior_mass + float(prior), prior_second + float(prior * offset * offset)
        for line in range(count):  # a line may cross no edge at all: none of it is the limb, or all of it
            posterior = prior * (likelihoods[shift, line] * creases[shift, line] + f32(1) + likelihoods[samples, line])
            mass[line] += posterior
            first[line] += posterior * offset
            second[line] += posterior * offset * offset
    for line in range(count):
        mean = first[line] / mass[line]
        variance = max(second[line] / mass[line] - mean * mean, f32(0))
        clarity = max(f32(1) - variance * f32(prior_mass / prior_second), f32(0))
        first[line], second[line], mass[line] = mean / max(clarity, f32(0.5)), variance + f32(1 / 12), clarity
    return first, second, mass
