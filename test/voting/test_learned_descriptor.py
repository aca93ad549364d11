import math
import threading
import time

import cv2
import numpy as np
import pytest

from kde_tracker.errors import ModelUnavailableError
from kde_tracker.voting.learned import PersonFinder, weights
from kde_tracker.voting.learned.descriptor import DEVIATION_RGB, LAYERS, MEAN_RGB, PATCH, PatchFeatures
from kde_tracker.voting.learned.weights import DEFAULT_WEIGHTS, cache_folder, locate_weights, read_weights

SIDE = 37  # of the grid of position embeddings


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"not the weights")
    return tmp_path


@pytest.fixture(scope="module")
def image():
    return cv2.resize(np.random.default_rng(1).integers(0, 256, (9, 6, 3), np.uint8), (3 * PATCH, 5 * PATCH))


def plain_features(weights, image):
    def standard(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)

    def affine(name, x):
        matrix = weights[name + ".weight"]
        return (standard(x) * matrix if matrix.ndim == 1 else x @ matrix.T) + weights[name + ".bias"]

    rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
    pixels, name = (image[..., ::-1].astype(float) - MEAN_RGB) / DEVIATION_RGB, "embeddings.patch_embeddings.projection"
    first, *grid = weights["embeddings.position_embeddings"][0]
    grid = np.dstack([cv2.resize(plane.reshape(SIDE, SIDE), (columns, rows), interpolation=cv2.INTER_CUBIC)
                      for plane in np.transpose(grid)])
    x = np.array([weights["embeddings.cls_token"][0, 0] + first] + [
        np.einsum("ocyx,yxc->o", weights[name + ".weight"], pixels[PATCH * r:, PATCH * c:][:PATCH, :PATCH])
        + weights[name + ".bias"] + grid[r, c] for r, c in np.ndindex(rows, columns)])
    kept = []
    for layer in range(12):
        block = f"encoder.layer.{layer}."
        q, k, v = (affine(f"{block}attention.attention.{part}", affine(block + "norm1", x)).reshape(len(x), -1, 64)
                   for part in ("query", "key", "value"))
        scores = np.exp(np.einsum("ihd,jhd->hij", q, k) / 8)
        mixed = np.einsum("hij,jhd->ihd", scores / scores.sum(2, keepdims=True), v).reshape(x.shape)
        x = x + affine(block + "attention.output.dense", mixed) * weights[block + "layer_scale1.lambda1"]
        hidden = affine(block + "mlp.fc1", affine(block + "norm2", x))
        hidden = hidden * (1 + np.vectorize(math.erf)(hidden / 2**0.5)) / 2
        x = x + affine(block + "mlp.fc2", hidden) * weights[block + "layer_scale2.lambda1"]
        kept.append(standard(x[1:]).reshape(rows, columns, -1))
    return np.dstack([kept[layer - 1] for layer in LAYERS])


@pytest.mark.parametrize(("exact", "cosine"), [(True, 0.9995), (False, 0.97)])
def test_the_forward_pass_matches_the_plain_formula(finder, image, exact, cosine):
    tensors = read_weights(DEFAULT_WEIGHTS)
    expected = plain_features({name: tensors.get_tensor(name) for name in tensors.keys()}, image)  # noqa: SIM118
    assert (PatchFeatures(exact=exact)(image) * expected).mean() > cosine


def test_a_damaged_prepared_graph_is_made_again(finder, image, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first = PatchFeatures()(image)
    (graph,) = cache_folder().iterdir()
    graph.write_bytes(graph.read_bytes()[:1000])
    assert np.array_equal(PatchFeatures()(image), first) and graph.stat().st_size > 1000


def test_weights_are_found_by_folder_or_file(folder):
    file = folder / "model.safetensors"
    assert locate_weights(folder) == locate_weights(str(folder)) == locate_weights(str(file)) == file


@pytest.mark.parametrize("name", ["", "absent"])
def test_a_folder_without_weights_is_named(tmp_path, name):
    with pytest.raises(ModelUnavailableError, match=f"no pretrained weights at .*{tmp_path.name}"):
        PersonFinder(str(tmp_path / name))


def test_being_offline_gives_the_remedies(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(ModelUnavailableError, match=r"go online once.*its folder.*backgrounds"):
        PersonFinder()


def test_cached_weights_need_no_network(monkeypatch, folder):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(folder / "model.safetensors"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    assert locate_weights("facebook/dinov2-small") == folder / "model.safetensors"


def test_a_silent_server_is_given_up(monkeypatch):
    released, started = threading.Event(), time.monotonic()
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: released.wait(60))
    monkeypatch.setattr(weights, "SILENCE", 0.1)
    with pytest.raises(ModelUnavailableError, match="TimeoutError"):
        PersonFinder()
    released.set()
    assert time.monotonic() - started < 30


def test_damaged_weights_or_another_model_are_refused(folder):
    with pytest.raises(ModelUnavailableError, match="damaged, or another model"):
        PersonFinder(folder)
