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

KIND, FORMAT_VERSION = "learned voter", 1
MOST_PLACES = 8  # that are looked at closely
MOST_LOOKS = 3  # at one place, while its window settles
SETTLED = 0.09  # a change of the box, in person sizes, that needs no further look
PLACE_SPREAD = 0.17  # deviation of a vote for a place, in person sizes
LEAST_COVER = 0.25  # of a patch that votes
LEAST_PLACE = 0.8  # patches' worth of cover that earn a close look
LEAST_PERSON = 15.0  # patches' worth of cover in a close look
LEAST_AGREEMENT = 0.1  # among a person's votes for the pose
SMALLEST_PERSON = 0.08  # in lengths of the image's shorter side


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

    def box(self, size: tuple[int, int]) -> Array:
        """Around the outline and the joints, so that it takes in hidden limbs, but within an image of `size`."""
        cells = np.argwhere(self.logits > 0)[:, ::-1] + 0.5
        pixels = cells * self.window.size / self.logits.shape[::-1] + self.window[:2] - 0.5
        return _box_of(np.vstack([pixels, self.figures[0][0][:, :2].clip(0, size)]))


def _box_of(pixels: Array, margin: float = 0.0) -> Array:
    return np.concatenate([pixels.min(0) - margin, pixels.max(0) + margin]) + 0.5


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
        taken = np.zeros(image.shape[:2], bool)
        for box, pixels in self._places(image):
            if len(sightings) >= most:
                break
            if taken[tuple(np.rint(pixels).astype(int).T[::-1])].mean() > 0.4:
                continue
            look = self._look_closely(image, box)
            if look is None:
                continue
            outline, area = np.zeros(image.shape[:2], np.float32), look.window.area
            outline[area] = sharpen(look.logits, image[area])
            own = outline[area] > 0.5
            if own.any() and taken[area][own].mean() < 0.5:
                taken[area] |= own
                sightings.append(Sighting(outline, [hypothesis_of(figure, camera, weight)
                                                    for figure, weight in look.figures]))
        return sightings

    def _read(self, image: Image, window: Window) -> Reading:
        return self._readout.read(self._features(window.cut(image)))

    def _places(self, image: Image) -> list[tuple[Array, Array]]:
        """Where people may be, the largest first: a box, and the centres of the patches that voted for it."""
        window = Window.overview((image.shape[1], image.shape[0]))
        reading = self._read(image, window)
        on = reading.cover > LEAST_COVER
        outputs, cover, patches = reading.outputs[on], reading.cover[on], window.patches.take(on.ravel())
        sizes = (np.exp(outputs[:, LOG_SIZE]) * SIZE_UNIT * patches.sizes)[:, None]
        centres = patches.centres + outputs[:, TO_CENTRE] * sizes
        # People stand side by side more often than above one another, and a patch is less sure of the height.
        modes = find_modes(Kernels.around((centres * (1, 0.5))[:, None], PLACE_SPREAD * sizes, cover), MOST_PLACES)
        if not modes:
            return []
        supports = np.array([mode.support for mode in modes])
        places = []
        for number, mode in enumerate(modes):
            voters = (supports.argmax(0) == number) & (mode.support > 0.03 * cover)
            if cover[voters].sum() >= LEAST_PLACE:
                places.append((_box_of(patches.centres[voters], 0.6 * patches.sizes[0]), patches.centres[voters]))
        return places

    def _look_closely(self, image: Image, box: Array) -> CloseLook | None:
        """Look at `box`, and again until the window fits the person. None if there is nobody."""
        size = (image.shape[1], image.shape[0])
        for _ in range(MOST_LOOKS):
            extent = (box[2:] - box[:2]).max()
            look = self._look(image, Window.around(box, size)) if extent > SMALLEST_PERSON * min(size) else None
            if look is None:
                return None
            before, box = box, look.box(size)
            if np.abs(box - before).max() < SETTLED * extent:
                break
        return look if look and look.agreement > LEAST_AGREEMENT else None

    def _look(self, image: Image, window: Window) -> CloseLook | None:
        reading = self._read(image, window)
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
