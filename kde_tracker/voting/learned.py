"""Find people in one image, with no background: an outline and rival poses for each.

Patches of the whole image vote for where people are. Each such place is then looked at closely, and its patches
vote for the joints. training/learned_voter.py makes the model.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.archive import MODELS, load_archive
from kde_tracker.arrays import Array, Image
from kde_tracker.body.skeleton import STICKS
from kde_tracker.density.modes import Kernels, find_modes
from kde_tracker.errors import InputError, ModelUnavailableError
from kde_tracker.geometry.camera import Camera
from kde_tracker.voting.figures import hypothesis_of
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.learned_features import DEFAULT_WEIGHTS, PatchFeatures
from kde_tracker.voting.learned_outline import sharpen
from kde_tracker.voting.learned_poses import Ballots, rival_figures
from kde_tracker.voting.learned_readout import CELLS, LOG_SIZE, SIZE_UNIT, TO_CENTRE, Reading, Readout
from kde_tracker.voting.learned_window import Window
from kde_tracker.voting.patches import Patches

KIND, FORMAT_VERSION = "learned voter", 1
MOST_MISSES = 3  # places that turn out to hold nobody new, before the rest are given up
MOST_LOOKS = 3  # at one place, while its window settles
SETTLED = 0.09  # a change of the box, in person sizes, that needs no further look
PLACE_SPREAD = 0.09  # deviation of a vote for a place, in person sizes
LEAST_COVER = 0.25  # of a patch that votes
LEAST_PLACE = 0.6  # patches' worth of cover that earn a close look
LEAST_PERSON = 15.0  # patches' worth of cover in a close look
LEAST_AGREEMENT = 0.05  # among a person's votes for the pose
LEAST_LOGIT = 2.3  # typical of the outline's inside: people reach 4 to 7, and things that resemble them 1
SMALLEST_PERSON = 0.11  # in lengths of the image's shorter side


@dataclass(frozen=True, eq=False)
class Sighting:
    """One person in one image."""

    outline: Array  # (height, width), float32: the probability that a pixel shows this person
    hypotheses: list[Hypothesis]  # strongest first; the weights add up to 1


class CloseLook(NamedTuple):
    window: Window
    logits: Array  # of this person, over the window
    figures: list[tuple[Array, float]]  # with their weights, the best first
    agreement: float  # of the votes, from 0 to 1

    @property
    def typical_logit(self) -> float:
        return float(np.median(self.logits[self.logits > 0]))

    @property
    def is_sure(self) -> bool:
        return self.agreement > LEAST_AGREEMENT and self.typical_logit > LEAST_LOGIT

    def box(self, size: tuple[int, int]) -> Array:
        """Around the outline and the joints, so that it takes in hidden limbs, but within an image of `size`."""
        cells = np.argwhere(self.logits > 0)[:, ::-1] + 0.5
        pixels = cells * self.window.size / self.logits.shape[::-1] + self.window[:2] - 0.5
        return _box_of(np.vstack([pixels, self.figures[0][0][:, :2].clip(0, size)]))


def _box_of(pixels: Array, margin: float = 0.0) -> Array:
    return np.concatenate([pixels.min(0) - margin, pixels.max(0) + margin]) + 0.5


def _crowd(outputs: Array, patches: Patches, cover: Array) -> list[Array]:
    """Split the patches of one island into people, by the modes of their votes for a person's centre."""
    sizes = (np.exp(outputs[:, LOG_SIZE]) * SIZE_UNIT * patches.sizes)[:, None]
    centres = patches.centres + outputs[:, TO_CENTRE] * sizes
    # People stand side by side more often than above one another, and a patch is less sure of the height.
    modes = find_modes(Kernels.around((centres * (1, 0.3))[:, None], PLACE_SPREAD * sizes, cover), seeds=32)
    modes = [mode for mode in modes if mode.weight > 0.15 * modes[0].weight]
    gaps = [np.linalg.norm(centres * (1, 0.3) - mode.position, axis=1) for mode in modes]
    return [np.argmin(gaps, axis=0) == number for number in range(len(modes))]


