"""The LSTM cell, arranged for a CPU's matrix products. Elsewhere it is torch's own, which a GPU fuses."""

from typing import Any

import torch
from torch import Tensor

from captioner.model.attention_lstm import Cell, CellState, StepCell
from captioner.model.linear import linear, uses_onednn


class LSTMCell(StepCell):
    def forward(self, input: Tensor, hx: CellState | None = None) -> CellState:
        if hx is None or not uses_onednn(input):
            return super().forward(input, hx)
        return _gate(linear(input, self.weight_ih, self.bias_ih) + linear(hx[0], self.weight_hh, self.bias_hh), hx[1])

    def for_steps(self, rows_per_step: list[int]) -> Cell:
        """This cell, to be called once for each step. The weights' gradient is then one product, not one a step."""
        is_mixed = self.weight_ih.is_cpu and torch.is_autocast_enabled("cpu")
        if not (is_mixed or uses_onednn(self.weight_ih)):
            return self
        dtype = torch.get_autocast_dtype("cpu") if is_mixed else torch.float32
        weight, seen = torch.cat([self.weight_ih.to(dtype), self.weight_hh.to(dtype)], dim=1), list[Tensor]()
        biases = _LateGradient.apply(weight, self.bias_ih + self.bias_hh, seen, sum(rows_per_step)).split(rows_per_step)

        def step(inputs: Tensor, state: CellState) -> CellState:
            both, bias = torch.cat([inputs.to(dtype), state[0].to(dtype)], dim=1), biases[len(seen)]
            seen.append(both.detach())
            return _gate(linear(both, weight.detach()) + bias, state[1])

        return step


class _LateGradient(torch.autograd.Function):
    """Gives the bias for each of M rows, and so gets the gates' gradient [M, 4D], by when `seen` holds all inputs."""

    @staticmethod
    def forward(context: Any, weight: Tensor, bias: Tensor, seen: list[Tensor], rows: int) -> Tensor:
        context.seen = seen
        return bias.expand(rows, -1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs = torch.cat(context.seen)
        return gradient.to(inputs.dtype).T @ inputs, gradient.sum(0), None, None


def _gate(gates: Tensor, cell: Tensor) -> CellState:
    write, keep, candidate, show = gates.chunk(4, dim=1)
    cell = torch.addcmul(keep.sigmoid() * cell, write.sigmoid(), candidate.tanh())
    return show.sigmoid() * cell.tanh(), cell
