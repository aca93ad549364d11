"""Learning the colours of each region of each person, as each camera sees them."""

import numpy as np

from kde_tracker.appearance.colours import (
    ANY_COLOUR,
    CHROMA_BINS,
    LUMA_BINS,
    N_BINS,
    PER_COLOUR,
    PLAIN_ROOM,
    Evidence,
    colour_bin,
    read_pixels,
)
from kde_tracker.appearance.layers import Layers, region_of, sample_cells, segment_of
from kde_tracker.appearance.parts import N_REGIONS
from kde_tracker.arrays import Array
from kde_tracker.body.surface import REGIONS
from kde_tracker.compiled import inlined, kernel

CLOTHED = np.isin(REGIONS, ("chest", "back", "belly", "hips", "thigh_top", "thigh_bottom", "shin_top"))
MEMORY = 6000.0  # samples of a region in a view, after which older ones count half
FADED = 150.0  # samples
FIRST_GUESS = 12.0  # how many samples it takes to halve the belief that a region may have any colour
FROM_OTHER_VIEWS = 0.15  # the weight of a sample from another camera, whose colours may differ
# Each sample is blurred by chance, in grey levels per channel and as a change of shading.
JITTER = np.random.default_rng(0).normal((0, 0, 0, 1), (3.5, 3.5, 3.5, 0.1), (1021, 4))


class Palettes:
    """Colour histograms for every view and person. A person is known by a slot."""

    def __init__(self, views: int, slots: int) -> None:
        self.counts = np.zeros((views, slots, N_REGIONS, N_BINS), np.float32)
        self.totals = np.zeros((views, slots, N_REGIONS))
        self.scales = np.zeros((views, slots, N_REGIONS, 2), np.float32)
        self.scales[..., 1] = ANY_COLOUR
        self._lessons = 0

    def forget(self, slot: int) -> None:
        """Let the person have any colour."""
        self.counts[:, slot] = self.totals[:, slot] = 0
        self.scales[:, slot] = 0, ANY_COLOUR

    def fade(self, slot: int) -> None:
        """Keep the person's colours, but let what comes next outweigh them soon."""
        kept = np.minimum(FADED / (self.totals[:, slot] + 1), 1)
        self.counts[:, slot] *= kept[..., None]
        self.totals[:, slot] *= kept
        shares = 1 / (self.totals[:, slot] + FIRST_GUESS)
        self.scales[:, slot] = np.stack([shares, ANY_COLOUR * FIRST_GUESS * shares], -1)

    def learn(self, view: int, slot: int, evidence: Evidence, layers: Layers, trusted: Array, stride: int,
              repeats: int = 1) -> None:
        """Take every `stride`-th cell that shows this person where `trusted`, (N_SEGMENTS, N_REGIONS)."""
        for _ in range(repeats):
            self._lessons += 1
            _learn(self.counts, self.totals, self.scales, view, slot, evidence, layers, trusted, stride, self._lessons)

    def signature(self, slot: int) -> Array:
        """This person's colours over all views, (N_REGIONS, N_BINS): the square roots of each region's shares."""
        counts = (self.counts[:, slot].sum(0) / PER_COLOUR).reshape(N_REGIONS, LUMA_BINS, CHROMA_BINS, CHROMA_BINS)
        counts = np.einsum("rlyx,lL,yY,xX->rLYX", counts, _blur(LUMA_BINS, 1.2), _blur(CHROMA_BINS, 0.6),
                           _blur(CHROMA_BINS, 0.6), optimize=True).reshape(N_REGIONS, N_BINS)
        return np.sqrt(counts / (counts.sum(1, keepdims=True) + 1e-9)).astype(np.float32)


def _blur(bins: int, width: float) -> Array:
    return np.exp(-0.5 * ((np.arange(bins) - np.arange(bins)[:, None]) / width) ** 2)


def likeness(signature: Array, other: Array) -> float:
    """How alike two people are dressed, from 0 to 1: the mean Bhattacharyya coefficient of the CLOTHED regions seen."""
    both = signature.any(1) & other.any(1) & CLOTHED
    return float((signature * other)[both].sum() / max(both.sum(), 1))


@inlined
def _jittered(level: int, draw: int, channel: int) -> int:
    return int(min(max(level * JITTER[draw, 3] + JITTER[draw, channel], 0.0), 255.0))


@inlined
def jittered_bin(colours: Array, i: int, lesson: int) -> int:
    """The bin of column `i` of `colours`, (3, n), after a blur that differs from lesson to lesson."""
    draw = (97 * lesson + i) % len(JITTER)
    return colour_bin(_jittered(colours[0, i], draw, 0), _jittered(colours[1, i], draw, 1),
                      _jittered(colours[2, i], draw, 2))


@kernel
def _learn(counts: Array, totals: Array, scales: Array, view: int, slot: int, evidence: Evidence, layers: Layers,
           trusted: Array, stride: int, lesson: int) -> None:
    places, entries, _, bordering = sample_cells(layers, slot, stride, lesson)
    colours, bins, as_room = read_pixels(evidence, places)
    from_others = FROM_OTHER_VIEWS * min(1.0, 3 / max(len(counts) - 1, 1))
    for i in range(len(entries)):
        # Beside another segment, a small error of pose would teach that one's colour.
        region = region_of(entries[i])
        plain_room = as_room[i] > PLAIN_ROOM + evidence.surroundings[bins[i]]
        if bordering[i] or plain_room or as_room[i] < 0 or not trusted[segment_of(entries[i]), region]:
            continue
        colour = jittered_bin(colours, i, lesson)
        for taught in range(len(counts)):
            weight = 1.0 if taught == view else from_others
            counts[taught, slot, region, colour] += weight * PER_COLOUR[colour]
            totals[taught, slot, region] += weight
    for taught in range(len(counts)):
        for region in range(N_REGIONS):
            if totals[taught, slot, region] > MEMORY:
                totals[taught, slot, region] /= 2
                for colour in range(N_BINS):
                    count = counts[taught, slot, region, colour]
                    counts[taught, slot, region, colour] = count / 2 if count > 1e-12 else 0.0
            share = 1 / (totals[taught, slot, region] + FIRST_GUESS)
            scales[taught, slot, region, 0], scales[taught, slot, region, 1] = share, ANY_COLOUR * FIRST_GUESS * share
