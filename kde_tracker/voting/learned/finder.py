"""Find people in one image, with no background: rival poses for each, and an outline.

A look describes one window's patches, lets each vote for the joints of the person on it, and takes the modes of those
votes. A look at the whole image gives rough figures, and each of them the window for a closer look.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.learned.descriptor import PatchFeatures
from kde_tracker.voting.learned.head import Head, Votes
from kde_tracker.voting.learned.outline import outline_of
from kde_tracker.voting.learned.rivals import Figure, figures_in
from kde_tracker.voting.learned.weights import DEFAULT_WEIGHTS
from kde_tracker.voting.learned.window import Window

MOST_MISSES = 2  # rough figures that turn out to be nobody new, before the rest are given up
MOST_LOOKS = 3  # at one person, while the window settles
HURRIED_FIGURES = 2
SETTLED = 2.0  # patches by which a window's corners may be off and need no further look
LEAST_PRESENCE = 1.0  # of somebody who is reported
SAME_PERSON = 0.25  # metres between the joints of two figures
SMALLEST_PERSON = 0.15  # their height, in lengths of the image's shorter side


@dataclass(frozen=True, eq=False)
class Sighting:
    """One person in one image."""

    outline: Array  # (height, width), float32: the probability that a pixel shows this person
    hypotheses: list[Hypothesis]  # strongest first; the weights add up to 1


class PersonFinder:
    """`weights` is the pretrained patch descriptor: a model's name on the Hugging Face hub, or its folder.

    `exact` runs it in float32, not int8. Raises `ModelUnavailableError` if the weights cannot be had.
    """

    def __init__(self, weights: str | Path = DEFAULT_WEIGHTS, exact: bool = False) -> None:
        self._describe, self._head = PatchFeatures(weights or DEFAULT_WEIGHTS, exact), Head()

    def find(self, image: Image, camera: Camera, most: int = 4) -> list[Sighting]:
        """Up to `most` people in a BGR or grey image, the largest first. An empty room costs one look."""
        if image.dtype != np.uint8 or image.shape[2:] not in ((), (3,)) or image.ndim < 2 or not image.size:
            raise InputError(f"the image is {image.dtype} {image.shape}; give uint8 (height, width) or BGR")
        camera = camera.resized((image.shape[1], image.shape[0]))
        image = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        figures = [_nearest(self.look(image, Window.around(figure.pixels, figure.scale, camera.size), (False, True))
                            or [figure], figure.pixels) for figure in self.search(image, most)]
        return [Sighting(outline_of(figure, image), figure.hypotheses(camera, person))
                for person, figure in enumerate(figures)]

    def look(self, image: Image, window: Window, mirrors: Sequence[bool] = (False,)) -> list[Figure]:
        """The network errs otherwise on a mirror image. `mirrors` says on which of the two the patches vote."""
        grids = [self._votes(image, window, mirror) for mirror in mirrors]
        return figures_in(Votes(*map(np.concatenate, zip(*grids, strict=True))), window)

    def _votes(self, image: Image, window: Window, mirror: bool) -> Votes:
        picture = window.cut(image)
        votes = self._head(self._describe(picture[:, ::-1] if mirror else picture), window)
        return votes.mirrored(window) if mirror else votes

    def search(self, image: Image, most: int, known: Sequence[Array] = (), hurried: bool = False) -> list[Figure]:
        """Up to `most` people, other than those whose joints are at the `known` pixels.

        A `hurried` search looks closely only at the likeliest few, and once at each.
        """
        size = (image.shape[1], image.shape[0])
        found: list[Figure] = []
        misses = 0

        def is_new(figure: Figure) -> bool:
            return 1.7 * figure.scale > SMALLEST_PERSON * min(size) and all(
                figure.distance(pixels) > SAME_PERSON for pixels in (*known, *(other.pixels for other in found)))

        roughs = sorted(filter(is_new, self.look(image, Window.overview(size))),
                        key=lambda figure: -figure.area * expit(figure.presence))
        for rough in roughs[:HURRIED_FIGURES if hurried else None]:
            if len(found) < most and misses < MOST_MISSES and is_new(rough):
                figure = self._settle(image, rough, 1 if hurried else MOST_LOOKS)
                if figure and figure.presence > LEAST_PRESENCE and is_new(figure):
                    found.append(figure)
                else:
                    misses += 1
        return sorted(found, key=lambda figure: -figure.area * figure.window.step**2)

    def _settle(self, image: Image, figure: Figure, looks: int) -> Figure | None:
        """Look closely at a figure, and again until the window fits it."""
        for _ in range(looks):
            window = Window.around(figure.pixels, figure.scale, (image.shape[1], image.shape[0]))
            if window.distance(figure.window) < SETTLED:
                break
            before, figures = figure.pixels, self.look(image, window)
            if not figures:
                return None
            figure = _nearest(figures, before)
            if figure.presence < 0:
                break
        return figure


def _nearest(figures: Sequence[Figure], pixels: Array) -> Figure:
    return max(figures, key=lambda figure: figure.area / (SAME_PERSON + figure.distance(pixels)) ** 2)
