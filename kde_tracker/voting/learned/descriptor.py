"""Patch descriptors from the pretrained vision transformer DINOv2 (Oquab et al. 2023), run in int8 by ONNX Runtime."""

import logging
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array, Image
from kde_tracker.voting.learned.weights import DEFAULT_WEIGHTS, cache_folder, read_weights

log = logging.getLogger(__name__)

PATCH = 14  # pixels
WIDTH, HEADS = 384, 6  # of the transformer
LAYERS = (4, 8, 10, 12)  # counted from 1; the tokens after each are standardised and set side by side
LENGTH = WIDTH * len(LAYERS)
MEAN_RGB, DEVIATION_RGB = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
GRAPH_VERSION = 1  # part of the cached files' names


def inference_session(model: str | bytes) -> Any:
    """An ONNX model on the calling thread alone, so that a look takes one core and leaves the rest to tracking."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class PatchFeatures:
    """`weights` is a model's name on the Hugging Face hub, or its folder. `exact` keeps float32 in place of int8."""

    def __init__(self, weights: str | Path = DEFAULT_WEIGHTS, exact: bool = False) -> None:
        tensors = read_weights(weights)
        self._positions = tensors.get_tensor("embeddings.position_embeddings")[0, 1:]
        self._positions_of = lru_cache(16)(self._resize_positions)
        path = cache_folder() / f"descriptor-{GRAPH_VERSION}-{'float32' if exact else 'int8'}.onnx"
        try:
            self._session = inference_session(str(path))
        except Exception:  # missing or damaged; ONNX Runtime's errors share no other base
            log.info("preparing the patch descriptor; this happens once")
            model = _graph({name: tensors.get_tensor(name) for name in tensors.keys()}, exact)  # noqa: SIM118
            self._session = inference_session(model)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as draft:
                    draft.write_bytes(model)
            except OSError as error:
                log.warning("could not keep the prepared descriptor (%s); set XDG_CACHE_HOME to a writable folder",
                            error)

    def __call__(self, image: Image) -> Array:
        """Descriptors, (rows, columns, LENGTH), float32, of a BGR image whose sides are multiples of `PATCH`."""
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        pixels = (image[..., ::-1].astype(np.float32) - MEAN_RGB) / DEVIATION_RGB
        patches = pixels.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3).reshape(1, rows * columns, -1)
        (tokens,) = self._session.run(None, {"patches": patches, "positions": self._positions_of(rows, columns)})
        return tokens[0, 1:].reshape(rows, columns, LENGTH)

    def _resize_positions(self, rows: int, columns: int) -> Array:
        """The learned square grid of position embeddings, resized bicubically: (1, rows * columns, WIDTH)."""
        side = round(len(self._positions) ** 0.5)
        down, across = (cv2.resize(np.eye(side, dtype=np.float32), (side, count), interpolation=cv2.INTER_CUBIC)
                        for count in (rows, columns))
        grid = np.einsum("cx,rxw->rcw", across, np.einsum("ry,yxw->rxw", down, self._positions.reshape(side, side, -1)))
        return grid.reshape(1, rows * columns, WIDTH)


def _graph(tensors: Mapping[str, Array], exact: bool) -> bytes:
    """The transformer as a serialised ONNX model, from `patches` and their `positions` to the kept tokens."""
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    constants: list[Any] = []

    def op(kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(np.ascontiguousarray(value), f"constant{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        domain, _, kind = kind.rpartition(".")
        nodes.append(helper.make_node(kind, names, [f"value{len(nodes)}"], domain=domain, **attributes))
        return nodes[-1].output[0]

    def linear(values: str, name: str, gain: Array | float = 1.0, exact: bool = exact) -> str:
        weight, bias = tensors[name + ".weight"], tensors[name + ".bias"] * gain
        weight = weight.reshape(len(weight), -1).T * gain
        if exact:
            return op("Add", op("MatMul", values, weight), bias)
        # Seven bits per weight: on processors without VNNI, sums of two eight-bit products would saturate.
        steps = np.maximum(np.abs(weight).max(0), 1e-12) / np.float32(64)
        return op("com.microsoft.DynamicQuantizeMatMul", values, np.rint(weight / steps).astype(np.int8), steps, "",
                  bias)

    def normalised(values: str, name: str) -> str:
        return op("LayerNormalization", values, tensors[name + ".weight"], tensors[name + ".bias"], epsilon=1e-6)

    first = tensors["embeddings.cls_token"] + tensors["embeddings.position_embeddings"][:, :1]
    embedded = op("Add", linear("patches", "embeddings.patch_embeddings.projection", exact=True), "positions")
    tokens, kept = op("Concat", first, embedded, axis=1), []
    for layer in range(max(LAYERS)):
        block = f"encoder.layer.{layer}."
        inputs = normalised(tokens, block + "norm1")
        mixed = op("com.microsoft.MultiHeadAttention", *(linear(inputs, f"{block}attention.attention.{part}")
                                                         for part in ("query", "key", "value")), num_heads=HEADS)
        tokens = op("Add", tokens, linear(mixed, block + "attention.output.dense",
                                          tensors[block + "layer_scale1.lambda1"]))
        hidden = op("com.microsoft.FastGelu", linear(normalised(tokens, block + "norm2"), block + "mlp.fc1"))
        tokens = op("Add", tokens, linear(hidden, block + "mlp.fc2", tensors[block + "layer_scale2.lambda1"]))
        if layer + 1 in LAYERS:
            kept.append(op("LayerNormalization", tokens, np.ones(WIDTH, np.float32), epsilon=1e-6))
    output = op("Concat", *kept, axis=2)
    patches, positions, features = (helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, None, length)) for
                                    name, length in (("patches", 3 * PATCH**2), ("positions", WIDTH), (output, LENGTH)))
    graph = helper.make_graph(nodes, "dinov2", [patches, positions], [features], constants)
    operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()
