"""Dressed people: loose clothes, coats, skirts, printed cloth, hair and glasses on the detailed body."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.synthetic.costume import Costume, Look, random_colour, waves
from training.body_model import random_morphs
from training.detailed_body import DetailedBody
from training.makehuman import MakeHuman

BODIES = 160


class Model(NamedTuple):
    body: DetailedBody
    costume: Costume
    height: float  # metres


class Wardrobe:
    """`assets` is MakeHuman's folder. Cloth is printed with `pictures`. A number fixes a model."""

    def __init__(self, assets: Path, pictures: Sequence[Image]) -> None:
        self._human, self._pictures = MakeHuman(assets), pictures
        self._body, self.model = cache(self._make_body), lru_cache(8)(self._make_model)

    def _make_body(self, number: int) -> tuple[DetailedBody, float]:
        rng = np.random.default_rng([1, number])
        height, skirt = rng.uniform(1.55, 1.88), rng.uniform(0.35, 1.5) * (rng.random() < 0.13)
        return DetailedBody(self._human, random_morphs(rng), height, rng.random() < 0.3, skirt), height

    def _make_model(self, number: int) -> Model:
        rng = np.random.default_rng([5, number])
        body, height = self._body(number % BODIES)
        body, look = copy(body), Look.random(rng)
        look = replace(look, shirt=look.shirt or (random_colour(rng) if rng.random() < 0.5 else None),
                       loose=rng.choice([0, rng.uniform(0, 0.045)], p=(0.4, 0.6)))
        if look.shirt and rng.random() < 0.2:  # a suit, a dress or a coat
            look = replace(look, trousers=look.shirt)
        costume = body.dress(look)
        coarse, worn = body.anatomy.garments(look), costume.anatomy.garments(look)
        for name, most in (("shirt", 0.03), ("trousers", 0.02), ("hair", 0.04), ("shoes", 0.012)):
            lumps = 1 + 0.3 * waves(body.anatomy.points, 30, rng)
            costume.thickness += coarse[name] * most * rng.random() ** 2 * lumps
        worn["trousers"] &= ~worn["shirt"] & ~worn["shoes"]
        for name, printed in (("shirt", 0.22), ("trousers", 0.1)):
            points = costume.anatomy.points[worn[name]]
            if rng.random() < printed:
                costume.colours[worn[name]] = self._print(rng, points)
            creases = np.abs(waves(points, np.array([18, 18, 45]) * rng.uniform(0.6, 1.6), rng))
            costume.colours[worn[name]] *= 1 - rng.uniform(0, 0.4) * np.exp(-5 * creases)[:, None]
            costume.colours[worn[name]] += rng.uniform(0, 5) * waves(points, 35, rng)[:, None]
        if rng.random() < 0.2:
            _paint_glasses(rng, costume)
        return Model(body, costume, height)

    def _print(self, rng: np.random.Generator, points: Array) -> Array:
        """Colours at `points` of a cloth with a tartan or a picture on it."""
        flat = np.column_stack([points[:, 1] + 0.6 * points[:, 0], points[:, 2]])
        if rng.random() < 0.35:
            threads = np.array([random_colour(rng) for _ in range(3)])[rng.integers(3, size=6)]
            return threads[(flat * rng.uniform(35, 70)).astype(int) % len(threads)].mean(1)
        picture = self._pictures[rng.integers(len(self._pictures))]
        columns, rows = ((flat * rng.uniform(100, 700) + rng.uniform(0, 1000, 2)).astype(int) % picture.shape[1::-1]).T
        return picture[rows, columns] * rng.uniform(0.4, 1.3, 3)


def _paint_glasses(rng: np.random.Generator, costume: Costume) -> None:
    ahead, aside, up = costume.anatomy.from_eyes.T
    radius = np.hypot((aside - 0.033) / 0.028, up / 0.02)
    lenses = (ahead > -0.035) & (radius < 1.1) & (radius > 0.85 * (rng.random() < 0.7))
    costume.colours[lenses | (np.abs(up - 0.008) < 0.003) & (radius > 1) & (ahead > -0.11) & (aside < 0.1)] = 30
