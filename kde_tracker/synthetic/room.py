"""A generated room: a floor, walls hung with clutter, and furniture."""

from dataclasses import dataclass

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skinning import vertex_normals
from kde_tracker.synthetic.costume import Colour, random_colour
from kde_tracker.synthetic.mesh import Lighting, Mesh, Subdivision, joined

TEXELS_PER_METRE = 90
DOOR_HALF_WIDTH, DOOR_HEIGHT = 0.65, 2.2  # metres
FURNITURE = ("crate", "table", "chair", "cabinet", "shelves", "stand", "plant")

_SIDE = np.array([(1, -1, -1), (1, 1, -1), (1, 1, 1), (1, -1, 1)])
_CUBE = np.concatenate([np.roll(side, axis, 1) for axis in range(3) for side in (_SIDE, -_SIDE[::-1])]) / 2
_CUBE_FACES = (np.arange(0, 24, 4)[:, None, None] + [(0, 1, 2), (0, 2, 3)]).reshape(-1, 3).astype(np.int32)
_CUBE_SUBDIVISION = Subdivision(_CUBE_FACES, 24, 2)  # so that a lens can bend the edges


def furniture(kind: str, at: tuple[float, float], yaw: float, colour: Colour, lighting: Lighting) -> Mesh:
    """One of `FURNITURE`, standing on the floor `at` (x, y) metres and turned by `yaw` radians."""
    rng = np.random.default_rng(int(sum(colour)))
    parts = []

    def block(centre: tuple[float, ...], size: tuple[float, ...], paint: Colour = colour,
              tilt: tuple[float, ...] = (0, 0, 0)) -> None:
        corners = (_CUBE * size) @ cv2.Rodrigues(np.array(tilt, float))[0].T + centre
        corners = corners @ cv2.Rodrigues(np.array([0, 0, yaw], float))[0].T + (*at, 0)
        light = lighting.on(vertex_normals(corners, _CUBE_FACES)) * np.minimum(0.75 + 0.4 * corners[:, 2], 1)
        parts.append(Mesh(_CUBE_SUBDIVISION(corners), _CUBE_SUBDIVISION.faces,
                          _CUBE_SUBDIVISION(np.outer(light, paint))))

    def on_legs(depth: float, width: float, height: float) -> None:
        block((0, 0, height), (depth, width, 0.045))
        for x, y in _SIDE[:, 1:]:
            block((x * (depth / 2 - 0.04), y * (width / 2 - 0.04), height / 2), (0.04, 0.04, height), (50, 50, 55))

    if kind == "crate":
        block((0, 0, 0.25), (0.5, 0.65, 0.5))
        block((0.02, 0.05, 0.64), (0.34, 0.4, 0.28), random_colour(rng), (0, 0, 0.4))
    elif kind == "table":
        on_legs(0.7, 1.3, 0.74)
        block((0, 0.3, 0.92), (0.04, 0.5, 0.32), (30, 28, 28))
        block((0.1, -0.35, 0.8), (0.22, 0.3, 0.08), random_colour(rng))
    elif kind == "chair":
        on_legs(0.46, 0.46, 0.45)
        block((-0.23, 0, 0.7), (0.04, 0.46, 0.5), tilt=(0, -0.12, 0))
    elif kind == "cabinet":
        block((0, 0, 0.45), (0.45, 1.1, 0.9))
        for y in (-0.06, 0.06):
            block((0.23, y, 0.6), (0.02, 0.02, 0.16), (190, 190, 190))
    elif kind == "shelves":
        block((-0.15, 0, 0.9), (0.03, 0.9, 1.8))
        for z in np.arange(0.05, 1.8, 0.42):
            block((0, 0, z), (0.32, 0.9, 0.03))
            for y in np.arange(-0.38, 0.4, 0.11)[rng.random(8) < 0.7]:
                block((0, y, z + 0.12), (0.2, 0.09, rng.uniform(0.15, 0.3)), random_colour(rng))
    elif kind == "stand":
        for turn in (0, 2.1, 4.2):
            x, y = np.cos(turn), np.sin(turn)
            block((0.17 * x, 0.17 * y, 0.5), (0.03, 0.03, 1.06), (40, 40, 40), (0.33 * y, -0.33 * x, 0))
        block((0, 0, 1.2), (0.03, 0.03, 0.5), (40, 40, 40))
        block((0, 0, 1.52), (0.22, 0.16, 0.16))
    else:
        block((0, 0, 0.18), (0.32, 0.32, 0.36))
        for leaf in rng.normal((0, 0, 0.85), (0.13, 0.13, 0.22), (36, 3)):
            block(tuple(leaf), (0.24, 0.1, 0.005), (45, rng.uniform(80, 150), 50), tuple(rng.normal(0, 1, 3)))
    return joined(parts)


