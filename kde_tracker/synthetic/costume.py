"""Skin, hair, a face and clothes for any human mesh, painted by where each vertex lies on the skeleton."""

from dataclasses import dataclass

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.body.skinning import vertex_normals
from kde_tracker.synthetic.mesh import Lighting, Mesh, Subdivision

Colour = tuple[float, float, float]  # BGR, 0 to 255
PATTERNS = ("plain", "stripes", "checks", "blotches", "print", "jacket")
SKIN_TONES = np.array([(185, 205, 238), (140, 170, 220), (105, 140, 195), (70, 100, 150), (38, 52, 80)])
HAIR_TONES = np.array([(18, 18, 22), (25, 35, 55), (40, 65, 100), (90, 150, 190), (40, 70, 150), (170, 170, 172)])


def random_colour(rng: np.random.Generator) -> Colour:
    """A colour of cloth or paint: as often black, grey or white as vivid."""
    saturation = rng.choice([rng.uniform(0, 0.15), rng.uniform(0.2, 0.9)])
    value = rng.choice([rng.uniform(15, 70), rng.uniform(60, 245)], p=(0.3, 0.7))
    hsv = np.array([[[rng.uniform(0, 360), saturation, value]]], np.float32)
    return tuple(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0].tolist())


@dataclass(frozen=True)
class Look:
    """One person's appearance. Lengths along a limb are 0 at its root, 1 at the elbow or knee and 2 at its end."""

    skin: Colour = (125, 155, 205)
    hair: Colour = (25, 35, 50)
    shirt: Colour | None = (50, 70, 200)  # None: a bare chest
    trousers: Colour = (105, 65, 40)
    shoes: Colour | None = (45, 45, 50)  # None: bare feet
    trim: Colour = (230, 230, 230)  # the pattern's second colour, and socks
    cap: Colour | None = None
    face_mask: Colour | None = None
    pattern: str = "plain"  # of the shirt: one of `PATTERNS`
    sleeves: float = 0.6  # below 0: a vest
    legs: float = 1.95
    hem: float = 0.06  # the shirt's lower edge, metres above the hips
    socks: float = 0.0  # metres above the ankle
    hair_length: float = 0.07  # metres below the eyes, at the back
    beard: bool = False
    loose: float = 0.0  # metres by which hems and cuffs stand off and flutter
    seed: int = 0  # of the folds and the pattern

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Look":
        def sometimes(chance: float) -> Colour | None:
            return random_colour(rng) if rng.random() < chance else None

        tone = (len(SKIN_TONES) - 1) * rng.random() ** 1.5
        skin = [np.interp(tone, range(len(SKIN_TONES)), part) + rng.normal(0, 4) for part in SKIN_TONES.T]
        return cls(
            skin=tuple(skin), hair=tuple(rng.choice(HAIR_TONES, p=(0.3, 0.3, 0.15, 0.1, 0.05, 0.1))),
            shirt=sometimes(0.88), trousers=random_colour(rng), shoes=sometimes(0.8), trim=random_colour(rng),
            cap=sometimes(0.15), face_mask=sometimes(0.1),
            pattern=str(rng.choice(PATTERNS, p=(0.4, 0.1, 0.08, 0.1, 0.17, 0.15))),
            sleeves=rng.choice([-0.1, rng.uniform(0.3, 0.8), rng.uniform(1.3, 2.0)]),
            legs=rng.choice([rng.uniform(0.3, 1.0), rng.uniform(1.1, 1.7), 1.97], p=(0.42, 0.08, 0.5)),
            hem=rng.choice([rng.uniform(-0.1, 0.12), 0.26], p=(0.9, 0.1)), socks=rng.choice([0, rng.uniform(0, 0.2)]),
            hair_length=rng.uniform(0.02, 0.14), beard=rng.random() < 0.15,
            loose=rng.choice([0, rng.uniform(0, 0.03)]), seed=int(rng.integers(1 << 30)))


