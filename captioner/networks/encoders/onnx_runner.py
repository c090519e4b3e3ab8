"""Exporting a network to ONNX, and running it on a CPU's cores."""

import io
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from captioner.networks.encoders.graph_cache import cached_graph, graphs_folder, is_cached
from captioner.runtime.progress import working

Feed = Mapping[str, np.ndarray]  # a graph's inputs, by name

_LARGEST_GRAPH = 2 * 10**9  # protobuf stops at 2 GiB
_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


class NoExportError(Exception):
    """The network uses an operator that ONNX lacks, or is too large for one protobuf message."""


class OnnxRunner:
    """Runs one input at a time, which keeps activations in the CPU's cache and results independent of the batch.

    Many inputs get a core each, so that no core waits for another at every layer. A few get all the cores in turn.
    """

    def __init__(self, key: str, make: Callable[[], bytes]) -> None:
        """A first run exports now, and not under the progress bar of its first batch."""
        self._read_graph = partial(cached_graph, key, make)
        self._exported = b"" if is_cached(key) else self._read_graph()  # kept only until a session has its own copy
        self._sessions: dict[int, Any] = {}  # by their number of threads
        self._loading = threading.Lock()

    def __call__(self, feeds: Sequence[Feed]) -> list[list[Tensor]]:
        """Each feed's outputs."""
        cores = torch.get_num_threads()
        side_by_side = 2 * len(feeds) > cores > 1
        session = self._session(1 if side_by_side else cores)

        def run(feed: Feed) -> list[Tensor]:
            return list(map(torch.from_numpy, session.run(None, feed)))

        if not side_by_side:
            return list(map(run, feeds))
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(run, feeds))

    def _session(self, threads: int) -> Any:
        with self._loading:
            if threads not in self._sessions:
                self._sessions[threads] = open_session(self._exported or self._read_graph(), threads)
                self._exported = b""
            return self._sessions[threads]


def open_session(graph: bytes, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to the decoder
    options.add_session_config_entry(_WEIGHTS_FOLDER, os.fsencode(graphs_folder()))
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    session._model_bytes = None  # it would keep them only to fall back on another provider
    return session


def exporting(name: str, *, int8: bool) -> AbstractContextManager[None]:
    """Tells the user why a first run is slow."""
    return working(f"Preparing {name} for the CPU, in {'int8' if int8 else 'fp32'}. Later runs find it in the cache.")


def export(network: nn.Module, example: Feed, *, any_size: bool = False) -> bytes:
    if sum(weight.nbytes for weight in network.state_dict().values()) >= _LARGEST_GRAPH:
        raise NoExportError
    graph: Any = io.BytesIO()
    inputs = tuple(map(torch.from_numpy, example.values()))
    axes = {name: list(range(value.ndim)) for name, value in example.items()} if any_size else None
    try:
        with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but several times faster
            torch.onnx.export(
                network, inputs, graph, input_names=list(example), dynamic_axes=axes, opset_version=17, dynamo=False
            )
    except torch.onnx.errors.OnnxExporterError:
        raise NoExportError from None
    return graph.getvalue()
