"""The fastest way to run an encoder that doesn't learn: ONNX Runtime on a CPU, torch on a GPU."""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from captioner.networks.config import EncoderConfig
from captioner.networks.encoders.encoder import build_encoder, fingerprint
from captioner.networks.encoders.graph_cache import cached_graph
from captioner.networks.encoders.int8 import calibrate, quantise, quantise_products, scale_tokens_apart
from captioner.networks.encoders.onnx_runner import NoExportError, OnnxRunner, export, exporting
from captioner.networks.features import Features
from captioner.runtime.devices import in_halves
from captioner.runtime.errors import ModelError

Pixels = NDArray[np.uint8]  # [size, size, 3]
Runner = Callable[[Sequence[Pixels]], list[Features]]

# What decides the features. They are named, so that a new field of the config leaves the caches valid.
_IDENTITY = {"name", "fingerprint", "image_size", "mean", "std", "stages", "grid", "channels", "embedding"}
_INT8_IDENTITY = {"int8", "int8_means", "exact_convolutions"}


def encoder_key(config: EncoderConfig, tuned: Mapping[str, Tensor], *, int8: bool = False) -> str:
    """Equal keys give equal features."""
    identity = config.model_dump_json(include=_IDENTITY | _INT8_IDENTITY if int8 else _IDENTITY) + fingerprint(tuned)
    return hashlib.sha256(identity.encode()).hexdigest()[:24]


def can_quantise(config: EncoderConfig, tuned: Mapping[str, Tensor]) -> bool:
    """A calibration holds for the pretrained weights only."""
    return bool(config.int8) and not tuned


def calibrated(config: EncoderConfig, images: Sequence[Pixels]) -> EncoderConfig:
    """The encoder with an int8 calibration from these images."""
    try:
        graph = cached_graph(encoder_key(config, {}), partial(_exported, config, {}, int8=False))
    except NoExportError:
        raise ModelError(f"{config.name} can't be exported to ONNX, so it has no int8. Remove data.int8.") from None
    return config.model_copy(update=calibrate(graph, images))


class FrozenEncoder:
    """Loads on first use, so a run whose features are all cached never needs the CNN. int8 always runs on the CPU."""

    def __init__(
        self, config: EncoderConfig, tuned: Mapping[str, Tensor], device: torch.device, *, int8: bool = False
    ) -> None:
        self.config, self.tuned, self.int8 = config, tuned, int8
        self.device = torch.device("cpu") if int8 else device
        self.key = encoder_key(config, tuned, int8=int8)
        self._runner: Runner | None = None
        self._loading = threading.Lock()

    def __call__(self, images: Sequence[Pixels]) -> list[Features]:
        """Each image's features, on the device."""
        return self.load()(images) if images else []

    def load(self) -> Runner:
        with self._loading:
            if self._runner is None:
                self._runner = self._onnx_runner() if self.device.type == "cpu" else self._torch_runner()
            return self._runner

    def _torch_runner(self) -> Runner:
        encoder = build_encoder(self.config, self.tuned).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        @torch.no_grad()
        def run(images: Sequence[Pixels]) -> list[Features]:
            return encoder(torch.from_numpy(np.stack(images)).to(self.device)).unbind()

        return lambda images: in_halves(run, images)

    def _onnx_runner(self) -> Runner:
        try:
            runner = OnnxRunner(self.key, partial(_exported, self.config, self.tuned, int8=self.int8))
        except NoExportError:
            return self._torch_runner()

        def run(images: Sequence[Pixels]) -> list[Features]:
            outputs = runner([{"pixels": image[None]} for image in images])
            return [Features(grid[0], embedding[0]) for grid, embedding in outputs]

        return run


def frozen_encoders(
    configs: Sequence[EncoderConfig], tuned: Mapping[str, Tensor], device: torch.device, *, int8: bool = False
) -> list[FrozenEncoder]:
    """A model's encoders, not loaded yet. Only the first is ever tuned."""
    return [FrozenEncoder(config, {} if place else tuned, device, int8=int8) for place, config in enumerate(configs)]


def _exported(config: EncoderConfig, tuned: Mapping[str, Tensor], *, int8: bool) -> bytes:
    encoder = build_encoder(config, tuned)
    if int8 and config.embedding and encoder.is_transformer:
        scale_tokens_apart(encoder)
    with exporting(config.name, int8=int8):
        graph = export(encoder, {"pixels": np.zeros((1, config.image_size, config.image_size, 3), np.uint8)})
        if not int8:
            return graph
        return quantise(graph, config) if config.int8 else quantise_products(graph)