class _Surface:
    """A texture that is painted in metres. On a wall, the second coordinate is the height."""

    def __init__(self, width: float, height: float, colour: Array) -> None:
        self.texels = np.empty((round(height * TEXELS_PER_METRE), round(width * TEXELS_PER_METRE), 3), np.float32)
        self.texels[:] = colour

    def fill(self, x: float, y: float, width: float, height: float, colour: Colour | Array) -> None:
        corners = np.rint(np.array([(x, y), (x + width, y + height)]) * TEXELS_PER_METRE).astype(int).tolist()
        cv2.rectangle(self.texels, corners[0], corners[1], [float(part) for part in colour], -1)

    def weathered(self, rng: np.random.Generator) -> Array:
        for cells in (5, 40, 300):
            stains = rng.normal(1, 0.02, (cells, cells)).astype(np.float32)
            self.texels *= cv2.resize(stains, self.texels.shape[1::-1])[..., None]
        return cv2.GaussianBlur(self.texels, (0, 0), 0.8)


def _floor(rng: np.random.Generator, width: float, length: float, colour: Array, planks: bool) -> Array:
    floor = _Surface(width, length, 0.7 * colour)
    long, wide = (rng.uniform(1, 2), rng.uniform(0.14, 0.22)) if planks else (rng.uniform(0.4, 1.2),) * 2
    for y in np.arange(0, length, wide):
        for x in np.arange(-long * rng.random() * planks, width, long):
            floor.fill(x, y, long - 0.022, wide - 0.022, colour * rng.normal(1, 0.05 if planks else 0.025))
    return floor.weathered(rng)


def _wall(rng: np.random.Generator, width: float, height: float, colour: Array, door: bool) -> Array:
    wall = _Surface(width, height, colour * rng.uniform(0.88, 1))
    wall.fill(0, 0, width, rng.choice([0.1, 0.9]), 0.6 * colour + 0.25 * np.array(random_colour(rng)))
    x = rng.uniform(0.1, 0.5)
    while x < width:
        wide, tall, low = rng.uniform(0.4, 1.3), rng.uniform(0.5, 1.2), rng.uniform(0.95, 1.4)
        if door and abs(x + wide / 2 - width / 2) < DOOR_HALF_WIDTH + wide / 2 + 0.15:
            x = width / 2 + DOOR_HALF_WIDTH + 0.3
        wall.fill(x - 0.04, low - 0.04, wide + 0.08, tall + 0.08, np.full(3, rng.choice([45, 225])))
        if rng.random() < 0.3:  # a window
            for left, bottom in np.ndindex(2, 2):
                wall.fill(x + left * (wide / 2 + 0.02), low + bottom * (tall / 2 + 0.02), wide / 2 - 0.03,
                          tall / 2 - 0.03, (250, 232, 205) if bottom else (205, 215, 185))
        else:  # a picture
            wall.fill(x, low, wide, tall, random_colour(rng))
            for left, bottom, across, up in rng.random((rng.integers(3, 14), 4)):
                wall.fill(x + left * wide, low + bottom * tall, across * (1 - left) * wide, up * (1 - bottom) * tall,
                          random_colour(rng))
        x += wide + rng.uniform(0.2, 0.9)
    if door:
        for margin, paint in ((0.08, (225, 228, 230)), (0, (70, 66, 64))):
            wall.fill(width / 2 - DOOR_HALF_WIDTH - margin, 0, 2 * (DOOR_HALF_WIDTH + margin), DOOR_HEIGHT + margin,
                      paint)
    return wall.weathered(rng)


