"""Patch descriptors from the pretrained vision transformer DINOv2 (Oquab et al. 2023), run by numpy."""

import logging
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import ModelUnavailableError

log = logging.getLogger(__name__)

DEFAULT_WEIGHTS = "facebook/dinov2-small"
WEIGHTS_FILE = "model.safetensors"
PATCH = 14  # pixels
HEAD_WIDTH = 64
MEAN_RGB, DEVIATION_RGB = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
_PROJECTION = "embeddings.patch_embeddings.projection"
_REMEDY = (f"download {WEIGHTS_FILE} from https://huggingface.co/{DEFAULT_WEIGHTS} and give its folder as the weights, "
           "or give pictures of the empty room as backgrounds, which need no weights")


def locate_weights(weights: str | Path) -> Path:
    """The file of `weights`: a folder, a file, or a model's name on the Hugging Face hub, downloaded once."""
    path = Path(weights).expanduser()
    if path.exists() or isinstance(weights, Path) or str(weights).count("/") != 1 or str(weights)[0] in "./~":
        file = path / WEIGHTS_FILE if path.is_dir() else path
        if not file.is_file():
            raise ModelUnavailableError(f"there are no pretrained weights at {file}; {_REMEDY}")
        return file
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(weights, WEIGHTS_FILE)
        if isinstance(cached, str):
            return Path(cached)
        log.info("downloading %s, to find people without a background; this happens once", weights)
        return Path(hf_hub_download(weights, WEIGHTS_FILE))
    except Exception as error:  # the hub passes on the errors of whichever HTTP library its release uses
        raise ModelUnavailableError(
            f"finding people without a background needs the pretrained weights '{weights}', which are in no folder or "
            f"cache and could not be downloaded ({type(error).__name__}); go online once, or {_REMEDY}") from error


def standardised(tokens: Array) -> Array:
    """Each row with zero mean and unit variance."""
    centred = tokens - tokens.mean(1, keepdims=True)
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred) / tokens.shape[1] + np.float32(1e-6))[:, None]
    return centred


def _gelu(values: Array) -> Array:
    """By the tanh approximation, which is within 0.0005."""
    result = values * values
    result *= np.float32(0.0356774)
    result += np.float32(0.7978846)
    result *= values
    np.tanh(result, out=result)
    result += 1
    result *= values
    result *= np.float32(0.5)
    return result


class PatchFeatures:
    """The tokens after each of `layers` (counted from 1), standardised and side by side."""

    def __init__(self, weights: str | Path, layers: Sequence[int]) -> None:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        path, self.layers = locate_weights(weights), tuple(layers)
        try:
            self._weights = {name: np.asarray(value, np.float32) for name, value in load_file(path).items()}
            self.fingerprint = self._weights["embeddings.cls_token"].ravel()  # tells one model from another
            self(np.zeros((PATCH, PATCH, 3), np.uint8))
        except (SafetensorError, OSError, KeyError, ValueError, TypeError) as error:
            raise ModelUnavailableError(f"{path} does not hold whole DINOv2 weights ({error}); {_REMEDY}") from error

    def __call__(self, image: Image) -> Array:
        """Descriptors, (rows, columns, length), float32, of a BGR image whose sides are multiples of `PATCH`."""
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        pixels = (image[..., ::-1].astype(np.float32) - MEAN_RGB) / DEVIATION_RGB
        patches = pixels.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3).reshape(rows * columns, -1)
        tokens = np.vstack([self.fingerprint, self._linear(_PROJECTION, patches)]) + self._positions(rows, columns)
        kept = []
        for layer in range(max(self.layers)):
            block = f"encoder.layer.{layer}."
            attended = self._attend(block + "attention.", self._norm(block + "norm1", tokens))
            tokens += attended * self._weights[block + "layer_scale1.lambda1"]
            hidden = _gelu(self._linear(block + "mlp.fc1", self._norm(block + "norm2", tokens)))
            tokens += self._linear(block + "mlp.fc2", hidden) * self._weights[block + "layer_scale2.lambda1"]
            if layer + 1 in self.layers:
                kept.append(standardised(tokens[1:]))
        return np.hstack(kept).reshape(rows, columns, -1)

    def _linear(self, name: str, values: Array) -> Array:
        matrix = self._weights[name + ".weight"]
        result = values @ matrix.reshape(len(matrix), -1).T
        result += self._weights[name + ".bias"]
        return result

    def _norm(self, name: str, tokens: Array) -> Array:
        return standardised(tokens) * self._weights[name + ".weight"] + self._weights[name + ".bias"]

    def _attend(self, name: str, tokens: Array) -> Array:
        queries, keys, values = (self._linear(f"{name}attention.{part}", tokens) for part in ("query", "key", "value"))
        queries *= np.float32(HEAD_WIDTH**-0.5)
        mixed = np.empty_like(tokens)
        for start in range(0, tokens.shape[1], HEAD_WIDTH):
            head = slice(start, start + HEAD_WIDTH)
            scores = keys[:, head] @ queries[:, head].T
            scores -= scores.max(0)
            np.exp(np.maximum(scores, -30, out=scores), out=scores)  # less would give slow denormal numbers
            mixed[:, head] = scores.T @ values[:, head] / scores.sum(0)[:, None]
        return self._linear(name + "output.dense", mixed)

    def _positions(self, rows: int, columns: int) -> Array:
        """The class token's embedding, then the learned square grid's, resized bicubically."""
        stored = self._weights["embeddings.position_embeddings"][0]
        side = round((len(stored) - 1) ** 0.5)
        down, across = (cv2.resize(np.eye(side, dtype=np.float32), (side, count), interpolation=cv2.INTER_CUBIC)
                        for count in (rows, columns))
        grid = across @ (down @ stored[1:].reshape(side, -1)).reshape(rows, side, -1)
        return np.vstack([stored[:1], grid.reshape(rows * columns, -1)])
