"""Changes of exposure and light, measured on a sparse grid of pixels."""

import numpy as np

from kde_tracker.appearance.colours import UNKNOWN
from kde_tracker.arrays import Array
from kde_tracker.compiled import inlined, kernel

LIGHT_CELLS = 8  # along each side of the image
PROBES = 16  # along each side
MAX_GAIN = 4.0
LEVELS = 512  # of the histograms from which medians are read
LOCAL_LEVELS, LOCAL_STEP = 16, 0.08  # likewise for local light, and the most that one look can see it change
NOISE_RANGE = (2.0, 7.0)  # grey levels
BLIND_RESIDUAL = 25.0  # grey levels by which most of an image must miss the room to be of no use


@inlined
def _median(histogram: Array) -> float:
    """The fractional index below which half of the histogram lies."""
    total = 0
    for index in range(len(histogram)):
        total += histogram[index]
    half = total / 2
    for index in range(len(histogram)):
        if 0 < half <= histogram[index]:
            return index + half / histogram[index]
        half -= histogram[index]
    return len(histogram) / 2


@kernel
def measure_light(image: Array, room: Array, local_light: Array, light: Array) -> tuple[float, bool]:
    """Set `light` to `local_light` times the exposure. Returns the noise and whether the camera is blind."""
    seen, expected, count = np.empty((PROBES**2, 3)), np.empty((PROBES**2, 3)), 0
    for i in range(PROBES):
        for j in range(PROBES):
            row, column = (2 * i + 1) * image.shape[0] // (2 * PROBES), (2 * j + 1) * image.shape[1] // (2 * PROBES)
            for channel in range(3):
                seen[count, channel] = image[row, column, channel]
                expected[count, channel] = room[row, column, channel] * local_light[
                    i * LIGHT_CELLS // PROBES, j * LIGHT_CELLS // PROBES, channel]
            count += room[row, column, 3] != UNKNOWN
    residuals = np.zeros(LEVELS, np.int32)
    for channel in range(3):
        shares = np.zeros(LEVELS, np.int32)  # of the seen level in the sum of both: gains up and down alike
        for probe in range(count):
            if 12 < expected[probe, channel] < 250 and seen[probe, channel] < 254:
                share = (seen[probe, channel] + 0.01) / (seen[probe, channel] + expected[probe, channel] + 0.02)
                shares[int(share * LEVELS)] += 1
        median = _median(shares)
        gain = min(max(median / (LEVELS - median), 1 / MAX_GAIN), MAX_GAIN)
        for i in range(LIGHT_CELLS):
            for j in range(LIGHT_CELLS):
                light[i, j, channel] = gain * local_light[i, j, channel]
        for probe in range(count):
            residual = abs(seen[probe, channel] - min(gain * expected[probe, channel], 255.0))
            residuals[min(int(8 * residual), LEVELS - 1)] += 1
    residual = _median(residuals) / 8
    return min(max(1.3 * residual, NOISE_RANGE[0]), NOISE_RANGE[1]), residual > BLIND_RESIDUAL


@kernel
def follow_local_light(colours: Array, occupied: Array, room: Array, light: Array, local_light: Array,
                       deserted: bool) -> None:
    """Move each cell of `local_light` toward the median change of brightness among a grid's free points in it.

    Only a `deserted` room gets darker: otherwise the cause may be somebody's shadow, which will soon move on.
    """
    rows, columns = occupied.shape
    gains = np.zeros((LIGHT_CELLS, LIGHT_CELLS, LOCAL_LEVELS), np.int32)
    for i in range(0, rows, 2):
        for j in range(0, columns, 2):
            row, column = int((i + 0.5) * (room.shape[0] / rows)), int((j + 0.5) * (room.shape[1] / columns))
            cell_row, cell_column = i * LIGHT_CELLS // rows, j * LIGHT_CELLS // columns
            seen = expected = 1.0
            for channel in range(3):
                seen += colours[channel, i, j]
                expected += min(room[row, column, channel] * light[cell_row, cell_column, channel], 255.0)
            if not occupied[i, j] and room[row, column, 3] != UNKNOWN:
                level = ((seen / expected - 1) / LOCAL_STEP + 1) * LOCAL_LEVELS / 2
                gains[cell_row, cell_column, int(min(max(level, 0.0), LOCAL_LEVELS - 1))] += 1
    for i in range(LIGHT_CELLS):
        for j in range(LIGHT_CELLS):
            gain = 1 + 0.5 * LOCAL_STEP * (_median(gains[i, j]) * 2 / LOCAL_LEVELS - 1)
            gain = gain if deserted or gain > 1 + LOCAL_STEP / 4 else 1.0
            for channel in range(3):
                local_light[i, j, channel] = min(max(gain * local_light[i, j, channel], 0.5), 2.0)
