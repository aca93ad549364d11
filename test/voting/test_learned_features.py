import math

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file

from kde_tracker.errors import ModelUnavailableError
from kde_tracker.voting.learned import PersonFinder
from kde_tracker.voting.learned_features import DEVIATION_RGB, MEAN_RGB, PATCH, PatchFeatures, locate_weights

WIDTH, SIDE, DEPTH = 128, 5, 12


@pytest.fixture(scope="module")
def weights():
    shapes = {"embeddings.cls_token": (1, 1, WIDTH), "embeddings.position_embeddings": (1, SIDE**2 + 1, WIDTH)}
    affine = {"embeddings.patch_embeddings.projection": (WIDTH, 3, PATCH, PATCH)}
    for layer in range(DEPTH):
        block = f"encoder.layer.{layer}."
        shapes |= {f"{block}layer_scale{number}.lambda1": (WIDTH,) for number in (1, 2)}
        affine |= {f"{block}attention.{name}": (WIDTH, WIDTH)
                   for name in ("attention.query", "attention.key", "attention.value", "output.dense")}
        affine |= {block + "norm1": (WIDTH,), block + "norm2": (WIDTH,), block + "mlp.fc1": (32, WIDTH),
                   block + "mlp.fc2": (WIDTH, 32)}
    for name, shape in affine.items():
        shapes |= {name + ".weight": shape, name + ".bias": shape[:1]}
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, 1 if len(shape) == 1 else 0.1, shape).astype("f") for name, shape in shapes.items()}


@pytest.fixture(scope="module")
def folder(weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    save_file(weights, folder / "model.safetensors")
    return folder


def plain_features(weights, image, depth):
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
    for layer in range(depth):
        block = f"encoder.layer.{layer}."
        q, k, v = (affine(f"{block}attention.attention.{part}", affine(block + "norm1", x)).reshape(len(x), -1, 64)
                   for part in ("query", "key", "value"))
        scores = np.exp(np.einsum("ihd,jhd->hij", q, k) / 8)
        mixed = np.einsum("hij,jhd->ihd", scores / scores.sum(2, keepdims=True), v).reshape(x.shape)
        x = x + affine(block + "attention.output.dense", mixed) * weights[block + "layer_scale1.lambda1"]
        hidden = affine(block + "mlp.fc1", affine(block + "norm2", x))
        hidden = hidden * (1 + np.vectorize(math.erf)(hidden / 2**0.5)) / 2
        x = x + affine(block + "mlp.fc2", hidden) * weights[block + "layer_scale2.lambda1"]
    return standard(x[1:]).reshape(rows, columns, -1)


@pytest.mark.parametrize(("rows", "columns"), [(5, 5), (7, 3)])
def test_the_forward_pass_matches_the_plain_formula(weights, folder, rows, columns):
    image = np.random.default_rng(1).integers(0, 256, (rows * PATCH, columns * PATCH, 3), np.uint8)
    expected = np.dstack([plain_features(weights, image, depth) for depth in (1, 3)])
    assert np.allclose(PatchFeatures(folder, (1, 3))(image), expected, atol=5e-3)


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


def test_a_broken_download_is_refused(folder, tmp_path):
    (tmp_path / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:50_000])
    with pytest.raises(ModelUnavailableError, match="whole DINOv2 weights"):
        PersonFinder(tmp_path)


def test_another_model_is_refused(folder):
    with pytest.raises(ModelUnavailableError, match="another model"):
        PersonFinder(folder)
