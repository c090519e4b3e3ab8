"""Exported graphs, kept between runs.

The weights lie in a file of their own, which ONNX Runtime maps. It would parse and copy those inside a graph, and take
three times as long to open it.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from captioner.runtime.files import (
    CHECKSUM_SIZE,
    cache_folder,
    is_sound_cache_entry,
    read_cache_entry,
    write_cache_entry,
)

_SMALLEST_WEIGHT = 4096  # bytes. Smaller tensors may be shapes, which must be in the graph.
_ALIGNMENT = 64


def graphs_folder() -> Path:
    return cache_folder() / "encoders"


def is_cached(key: str) -> bool:
    return all(path.exists() for path in _paths(key))


def cached_graph(key: str, make: Callable[[], bytes]) -> bytes:
    """It holds its weights, or else names their file in `graphs_folder`."""
    graph_path, weights_path = _paths(key)
    if (graph := read_cache_entry(graph_path)) and is_sound_cache_entry(weights_path):
        return graph
    whole = make()
    graph, weights = _split(whole, weights_path.name)
    with suppress(OSError):  # without a writable cache, every start exports again
        write_cache_entry(weights_path, weights)
        write_cache_entry(graph_path, graph)
    return whole


def _paths(key: str) -> tuple[Path, Path]:
    return graphs_folder() / f"{key}.graph", graphs_folder() / f"{key}.weights"


def _split(whole: bytes, file_name: str) -> tuple[bytes, bytes]:
    """The graph without its weights, and the content of the cache entry in which it looks for them."""
    import onnx

    model, weights = onnx.load_from_string(whole), bytearray(_ALIGNMENT - CHECKSUM_SIZE)
    for tensor in model.graph.initializer:
        if len(data := tensor.raw_data) >= _SMALLEST_WEIGHT:
            onnx.external_data_helper.set_external_data(tensor, file_name, CHECKSUM_SIZE + len(weights), len(data))
            tensor.ClearField("raw_data")
            weights += data + bytes(-len(data) % _ALIGNMENT)
    return model.SerializeToString(), bytes(weights)
