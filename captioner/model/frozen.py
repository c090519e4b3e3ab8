"""The fastest way to run an encoder that doesn't learn: ONNX Runtime on a CPU, torch on a GPU."""

import hashlib
import io
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from captioner.model.config import EncoderConfig
from captioner.model.encoder import Encoder, build_encoder, fingerprint
from captioner.model.onnx_runner import OnnxRunner
from captioner.runtime.devices import in_halves
from captioner.runtime.files import cache_folder, read_cache_entry, write_cache_entry

Pixels = NDArray[np.uint8]  # [size, size, 3]
Runner = Callable[[Sequence[Pixels]], list[Tensor]]


def encoder_key(config: EncoderConfig, tuned: Mapping[str, Tensor]) -> str:
    """Equal keys give equal features."""
    identity = config.model_dump_json(exclude={"weights"}) + fingerprint(tuned)
    return hashlib.sha256(identity.encode()).hexdigest()[:24]


class FrozenEncoder:
    """Loads on first use, so a run whose features are all cached never needs the CNN."""

    def __init__(self, config: EncoderConfig, tuned: Mapping[str, Tensor], device: torch.device) -> None:
        self.config, self.tuned, self.device = config, tuned, device
        self.key = encoder_key(config, tuned)
        self._runner: Runner | None = None
        self._loading = threading.Lock()

    def __call__(self, images: Sequence[Pixels]) -> list[Tensor]:
        """Each image's features [cells, channels], on the device."""
        return self.load()(images) if images else []

    def load(self) -> Runner:
        with self._loading:
            if self._runner is None:
                self._runner = self._onnx_runner() if self.device.type == "cpu" else self._torch_runner()
            return self._runner

    def _torch_runner(self) -> Runner:
        encoder = build_encoder(self.config, self.tuned).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        @torch.no_grad()
        def run(images: Sequence[Pixels]) -> list[Tensor]:
            return list(encoder(torch.from_numpy(np.stack(images)).to(self.device)))

        return lambda images: in_halves(run, images)

    def _onnx_runner(self) -> Runner:
        path = cache_folder() / "encoders" / f"{self.key}.onnx"
        graph = read_cache_entry(path)
        if graph is None:
            try:
                graph = _export(build_encoder(self.config, self.tuned), self.config.image_size)
            except torch.onnx.errors.OnnxExporterError:  # a few CNNs use operators that ONNX lacks
                return self._torch_runner()
            with suppress(OSError):  # without a writable cache, every start exports again
                write_cache_entry(path, graph)
        return OnnxRunner(graph)


def _export(encoder: Encoder, size: int) -> bytes:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but several times faster
        example = torch.zeros(1, size, size, 3, dtype=torch.uint8)
        torch.onnx.export(encoder, (example,), graph, input_names=["pixels"], opset_version=17, dynamo=False)  # type: ignore[arg-type]
    return graph.getvalue()
