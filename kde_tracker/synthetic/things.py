"""Things that are no person, though some look like one: robot arms, wheeled humanoids, animals, and what people hold.

Each is a list of `Capsule`s, standing on the floor at the origin and facing along x.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from kde_tracker.arrays import Array
from kde_tracker.body.skinning import vertex_normals
from kde_tracker.synthetic.costume import HAIR_TONES, SKIN_TONES, Colour, random_colour, waves
from kde_tracker.synthetic.mesh import Lighting, Mesh, joined

BALL_POINTS = 320
FUR_TONES = np.vstack([HAIR_TONES, SKIN_TONES, (235, 238, 240), (120, 175, 225)])


class Capsule(NamedTuple):
    start: Array  # (3,), metres
    end: Array
    radius: float
    colour: Colour
    roundness: float = 1.0  # of its ends: 0 gives a cylinder
    fur: float = 0.0  # how rough and mottled it is, from 0 to 1


@cache
def _ball() -> tuple[Array, Array]:
    """Evenly spread points on the unit sphere, and their faces."""
    heights, turns = np.linspace(-1, 1, BALL_POINTS + 2)[1:-1], np.arange(BALL_POINTS) * np.pi * (3 - 5**0.5)
    points = np.column_stack([np.sqrt(1 - heights**2) * np.cos(turns), np.sqrt(1 - heights**2) * np.sin(turns),
                              heights])
    faces = ConvexHull(points).simplices
    return points, np.where(np.linalg.det(points[faces])[:, None] > 0, faces, faces[:, ::-1]).astype(np.int32)


def mesh_of(capsules: Sequence[Capsule], lighting: Lighting, at: Array | tuple[float, ...] = (0, 0, 0),
            yaw: float = 0.0) -> Mesh:
    """The lit mesh, turned by `yaw` radians and moved to `at`."""
    (ball, faces), rng, parts = _ball(), np.random.default_rng(0), []
    turn = Rotation.from_euler("z", yaw).as_matrix()
    for start, end, radius, colour, roundness, fur in capsules:
        axis = np.subtract(end, start) + np.array([1e-4, 0, 0])
        frame = np.linalg.svd(axis[None])[2][::-1]
        frame *= np.sign(frame[2] @ axis)
        frame[0] *= np.linalg.det(frame)
        points = ball * radius * (1, 1, max(roundness, 0.05)) @ frame + start
        points += np.outer((0.5 + 2 * ball[:, 2]).clip(0, 1), axis)
        tufts = rng.normal(size=(len(points), 4))
        points = (points + 0.07 * fur * radius * tufts[:, :3]) @ turn.T + at
        mottle = 1 + fur * (0.08 * tufts[:, 3] + 0.15 * waves(points, 14, rng))
        parts.append(Mesh(points, faces, np.outer(lighting.on(vertex_normals(points, faces)) * mottle, colour)))
    return joined(parts)


def _machine_colours(rng: np.random.Generator) -> tuple[Colour, Colour]:
    shell = random_colour(rng) if rng.random() < 0.45 else (rng.uniform(150, 240),) * 3
    return shell, random_colour(rng) if rng.random() < 0.6 else (45, 45, 48)


def _linkage(rng: np.random.Generator, start: Array, heading: Array, reach: float, colours: tuple[Colour, Colour]
             ) -> list[Capsule]:
    """Links joined by drums, ending in a gripper."""
    parts, radius = [], reach * rng.uniform(0.04, 0.08)
    for share in (0.4, 0.36, 0.14, 0.1):
        heading = heading / np.linalg.norm(heading)
        end, pivot = start + share * reach * heading, np.cross(heading, rng.normal(size=3))
        pivot *= 1.2 * radius / np.linalg.norm(pivot)
        parts += [Capsule(start - pivot, start + pivot, 1.25 * radius, colours[1], rng.uniform(0, 0.6)),
                  Capsule(start, end, radius, colours[0], 0.3)]
        start, heading, radius = end, heading + rng.normal((0.2, 0, -0.3), 0.7), 0.82 * radius
    return parts + [Capsule(start + side, start + side + 0.09 * reach * heading / np.linalg.norm(heading),
                            0.35 * radius, (40, 40, 42), 0) for side in (0.6 * pivot, -0.6 * pivot)]


def robot_arm(rng: np.random.Generator) -> list[Capsule]:
    colours, top = _machine_colours(rng), np.array([0, 0, rng.uniform(0.2, 1.0)])
    return [Capsule(np.zeros(3), top, rng.uniform(0.07, 0.16), colours[rng.integers(2)], 0),
            *_linkage(rng, top, rng.normal((0, 0, 1), 0.4), rng.uniform(0.8, 1.6), colours)]


def wheeled_humanoid(rng: np.random.Generator) -> list[Capsule]:
    colours, up = _machine_colours(rng), np.array([0, 0, rng.uniform(1.0, 1.45)])
    width, roundness = rng.uniform(0.13, 0.22), rng.random()
    parts = [Capsule(0.06 * up, 0.22 * up, rng.uniform(0.22, 0.36), colours[0], 0.2),
             Capsule(0.2 * up, 1.1 * up, rng.uniform(0.04, 0.1), colours[1], 0),
             Capsule(0.7 * up, 0.93 * up, width, colours[0], roundness),
             Capsule(1.16 * up - (0, 0.04, 0), 1.16 * up + (0, 0.04, 0), rng.uniform(0.08, 0.14), colours[0],
                     roundness),
             Capsule(1.17 * up + (0.08, -0.04, 0), 1.17 * up + (0.08, 0.04, 0), 0.05, (25, 25, 28))]
    for side in (-1, 1):
        parts += [Capsule(np.array([0, 0.26 * side, 0.1]), np.array([0, 0.33 * side, 0.1]), 0.1, (30, 30, 30), 0.1),
                  *_linkage(rng, 0.95 * up + (0, side * (width + 0.05), 0), rng.normal((0.2, 0.3 * side, -1), 0.3),
                            rng.uniform(0.6, 0.9), colours)]
    return parts


def animal(rng: np.random.Generator) -> list[Capsule]:
    """Something like a dog or a cat, standing or sitting."""
    size, coat, girth = rng.uniform(0.35, 0.9), rng.choice(FUR_TONES), rng.uniform(0.17, 0.32)
    sitting, tall = rng.random() < 0.5, rng.uniform(0.45, 0.85)
    snout, ear = rng.uniform(0.14, 0.34), rng.normal(0.1, 0.2)
    chest, rump = np.array([0.3, 0, tall]), np.array([0, 0, girth] if sitting else [-0.45, 0, tall])
    head, look = chest + rng.normal((0.16, 0, 0.36), 0.05), Rotation.from_euler("z", rng.normal(0, 0.6)).as_matrix()
    dark, pale = np.full(3, 20), np.minimum(coat + rng.uniform(0, 70), 245)

    def on_head(*offset: float) -> Array:
        return head + look @ offset

    parts: list[tuple] = [
        (rump, chest, girth, coat), (chest, head, 0.75 * girth, pale), (head, head, 0.19, coat),
        (on_head(0.1, 0, -0.04), on_head(snout, 0, -0.06), 0.08, pale),
        (*[on_head(snout + 0.07, 0, -0.03)] * 2, 0.033, dark),
        (rump, rump + rng.normal((-0.4, 0, 0.15), 0.12), rng.uniform(0.04, 0.12), coat)]
    for side in (-1, 1):
        parts += [(*[on_head(0.16, 0.075 * side, 0.05)] * 2, 0.028, dark),
                  (on_head(-0.03, 0.12 * side, 0.12), on_head(-0.03, 0.18 * side, 0.1 + ear), 0.05, 0.8 * coat)]
        for top in (chest, rump):
            hip = top + np.array([0, 0.6 * girth * side, 0])
            parts.append((hip, hip * (1, 1, 0) + (rng.normal(0.08, 0.1), 0, 0.06), 0.07, coat))
    return [Capsule(size * start, size * end, size * radius, tuple(colour), 1.0, float(colour is not dark))
            for start, end, radius, colour in parts]


def heap(rng: np.random.Generator) -> list[Capsule]:
    """Cushions, bags and draped cloth, mostly dark."""
    colours = [tuple(rng.choice([1, rng.uniform(0.05, 0.4)]) * np.array(random_colour(rng))) for _ in range(2)]
    starts = rng.normal((0, 0, 0.8), (0.15, 0.25, 0.3), (rng.integers(2, 7), 3))
    return [Capsule(start, start + rng.normal((0, 0, -0.2), 0.25), rng.uniform(0.06, 0.28), colours[rng.integers(2)],
                    rng.uniform(0.3, 1), rng.uniform(0, 0.5)) for start in starts]


def held_thing(rng: np.random.Generator, hand: Array) -> list[Capsule]:
    """A ball, a stick, a dumbbell, a bag or a cup at the point `hand`."""
    way, colour = Rotation.from_rotvec(rng.normal(0, 2, 3)).apply((1, 0, 0)), random_colour(rng)
    down = np.array([0, 0, -1.0])
    return [[Capsule(hand + 0.1 * way, hand + 0.1 * way, rng.uniform(0.05, 0.14), colour)],
            [Capsule(hand - 0.1 * way, hand + rng.uniform(0.4, 1.1) * way, rng.uniform(0.008, 0.03), colour)],
            [Capsule(hand + 0.07 * side * way, hand + 0.15 * side * way, 0.07, colour, 0.2) for side in (-1, 1)],
            [Capsule(hand + 0.15 * down, hand + 0.35 * down, rng.uniform(0.1, 0.18), colour, 0.3, 0.4)],
            [Capsule(hand + 0.04 * way, hand + 0.04 * way - 0.1 * down, 0.04, colour, 0)]][rng.integers(5)]


LOOK_ALIKES = (robot_arm, wheeled_humanoid, animal)