def waves(points: Array, per_metre: Array | float, rng: np.random.Generator, count: int = 6) -> Array:
    """Smooth noise of about unit variance at (n, 3) points; `per_metre` is in radians, for all axes or for each."""
    phases = points @ (rng.normal(size=(count, 3)) * per_metre).T + rng.uniform(0, 7, count)
    return np.sin(phases.astype(np.float32)).sum(1) * (2 / count) ** 0.5


class Anatomy:
    """Where the vertices of an upright body lie on it. It faces along x, about y = 0, with arms hanging or spread."""

    def __init__(self, vertices: Array, on_arm: Array, joints: Array) -> None:
        """Take (V, 3) vertices, (V,) flags for those that move with an arm, and (N_JOINTS, 3) joints, in metres."""
        at = dict(zip(JOINT_NAMES, joints, strict=True))
        left = np.column_stack([vertices[:, 0], np.abs(vertices[:, 1]), vertices[:, 2]])

        def along(*names: str) -> Array:
            root, middle, end = (at["left_" + name] for name in names)
            upper, lower = ((left - a) @ (b - a) / np.sum((b - a) ** 2) for a, b in ((root, middle), (middle, end)))
            return np.where(lower > 0, 1 + lower, np.minimum(upper, 1))

        self.points, self.on_arm, self.joints = vertices, on_arm, joints
        self.arm, self.leg = along("shoulder", "elbow", "wrist"), along("hip", "knee", "ankle")
        self.from_hips, self.from_shoulder = left - at["pelvis"], left - at["left_shoulder"]
        self.above_ankle = vertices[:, 2] - at["left_ankle"][2]
        below_crown = vertices[:, 2].max() - vertices[:, 2]
        face = vertices[(below_crown > 0.1) & (below_crown < 0.17)]
        self.from_eyes = left - face[face[:, 0].argmax()] * (1, 0, 1) - (-0.03, 0, 0.038)  # found from the nose's tip

    def garments(self, look: Look) -> dict[str, Array]:
        """Flags, (V,), for the vertices under each thing worn. Later ones cover earlier ones."""
        ahead, aside, up = self.from_eyes.T
        above_shoulder = self.from_shoulder[:, 2]
        neck = above_shoulder > 0.045 - 0.35 * self.from_shoulder[:, 0] + 7 * aside**2
        head = (up > -0.14) & (above_shoulder > 0.08)
        trunk = ~self.on_arm & ~neck & ~head
        sleeve = self.on_arm & (self.arm < look.sleeves) & (look.sleeves > 0)
        if look.sleeves < 0:
            trunk &= (aside < 0.125) | (above_shoulder < -0.11)
        hairline = np.interp(ahead, (-0.12, -0.075, -0.03, 0), (-look.hair_length, 0.0, 0.04, 0.062))
        jaw = head & (ahead > -0.075)
        return {"trousers": ~self.on_arm & (self.from_hips[:, 2] < 0.09) & (self.leg < look.legs),
                "shirt": (trunk & (self.from_hips[:, 2] > look.hem) | sleeve) & (look.shirt is not None),
                "socks": (self.above_ankle < look.socks) & (self.leg > look.legs) & (look.shoes is not None),
                "shoes": (self.above_ankle < 0.005) & (look.shoes is not None),
                "hair": head & (up > hairline) | jaw & (up < -0.052) & look.beard,
                "cap": head & (up > 0.035 + 0.3 * ahead) & (look.cap is not None),
                "face_mask": jaw & (up < -0.02 + 0.4 * ahead.clip(None, 0)) & (look.face_mask is not None)}


def _pattern(body: Anatomy, name: str, rng: np.random.Generator) -> Array:
    """Flags, (V,), for where a shirt has its second colour."""
    ahead, aside, up = body.from_hips.T
    bands = np.sin(body.points * rng.uniform(45, 110)) > rng.uniform(-0.2, 0.6)
    blotches = waves(body.points, rng.uniform(20, 60), rng) > 0.3
    return {"plain": np.zeros(len(up), bool), "stripes": bands[:, 2], "checks": bands[:, 1] ^ bands[:, 2],
            "blotches": blotches, "print": blotches & (aside < 0.1) & (np.abs(up - 0.34) < rng.uniform(0.04, 0.11)),
            "jacket": (ahead > 0.02) & (aside < rng.uniform(0.01, 0.08))}[name]


