"""`x Wᵀ + b`, which is most of the decoder's arithmetic, by the fastest way that the device has."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# The operators are private to torch, so a release may drop them. They only pay where the default would be MKL.
HAS_ONEDNN = torch.backends.mkl.is_available() and all(
    hasattr(torch.ops.mkldnn, name) for name in ("_linear_pointwise", "_reorder_linear_weight")
)

_PACKED = ContextVar[dict[Tensor, Tensor] | None]("packed weights", default=None)
_USUAL_ROWS = 160  # oneDNN chooses a layout for them


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`. On x86 that calls MKL, where oneDNN is up to twice as fast at these shapes."""
    if not uses_onednn(inputs):
        return functional.linear(inputs, weight, bias)
    return _OneDnnLinear.apply(inputs.reshape(-1, weight.shape[1]), weight, bias).view(*inputs.shape[:-1], len(weight))


@contextmanager
def constant_weights() -> Iterator[None]:
    """A promise that no weight changes inside, so that oneDNN rearranges each once, and not for every product."""
    outside = _PACKED.set({})
    try:
        yield
    finally:
        _PACKED.reset(outside)


def uses_onednn(inputs: Tensor) -> bool:
    plain = inputs.is_cpu and inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return plain and HAS_ONEDNN and bool(torch.backends.mkldnn.enabled)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class _OneDnnLinear(torch.autograd.Function):
    """The operator has no gradient of its own, and MKL is the faster one backward."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return torch.ops.mkldnn._linear_pointwise(inputs, _packed(weight, len(inputs)), bias, "none", [], "")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        for_inputs, for_weight, for_bias = context.needs_input_grad
        return (
            gradient @ weight if for_inputs else None,
            gradient.T @ inputs if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


def _packed(weight: Tensor, rows: int) -> Tensor:
    known = _PACKED.get()
    if known is None or rows == 1:  # a single row would be rounded differently
        return weight
    if weight not in known:
        known[weight] = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return known[weight]
