"""The flow term: small patches of the body's surface are matched from the last image to this one.

It needs neither a background nor colours, and sees limbs in front of the trunk. It measures how the pose has changed
and not where it is, so the filter takes it as a measurement of velocity.
"""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.layers import CELL, Layers, entries_at, owner, owner_of
from kde_tracker.appearance.parts import N_SEGMENTS, Parts, body_parts
from kde_tracker.arrays import Array, Image
from kde_tracker.body.pulls import PULL_COLUMNS, add_pulls, set_pull
from kde_tracker.body.surface import surface_model
from kde_tracker.compiled import inlined, kernel
from kde_tracker.fitting.optimiser import Posed, System
from kde_tracker.geometry.camera import FOCAL, project_point

f32 = np.float32

PITCH = 0.013  # metres between a patch's samples, and between the shifts that are tried
RADIUS, REACH = 3, 7  # samples from a patch's middle to its edge; shifts to each side of the prediction
SPACING = 0.06  # metres between patches on a limb; twice that on the trunk
FACING = 0.7  # the least cosine between a patch's normal and the line of sight
NOISE, MOST_MISMATCH = 6.0, 90.0  # grey levels, summed over the channels: of a sample that matches, and of any
INDEPENDENT = 5.0  # samples' worth of evidence in a patch
ERROR, SLIP = 0.003, 0.05  # a clear patch's error: metres, and a share of the way that it went
TAILS = 3.0
# The columns of a match: a direction in the image, the vertex's new pixel along it, and a variance in square metres.
ACROSS, DOWN, PLACE, VARIANCE, MATCH_COLUMNS = range(5)


class FlowTerm(NamedTuple):
    camera: Array  # `Camera.packed`
    vertices: Array  # (n,), indices
    matches: Array  # (n, 2, MATCH_COLUMNS): along the two axes of each patch's uncertainty

    def add(self, system: System, posed: Posed) -> None:
        pulls = _flow_pulls(self.camera, posed.vertices, self.vertices, self.matches)
        add_pulls(system.hessian, system.gradient, pulls, posed.frames, posed.body.skin, surface_model().basis)


def follow_patches(cameras: tuple[Array, Array], images: tuple[Image, Image], vertices: tuple[Array, Array],
                   normals: Array, layers: Layers, slot: int, shown: Array) -> FlowTerm:
    """From the first of two `images` to the second. `vertices` are the body's in the first, and as predicted.

    `normals` and `layers` belong to the first image. `shown` says how far each joint is in view, (N_JOINTS,).
    """
    chosen = _choose_patches(cameras[0], vertices[0], normals, body_parts(), layers, slot, shown)
    return FlowTerm(cameras[1], chosen, _match(cameras, *images, vertices[0][chosen], vertices[1][chosen], layers))


@kernel
def _choose_patches(camera: Array, vertices: Array, normals: Array, parts: Parts, layers: Layers, slot: int,
                    shown: Array) -> Array:
    """Vertices that face the camera, with nothing before them, spread out over each segment."""
    chosen, counts = np.empty((N_SEGMENTS, len(vertices)), np.int64), np.zeros(N_SEGMENTS, np.int64)
    flags = np.zeros(len(vertices), np.bool_)
    for vertex in range(len(vertices) if len(layers.cells) > 1 else 0):
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        toward = -(camera[6] * normals[vertex, 0] + camera[7] * normals[vertex, 1] + camera[8] * normals[vertex, 2])
        if toward < FACING or shown[parts.joints[vertex]] < 0.5:
            continue
        column, row, _ = project_point(camera, x, y, z)
        segment, reach = parts.segments[vertex], 2 * layers.pitch * (parts.segments[vertex] == 0)
        free = (0 <= (row - layers.top) / layers.pitch < layers.cells.shape[0]
                and 0 <= (column - layers.left) / layers.pitch < layers.cells.shape[1])
        for across, down in ((-1, 0), (1, 0), (0, -1), (0, 1)):  # a patch on the trunk must be clear of the arms too
            free &= owner_of(entries_at(layers, column + across * reach, row + down * reach)[0]) == owner(slot, segment)
        for other in chosen[segment, :counts[segment]]:
            gap2 = (vertices[other, 0] - x) ** 2 + (vertices[other, 1] - y) ** 2 + (vertices[other, 2] - z) ** 2
            free &= gap2 > (SPACING * (1 + (segment == 0))) ** 2
        if free:
            chosen[segment, counts[segment]], flags[vertex] = vertex, True
            counts[segment] += 1
    return np.flatnonzero(flags)


@inlined
def _sample(image: Image, x: float, y: float, spread: float, channel: int) -> f32:
    """The mean of two pixels, `spread` to either side of a point."""
    total = f32(0)
    for side in (-spread, spread):
        total += image[np.uint32(min(max(y + side + 0.5, 0.0), image.shape[0] - 1.0)),
                       np.uint32(min(max(x + side + 0.5, 0.0), image.shape[1] - 1.0)), channel]
    return total / f32(2)


