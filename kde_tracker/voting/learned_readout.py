"""Two small networks on the pretrained patch features: one finds people, and one votes for their joints."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array

CELLS = 6  # outline cells along a patch's side; each patch also speaks for half of its neighbours' cells
# The first network's outputs for a patch. All but the outline hold only on a person.
OUTLINE = slice(0, 4 * CELLS**2)  # logits, (2 CELLS, 2 CELLS)
CENTRAL = OUTLINE.stop  # logit: this is the person whom a close-up is of
TO_CENTRE = slice(CENTRAL + 1, CENTRAL + 3)  # to the middle of the person's joints, in person sizes
LOG_SIZE = CENTRAL + 3  # of the longer side of the joints' box, in units of `SIZE_UNIT`
FACING = slice(CENTRAL + 4, CENTRAL + 10)  # unit vectors to the person's left and front: across, down and away
N_OUTPUTS = FACING.stop
SIZE_UNIT = 12.0  # patches
SURROUNDINGS = 4  # patches to each side whose cover the second network is told


class Perceptron(NamedTuple):
    """Affine layers, with negative values cut off between them. A layer's last row is its bias."""

    layers: tuple[Array, ...]

    def activations(self, inputs: Array) -> list[Array]:
        """The inputs, each hidden layer's values, and the outputs."""
        values = [inputs]
        for layer in self.layers:
            result = values[-1] @ layer[:-1] + layer[-1]
            values.append(result if layer is self.layers[-1] else np.maximum(result, 0, out=result))
        return values

    def __call__(self, inputs: Array) -> Array:
        return self.activations(inputs)[-1]


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def grid_places(rows: int, columns: int) -> Array:
    """Each patch's place, (rows, columns, 2), across and down from the grid's middle, in units of `SIZE_UNIT`."""
    across, down = ((np.arange(count, dtype=np.float32) - (count - 1) / 2) / SIZE_UNIT for count in (columns, rows))
    return np.stack(np.meshgrid(across, down), -1)


def with_places(features: Array) -> Array:
    """The first network's inputs for a grid of reduced features."""
    places = grid_places(*features.shape[:2])
    return np.dstack([features, 4 * places, 8 * np.abs(places)])


class Reading:
    """What the first network makes of one grid of patches. `excluded` flags cells that belong to somebody else."""

    def __init__(self, features: Array, outputs: Array, excluded: Array | bool = False) -> None:
        self.features, self.outputs = features, outputs  # (rows, columns, ...)
        rows, columns = outputs.shape[:2]
        taper = 1 - np.abs(np.linspace(-1, 1, 4 * CELLS + 1, dtype=np.float32)[1::2])
        tiles = outputs[..., OUTLINE].reshape(rows, columns, 2 * CELLS, 2 * CELLS) * np.outer(taper, taper)
        blend = np.zeros((rows + 1, CELLS, columns + 1, CELLS), np.float32)
        for down, across in np.ndindex(2, 2):
            quarter = tiles[:, :, down * CELLS:(down + 1) * CELLS, across * CELLS:(across + 1) * CELLS]
            blend[down:down + rows, :, across:across + columns] += quarter.transpose(0, 2, 1, 3)
        inner = slice(CELLS // 2, -CELLS // 2)
        logits = blend.reshape((rows + 1) * CELLS, -1)[inner, inner]
        self.logits = np.where(excluded, np.minimum(logits, -4), logits)  # of a person, per cell
        self.cover = sigmoid(self.logits).reshape(rows, CELLS, columns, CELLS).mean((1, 3))  # per patch, 0 to 1
        near = cv2.GaussianBlur(np.dstack([self.cover * outputs[..., CENTRAL], self.cover]), (0, 0), 0.7)
        self.central = sigmoid(near[..., 0] / (near[..., 1] + 1e-6))

    def in_context(self) -> Array:
        """The second network's inputs: each patch's features, its place on the person, and how the person faces."""
        rows, columns = self.cover.shape
        own = self.cover * self.central
        shares = (own / (own.sum() + 1e-6))[..., None]
        places = grid_places(rows, columns)
        row_middles = (own * places[..., 0]).sum(1, keepdims=True) / (own.sum(1, keepdims=True) + 1e-6)
        facing = np.broadcast_to((shares * self.outputs[..., FACING]).sum((0, 1)), (rows, columns, 6))
        around = np.lib.stride_tricks.sliding_window_view(np.pad(own, SURROUNDINGS), (2 * SURROUNDINGS + 1,) * 2)
        return np.dstack([self.features, 8 * (places - (shares * places).sum((0, 1))),
                          24 * (places[..., 0] - row_middles), 6 * facing, 2 * around.reshape(rows, columns, -1)])


@dataclass(frozen=True, eq=False)
class Readout:
    reduction: Perceptron  # one layer: the pretrained features' principal components
    finder: Perceptron
    voter: Perceptron

    def read(self, features: Array, excluded: Array | bool = False) -> Reading:
        """Read the pretrained features, (rows, columns, length)."""
        reduced = self.reduction(np.concatenate(features)).reshape(*features.shape[:2], -1)
        inputs = with_places(reduced)
        return Reading(reduced, self.finder(np.concatenate(inputs)).reshape(*features.shape[:2], -1), excluded)

    def arrays(self) -> dict[str, Array]:
        return {f"{name}_{number}": layer.astype(np.float16)
                for name, network in vars(self).items() for number, layer in enumerate(network.layers)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Readout":
        return cls(*(Perceptron(tuple(arrays[key].astype(np.float32) for key in sorted(arrays) if key.startswith(name)))
                     for name in ("reduction_", "finder_", "voter_")))
