"""An exported encoder in 8-bit integers, by ONNX Runtime's quantisation."""

import base64
import logging
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from captioner.networks.config import EncoderConfig
from captioner.networks.encoders.onnx_runner import open_session
from captioner.runtime.errors import ModelError

_FORMAT_2_OPERATORS = ["Conv", "Add", "Relu", "MaxPool"]
_OPERATORS = [*_FORMAT_2_OPERATORS, "AveragePool"]
_HEAD = "/head/"  # how the names of a paired encoder's last nodes begin
_LARGEST_WEIGHT = 64  # not 127: without VNNI, sums of full-range products overflow


def calibrate(graph: bytes, images: Sequence[np.ndarray]) -> dict[str, Any]:
    """The config's `int8` and `int8_means`. Both are rounded, so that they don't depend on the order of a CPU's sums.

    A range is the mean of the images' extremes, since one stray value would make every step coarser.
    """
    import onnx

    model = onnx.load_from_string(graph)
    nodes = [node for node in model.graph.node if node.op_type in _OPERATORS and not node.name.startswith(_HEAD)]
    convolved = {node.input[0] for node in nodes if node.op_type == "Conv"}
    names = sorted(convolved | {node.output[0] for node in nodes})
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(model.SerializeToString(), torch.get_num_threads())
    extremes, means = defaultdict(list), defaultdict(list)
    for image in images:
        for name, values in zip(names, session.run(names, {"pixels": image[None]}), strict=True):
            extremes[name].append((values.min(), values.max()))
            if name in convolved:
                means[name].append(values.mean((0, 2, 3)))
    return {
        "int8": {name: tuple(map(_three_digits, np.mean(own, 0))) for name, own in extremes.items()},
        "int8_means": {name: base64.b64encode(np.mean(own, 0).astype("<f2")).decode() for name, own in means.items()},
    }


def quantise(graph: bytes, config: EncoderConfig) -> bytes:
    """The same bytes on every machine: the ranges are given, and the blank image only satisfies the interface."""
    import onnx

    model, ranges = onnx.load_from_string(graph), config.int8
    _unshare_constants(model)
    nodes = list(model.graph.node)
    convolutions = [node for node in nodes if node.op_type == "Conv"]
    if missing := [node.output[0] for node in convolutions if node.output[0] not in ranges]:
        raise ModelError(f"The model's int8 calibration lacks {missing[0]}. Use the precision fp32.")
    quantised = convolutions[min(config.exact_convolutions, len(convolutions) - 1) :]
    exact = nodes[: nodes.index(quantised[0])] + [node for node in nodes if node.name.startswith(_HEAD)]
    for node in quantised:
        if node.input[0] in config.int8_means:
            _correct_bias(model, node, np.frombuffer(base64.b64decode(config.int8_means[node.input[0]]), "<f2"))
    if config.int8_means:
        _pool_by_convolution(model, [node for node in nodes if node.op_type == "AveragePool" and node not in exact])
    overrides = {name: [{"rmin": np.float32(low), "rmax": np.float32(high)}] for name, (low, high) in ranges.items()}
    with _workplace(model.SerializeToString()) as (quantization, source):
        target = source.with_name("int8.onnx")
        quantization.quantize_static(
            source,
            target,
            _Feed([np.zeros((config.image_size, config.image_size, 3), np.uint8)]),
            op_types_to_quantize=_OPERATORS if config.int8_means else _FORMAT_2_OPERATORS,
            nodes_to_exclude=[node.name for node in exact],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
            extra_options={"TensorQuantOverrides": overrides},
        )
        return target.read_bytes()