@kernel
def _match(cameras: tuple[Array, Array], before: Image, after: Image, starts: Array, guesses: Array, layers: Layers
           ) -> Array:
    """Try each patch at every shift from its predicted place. Only samples on the patch's own segment count."""
    side, pitch = 2 * REACH + 1, layers.pitch * PITCH / CELL
    matches, costs = np.empty((len(starts), 2, MATCH_COLUMNS)), np.empty((side, side + 1), f32)
    area = np.zeros((3, side + 2 * RADIUS, side + 1 + 2 * RADIUS), f32)
    for patch in range(len(starts)):
        x0, y0, _ = project_point(cameras[0], starts[patch, 0], starts[patch, 1], starts[patch, 2])
        x1, y1, _ = project_point(cameras[1], guesses[patch, 0], guesses[patch, 1], guesses[patch, 2])
        for row in range(area.shape[1]):
            for column in range(area.shape[1]):
                for channel in range(3):
                    area[channel, row, column] = _sample(after, x1 + (column - REACH - RADIUS) * pitch,
                                                         y1 + (row - REACH - RADIUS) * pitch, pitch / 4, channel)
        costs[:], samples, mine = 0, 0, owner_of(entries_at(layers, x0, y0)[0])
        for row in range(2 * RADIUS + 1):
            for column in range(2 * RADIUS + 1):
                x, y = x0 + (column - RADIUS) * pitch, y0 + (row - RADIUS) * pitch
                if owner_of(entries_at(layers, x, y)[0]) == mine:
                    samples += 1
                    blue, green = _sample(before, x, y, pitch / 4, 0), _sample(before, x, y, pitch / 4, 1)
                    red = _sample(before, x, y, pitch / 4, 2)
                    for i in range(side):
                        for j in range(side + 1):
                            down, across = np.uint32(row + i), np.uint32(column + j)
                            costs[i, j] += min(abs(area[0, down, across] - blue) + abs(area[1, down, across] - green)
                                               + abs(area[2, down, across] - red), f32(MOST_MISMATCH))
        _summarise(costs[:, :side] / f32(samples), matches[patch])
        for axis in range(2):
            match = matches[patch, axis]
            match[PLACE] = match[ACROSS] * x1 + match[DOWN] * y1 + match[PLACE] * pitch
            way = abs(match[PLACE] - match[ACROSS] * x0 - match[DOWN] * y0) * PITCH / pitch
            match[VARIANCE] = match[VARIANCE] * PITCH**2 + (ERROR + SLIP * way) ** 2
    return matches


@kernel
def _summarise(costs: Array, match: Array) -> None:
    """Write the Gaussian likelihood of the shift, in samples, that the mean mismatches `costs` at all shifts amount to.

    It is the posterior under a Gaussian prior, with that prior divided out again; so a plain patch says nothing.
    """
    least, prior = costs.min(), (REACH / 2.2) ** 2
    mass = x = y = xx = xy = yy = flat = flat2 = 0.0
    for i in range(len(costs)):
        down = i - REACH
        flat, flat2 = flat + math.exp(-down**2 / (2 * prior)), flat2 + down**2 * math.exp(-down**2 / (2 * prior))
        for j in range(len(costs)):
            across = j - REACH
            misfit = INDEPENDENT * (costs[i, j] - least) / (least + NOISE)
            weight = math.exp(-misfit - (across**2 + down**2) / (2 * prior))
            mass, x, y = mass + weight, x + weight * across, y + weight * down
            xx, xy, yy = xx + weight * across * across, xy + weight * across * down, yy + weight * down * down
    x, y = x / mass, y / mass
    xx, xy, yy = xx / mass - x * x, xy / mass - x * y, yy / mass - y * y
    angle = math.atan2(2 * xy, xx - yy) / 2
    for axis in range(2):
        cosine, sine = math.cos(angle + axis * math.pi / 2), math.sin(angle + axis * math.pi / 2)
        variance = max(cosine * cosine * xx + 2 * cosine * sine * xy + sine * sine * yy, 0.0)
        clarity = max(1 - variance * flat / flat2, 1e-3)
        match[axis, ACROSS], match[axis, DOWN] = cosine, sine
        match[axis, PLACE], match[axis, VARIANCE] = (cosine * x + sine * y) / max(clarity, 0.5), variance / clarity**2


@kernel
def _flow_pulls(camera: Array, vertices: Array, chosen: Array, matches: Array) -> Array:
    """Two pulls for each patch, across the line of sight."""
    pulls = np.empty((2 * len(chosen), PULL_COLUMNS))
    for i, vertex in enumerate(chosen):
        column, row, depth = project_point(camera, vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2])
        for axis in range(2):
            across, down, place, variance = matches[i, axis]
            gap = (place - across * column - down * row) * depth / camera[FOCAL]
            x, y = across * camera[0] + down * camera[3], across * camera[1] + down * camera[4]
            z = across * camera[2] + down * camera[5]
            # A point that only comes nearer also moves in the image, the more so the farther it is off the axis.
            off = (x * vertices[vertex, 0] + y * vertices[vertex, 1] + z * vertices[vertex, 2] + across * camera[9]
                   + down * camera[10]) / max(depth, 0.1)
            set_pull(pulls, 2 * i + axis, vertex, (x - off * camera[6], y - off * camera[7], z - off * camera[8]), gap,
                     TAILS / (TAILS * variance + gap * gap))
    return pulls
