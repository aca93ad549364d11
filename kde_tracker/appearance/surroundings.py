"""The colours around people, which stand in for the background wherever it is unknown or no longer matches."""

import numpy as np

from kde_tracker.appearance.colours import ANY_COLOUR, N_BINS, PER_COLOUR, UNKNOWN, Evidence, read_pixels
from kde_tracker.appearance.layers import EMPTY, Layers
from kde_tracker.appearance.palette import jittered_bin
from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel

CLEARANCE = 3  # layer cells between a body and the pixels that are read
STRIDE = 3  # cells
MEMORY = 0.4  # seconds
USUAL_MISMATCH = 0.04  # of pixels around a person before a good background: hair, hems and hands
NO_COLOURS = np.zeros(N_BINS, np.float32)


class Surroundings:
    def __init__(self) -> None:
        self.likelihoods = np.zeros(N_BINS, np.float32)  # of each colour bin
        self._counts, self._tally = np.zeros(N_BINS, np.float32), np.zeros(3)  # pixels: all, known, matching
        self._time, self._lessons = -np.inf, 0

    @property
    def trust(self) -> float:
        """The share of the background around people that the images still show."""
        _, known, matching = self._tally.tolist()
        return min((matching + 1) / (known + 1) + USUAL_MISMATCH, 1.0)

    def learn(self, evidence: Evidence, layers: Layers, time: float) -> None:
        """Take in the pixels around one person."""
        kept, self._time, self._lessons = np.exp(-abs(time - self._time) / MEMORY), time, self._lessons + 1
        self._counts *= kept * (self._counts > 1e-12)
        self._tally *= kept
        _count(evidence._replace(trust=1.0, surroundings=NO_COLOURS), layers, self._lessons, self._counts, self._tally)
        np.divide(self._counts, np.float32(self._tally[0] + 1), out=self.likelihoods)


@kernel
def _count(evidence: Evidence, layers: Layers, lesson: int, counts: Array, tally: Array) -> None:
    cells, (rows, columns) = layers.cells, layers.cells.shape[:2]
    places, count = np.empty((2, rows * columns), np.float32), 0
    for row in range(lesson % STRIDE, rows, STRIDE):
        for column in range(lesson // STRIDE % STRIDE, columns, STRIDE):
            places[0, count], places[1, count] = layers.left + column * layers.pitch, layers.top + row * layers.pitch
            count += min(cells[max(row - CLEARANCE, 0), column, 0], cells[min(row + CLEARANCE, rows - 1), column, 0],
                         cells[row, max(column - CLEARANCE, 0), 0], cells[row, min(column + CLEARANCE, columns - 1), 0],
                         cells[row, column, 0]) == EMPTY
    colours, _, as_room = read_pixels(evidence, places[:, :count].copy())
    for i in range(count):
        if as_room[i] >= 0:
            colour = jittered_bin(colours, i, lesson)
            counts[colour] += PER_COLOUR[colour]
            known = evidence.room[int(places[1, i]), int(places[0, i])] >> 24 != UNKNOWN
            tally[0] += 1
            tally[1] += known
            tally[2] += known and as_room[i] > ANY_COLOUR
