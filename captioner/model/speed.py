"""Speed, applied from outside. Models are built from torch's plain layers, which stay the reference in tests."""

from typing import TypeVar

import torch
from torch import nn

from captioner.model.attention_lstm import StepCell
from captioner.model.linear import HAS_ONEDNN, Linear
from captioner.model.lstm import LSTMCell

Module = TypeVar("Module", bound=nn.Module)

_ON_A_CPU: dict[type[nn.Module], type[nn.Module]] = {nn.Linear: Linear, StepCell: LSTMCell}


def fitted_to(module: Module, device: torch.device) -> Module:
    """Move the module, and swap in the device's faster layers. Each is a subclass that holds the same weights."""
    if device.type == "cpu" and HAS_ONEDNN:
        for layer in module.modules():
            if type(layer) in _ON_A_CPU:
                layer.__class__ = _ON_A_CPU[type(layer)]
    return module.to(device)


def cpu_has_bf16() -> bool:
    """In hardware: emulated, it is slower than fp32. The question is private to torch, so a release may drop it."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