@dataclass(frozen=True, eq=False)
class Room:
    """A box around the origin, with the floor at z = 0. The two walls that the x axis meets each have a doorway."""

    reach: tuple[float, float, float]  # metres from the origin to the walls along x and y, and to the ceiling
    textures: tuple[Array, ...]  # of the surfaces at -x, +x, -y, +y, the floor and the ceiling
    furniture: tuple[Mesh, ...] = ()
    lighting: Lighting = Lighting()  # noqa: RUF009 (it is frozen)

    @classmethod
    def random(cls, rng: np.random.Generator, reach: tuple[float, float, float] = (4.5, 4.5, 3.2), pieces: int = 12,
               floor: Colour | None = None, walls: Colour | None = None) -> "Room":
        """A room with `pieces` of furniture along its walls, in the given or in random colours."""
        x, y, height = reach
        lighting, planks = Lighting(), bool(rng.random() < 0.5)
        ground = np.array(floor or rng.uniform(0.8, 1.15) * np.array((105, 140, 175) if planks else (135, 135, 135))
                          + rng.normal(0, 7, 3))
        paint = np.array(walls or rng.uniform(175, 215) + rng.normal(0, 7, 3))
        ceiling = _Surface(2 * x, 2 * y, np.full(3, 185))
        for left, near in np.ndindex(round(x), round(y)):
            ceiling.fill(2 * left + 0.5, 2 * near + 0.9, 1.1, 0.2, (255, 255, 255))
        textures = [_wall(rng, 2 * width, height, paint, door) for width, door in ((y, True),) * 2 + ((x, False),) * 2]
        things = []
        for place in rng.permutation(16)[:pieces]:
            wall, slot = divmod(int(place), 4)
            inward = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)][wall])
            at = -inward * np.subtract((x, y), 0.45) + inward[::-1] * (x, y) * (-0.75, -0.4, 0.4, 0.75)[slot]
            things.append(furniture(str(rng.choice(FURNITURE)), tuple(at), wall * np.pi / 2 + rng.normal(0, 0.1),
                                    random_colour(rng), lighting))
        return cls(reach, (*textures, _floor(rng, 2 * x, 2 * y, ground, planks), ceiling.weathered(rng)),
                   tuple(things), lighting)

    def trace(self, origin: Array, rays: Array) -> tuple[Array, Array, Array]:
        """Follow (h, w, 3) rays from a point inside to the bare room: colours, ray lengths, and flags for the floor.

        The floor counts as infinitely far, so that it does not cut off a sole that dips into it.
        """
        low, high = np.array(self.reach) * (-1, -1, 0), np.array(self.reach)
        with np.errstate(divide="ignore"):
            lengths = np.abs((np.where(rays > 0, high, low) - origin) / rays)
        axis, length = lengths.argmin(2), lengths.min(2)
        hits = origin + rays * length[..., None] - low
        texels = (hits * TEXELS_PER_METRE).astype(np.float32)
        colours = np.empty(rays.shape, np.float32)
        for index, texture in enumerate(self.textures):
            where = (axis == index // 2) & ((rays[..., index // 2] > 0) == index % 2)
            if where.any():
                across, up = (texels[..., other] for other in range(3) if other != index // 2)
                colours[where] = cv2.remap(texture, across, up, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)[where]
        to_corner = np.sort(np.minimum(hits, high - low - hits), 2)[..., 1]
        colours *= 1 - 0.3 * np.exp(-to_corner / 0.35)[..., None]
        floor = (axis == 2) & (rays[..., 2] < 0)
        return colours, np.where(floor, np.inf, length).astype(np.float32), floor