def _paint(body: Anatomy, look: Look) -> Array:
    """Unlit colours, (V, 3)."""
    rng = np.random.default_rng(look.seed)
    ahead, aside, up = body.from_eyes.T
    colours = np.outer(1 + 0.025 * waves(body.points, 18, rng), look.skin)
    colours[:, 2] *= 1 + 0.02 * waves(body.points, 10, rng)

    def spot(centre: tuple[float, float], radii: tuple[float, float], colour: Colour | Array) -> None:
        near = np.flatnonzero((ahead > -0.035) & (np.abs(up - centre[1]) < 2 * radii[1]))
        distance = np.hypot((aside[near] - centre[0]) / radii[0], (up[near] - centre[1]) / radii[1])
        colours[near] += np.clip(2.5 - 2 * distance, 0, 1)[:, None] * (colour - colours[near])

    skin = np.array(look.skin)
    spot((0.032, 0.002), (0.024, 0.015), 0.78 * skin)
    spot((0.032, 0), (0.014, 0.005), (170, 170, 175))
    spot((0.031, 0), (0.007, 0.006), (30, 28, 30))
    spot((0.034, 0.02), (0.022, 0.004), 0.7 * np.array(look.hair))
    spot((0, -0.07), (0.024, 0.007), skin * (0.68, 0.6, 0.82))
    folds = 1 + 0.04 * waves(body.points, np.array([22, 22, 50]), rng, 10) + 0.02 * waves(body.points, 120, rng)
    strands = 1 + 0.16 * waves(body.points, np.array([120, 160, 25]), rng)
    for name, where in body.garments(look).items():
        if where.any():
            colours[where] = getattr(look, "trim" if name == "socks" else name)
            if name == "shirt":
                colours[where & _pattern(body, look.pattern, rng)] = look.trim
            elif name == "shoes":
                colours[body.points[:, 2] < body.points[:, 2].min() + 0.02] = look.trim
            colours[where] *= (strands if name == "hair" else folds)[where, None]
    return colours


class Costume:
    """A `Look` put on one mesh."""

    def __init__(self, look: Look, body: Anatomy, faces: Array, subdivision: Subdivision, cloth: float = 0.0) -> None:
        """Paint `body` on the finer mesh of `subdivision`. Cloth is `cloth` metres thick."""
        self._faces, self._subdivision = faces, subdivision
        self.anatomy = Anatomy(subdivision(body.points), subdivision(1.0 * body.on_arm) > 0.5, body.joints)
        self.colours = _paint(self.anatomy, look)
        worn = body.garments(look)
        self.thickness = cloth * np.any([worn[name] for name in worn if name != "socks"], 0)
        cuff = np.where(body.on_arm, body.arm / max(look.sleeves, 0.1), 1 - body.from_hips[:, 2] / 0.55)
        self._slack = look.loose * np.clip(np.where(worn["shirt"], cuff, worn["trousers"] * (
            0.3 + 0.7 * body.leg / look.legs)), 0, 1)
        self._flutter = 2 * waves(body.points, 9, np.random.default_rng(look.seed))

    def on(self, vertices: Array, lighting: Lighting, time: float = 0.0) -> Mesh:
        """The dressed and lit mesh for posed `vertices`, (V, 3)."""
        normals = vertex_normals(vertices, self._faces)
        stand_off = self.thickness + self._slack * (1 + 0.5 * np.sin(self._flutter + 9 * time))
        vertices = vertices + normals * stand_off[:, None]
        light = lighting.on(vertex_normals(vertices, self._faces), lighting.unshaded(vertices, self._faces))
        return Mesh(self._subdivision(vertices), self._subdivision.faces,
                    self.colours * self._subdivision(light)[:, None])