def _unshare_constants(model: Any) -> None:
    """In place. The export stores equal biases once, but each layer's is corrected and rounded on its own."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in [node for node in model.graph.node if node.op_type == "Identity" and node.input[0] in constants]:
        own = model.graph.initializer.add()
        own.CopyFrom(constants[node.input[0]])
        own.name = node.output[0]
        model.graph.node.remove(node)


def _pool_by_convolution(model: Any, pools: list[Any]) -> None:
    """In place. In int8, ONNX Runtime's depthwise convolution is several times as fast as its pooling."""
    from onnx import helper, numpy_helper, shape_inference

    shapes = {own.name: own.type.tensor_type.shape.dim for own in shape_inference.infer_shapes(model).graph.value_info}
    for pool in pools:
        settings = {own.name: helper.get_attribute_value(own) for own in pool.attribute}
        sizes = [size.dim_value for size in shapes.get(pool.input[0], ())]  # 1, C, H, W
        is_halving = settings["kernel_shape"] == settings["strides"] == [2, 2] and not any(settings.get("pads", ()))
        if is_halving and sizes and all(sizes) and sizes[2] % 2 == sizes[3] % 2 == 0:
            mean = numpy_helper.from_array(np.full((sizes[1], 1, 2, 2), 0.25, "f4"), f"{pool.name}/mean")
            model.graph.initializer.append(mean)
            inputs = [pool.input[0], mean.name]
            pool.CopyFrom(helper.make_node("Conv", inputs, pool.output, pool.name, group=sizes[1], strides=[2, 2]))


def _correct_bias(model: Any, convolution: Any, input_means: np.ndarray) -> None:
    """In place: take the mean error of rounding its weights off its bias (Nagel et al. 2019).

    In CLIP's ResNet that is most of int8's error, since many of its channels are nearly constant.
    """
    from onnx import numpy_helper

    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    if len(convolution.input) < 3 or not constants.keys() >= set(convolution.input[1:]):
        return
    weight, bias = (numpy_helper.to_array(constants[name]) for name in convolution.input[1:])
    steps = np.abs(weight).max((1, 2, 3), keepdims=True).clip(min=1e-30) / _LARGEST_WEIGHT
    errors = ((weight / steps).round() * steps - weight).sum((2, 3), dtype=np.float64)  # [outputs, a group's inputs]
    by_group = input_means.reshape(-1, weight.shape[1])
    shifts = (errors * by_group.repeat(len(weight) // len(by_group), axis=0)).sum(1)
    constants[convolution.input[2]].CopyFrom(
        numpy_helper.from_array((bias - shifts).astype("f4"), convolution.input[2])
    )


def quantise_products(graph: bytes) -> bytes:
    """For a transformer. Each input's own activations give the ranges, so there is no calibration."""
    with _workplace(graph) as (quantization, source):
        target = source.with_name("int8.onnx")
        quantization.quantize_dynamic(source, target, ["MatMul"], per_channel=True, reduce_range=True)
        return target.read_bytes()


def scale_tokens_apart(transformer: nn.Module) -> None:
    """In place, before an export. A few tokens have huge hidden values, which would set every token's step."""
    for name, layer in transformer.named_modules():
        if name.endswith("fc2"):
            layer.__class__ = _TokenScaledLinear


class _TokenScaledLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        scales = input.amax(-1, keepdim=True).clamp(min=1)  # a GELU's output is never far below 0
        return (input / scales) @ self.weight.T * scales + self.bias


class _Feed:
    """What ONNX Runtime calls a calibration data reader."""

    def __init__(self, images: Sequence[np.ndarray]) -> None:
        self._images = iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"pixels": image[None]} for image in self._images), None)


@contextmanager
def _workplace(graph: bytes) -> Iterator[tuple[Any, Path]]:
    """The quantiser, and the graph as the file that it wants."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    from onnxruntime import quantization

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "fp32.onnx")
        source.write_bytes(graph)
        logging.root.addFilter(_is_no_advice)
        try:
            yield quantization, source
        finally:
            logging.root.removeFilter(_is_no_advice)


def _is_no_advice(record: logging.LogRecord) -> bool:
    """The quantiser asks for a pre-processing that the export has already done."""
    return "pre-processing" not in record.getMessage()


def _three_digits(value: np.floating) -> float:
    return float(f"{value.item():.3g}")