class PersonFinder:
    """`weights` is the pretrained patch descriptor: a model's name on the Hugging Face hub, or its folder.

    Raises `ModelUnavailableError` if they cannot be had.
    """

    def __init__(self, weights: str | Path = DEFAULT_WEIGHTS) -> None:
        stored = load_archive(MODELS / "learned_voter.npz", KIND, FORMAT_VERSION)
        self._features = PatchFeatures(weights or DEFAULT_WEIGHTS, stored["layers"].tolist())
        given, needed = self._features.fingerprint, stored["fingerprint"]
        if given.shape != needed.shape or not np.allclose(given, needed, atol=0.02 * np.abs(needed).max()):
            raise ModelUnavailableError(f"'{weights}' is another model than {DEFAULT_WEIGHTS}, whose features the "
                                        "finder was trained on; give that model's name or folder")
        self._readout = Readout.from_arrays(stored)

    def find(self, image: Image, camera: Camera, most: int = 4) -> list[Sighting]:
        """Up to `most` people in a BGR or grey image, the largest first. An empty room costs one pass."""
        if image.dtype != np.uint8 or image.shape[2:] not in ((), (3,)) or image.ndim < 2 or not image.size:
            raise InputError(f"the image is {image.dtype} {image.shape}; give uint8 (height, width) or BGR")
        camera = camera.resized((image.shape[1], image.shape[0]))
        image = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        sightings: list[Sighting] = []
        taken, tried = np.zeros((2, *image.shape[:2]), np.uint8)  # by people so far; by them or by mistakes
        misses = 0
        for place in self._places(image):
            if len(sightings) >= most or misses >= MOST_MISSES:
                break
            if tried[tuple(np.rint(place.centres).astype(int).T[::-1])].mean() > 0.6:
                continue
            look = self._look_closely(image, _box_of(place.centres, 0.6 * place.sizes[0]), taken)
            if look is None or not look.is_sure:
                misses += 1
                if look is not None:
                    tried[look.window.area] |= cv2.resize(look.logits, look.window.size) > -2
                continue
            outline, area = np.zeros(image.shape[:2], np.float32), look.window.area
            outline[area] = sharpen(look.logits, image[area])
            taken[area] |= outline[area] > 0.5
            tried |= taken
            hypotheses = [hypothesis_of(figure, camera, weight) for figure, weight in look.figures]
            sightings.append(Sighting(outline, hypotheses))
        return sightings

    def _read(self, image: Image, window: Window, taken: Array | None = None) -> Reading:
        cells = (window.columns * CELLS, window.rows * CELLS)
        excluded = False if taken is None else cv2.dilate(cv2.resize(taken[window.area], cells), np.ones((3, 3))) > 0
        return self._readout.read(self._features(window.cut(image)), excluded)

    def _places(self, image: Image) -> list[Patches]:
        """The patches of the whole image that may show a person, person by person, the largest first."""
        window = Window.overview((image.shape[1], image.shape[0]))
        reading = self._read(image, window)
        _, islands = cv2.connectedComponents((reading.logits > 0).astype(np.uint8))
        islands = islands.reshape(window.rows, CELLS, window.columns, CELLS).max((1, 3)) * (reading.cover > LEAST_COVER)
        places = []
        for island in np.unique(islands[islands > 0]):
            on = islands == island
            cover, patches = reading.cover[on], window.patches.take(on.ravel())
            places += [(cover[voters].sum(), patches.take(voters))
                       for voters in _crowd(reading.outputs[on], patches, cover)]
        places.sort(key=lambda place: -place[0])
        return [patches for cover, patches in places if cover >= LEAST_PLACE]

    def _look_closely(self, image: Image, box: Array, taken: Array) -> CloseLook | None:
        """Look at `box`, and again until the window fits the person, who is not in the `taken` pixels."""
        size = (image.shape[1], image.shape[0])
        for _ in range(MOST_LOOKS):
            look = self._look(image, Window.around(box, size), taken)
            if look is None or look.typical_logit < 0.7 * LEAST_LOGIT:
                break
            before, box = box, look.box(size)
            extent = (box[2:] - box[:2]).max()
            if extent < SMALLEST_PERSON * min(size):
                return None
            if np.abs(box - before).max() < SETTLED * extent:
                break
        return look

    def _look(self, image: Image, window: Window, taken: Array) -> CloseLook | None:
        reading = self._read(image, window, taken)
        own = (reading.cover * reading.central).ravel()
        on = own > LEAST_COVER
        if own[on].sum() < LEAST_PERSON:
            return None
        outputs = self._readout.voter(np.concatenate(reading.in_context())[on])
        ballots = Ballots(outputs, window.patches.take(on), own[on])
        figures = rival_figures(ballots)
        central = cv2.resize(reading.central, None, fx=CELLS, fy=CELLS)
        logits = _near_figure(np.minimum(reading.logits, 30 * (central - 0.3)), figures[0][0], window)
        return CloseLook(window, logits, figures, ballots.rough_figure()[1]) if (logits > 0).any() else None


def _near_figure(logits: Array, figure: Array, window: Window) -> Array:
    """`logits` without the islands that the figure's limbs do not touch."""
    joints = (figure[:, :2] - window[:2]) / window.size * logits.shape[::-1]
    limbs = np.zeros(logits.shape, np.uint8)
    cv2.polylines(limbs, list(np.rint(joints[np.array(STICKS)]).astype(np.int32)), False, 1, CELLS)
    _, islands = cv2.connectedComponents((logits > 0).astype(np.uint8))
    kept = np.isin(islands, islands[(limbs > 0) & (islands > 0)]).astype(np.uint8)
    return np.where(cv2.dilate(kept, np.ones((CELLS + 1,) * 2, np.uint8)) > 0, logits, -12).astype(np.float32)
