"""One update of the weights: accumulation, ranks, mixed precision, clipping and the moving average."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from captioner.runtime.errors import TrainingError
from captioner.runtime.memory import keep_freed_memory
from captioner.runtime.ranks import Ranks
from captioner.training.batches import Batch
from captioner.training.objective import Objective, Totals
from captioner.training.recipe import Stage
from captioner.training.schedules import Clock, rate_factor

_BASELINE_RATE = 3e-3  # a value head starts from nothing, so the policy's small rate would never fit it


class Updater:
    def __init__(self, objective: Objective, stage: Stage, ranks: Ranks, precision: str = "auto") -> None:
        keep_freed_memory()
        self.objective, self.stage, self.ranks = objective, stage, ranks
        self.weights = [weight for weight in objective.parameters() if weight.requires_grad]
        self.optimiser = torch.optim.AdamW(_groups(objective, stage), eps=stage.epsilon, fused=True)
        self.dtype = _compute_type(precision, ranks.device)
        self.scaler = torch.amp.GradScaler(ranks.device.type, init_scale=16, enabled=self.dtype == torch.float16)
        self.average = [weight.detach().clone() for weight in self.weights] if stage.average else []
        self._module: Any = objective
        if ranks.count > 1:
            self._module = DistributedDataParallel(objective, find_unused_parameters=True)

    def update(self, batches: Sequence[Batch], clock: Clock, *, idle: bool = False) -> dict[str, float]:
        """Step on the batches of all ranks as on one, and return the logged means.

        An idle rank must still take part, so it passes a stand-in batch, which gets no weight.
        """
        self.objective.train()
        self.optimiser.zero_grad()
        passes = [self._pass(batch, clock, 0 if idle else 1, batch is batches[-1]) for batch in batches]
        sums = self.ranks.sum(torch.stack([totals for _, totals in passes]).sum(0)).tolist()
        totals = dict(zip(passes[0][0], sums, strict=True))
        means = {name: total / count if count else 0.0 for name, (total, count) in totals.items()}
        self.scaler.unscale_(self.optimiser)
        means["gradient_norm"] = self._normalise_gradient(self.ranks.count / totals["loss"][1])
        # With a scaler, a gradient that overflows is routine: the update is skipped and the scale falls.
        if not math.isfinite(means["loss"] + (0 if self.scaler.is_enabled() else means["gradient_norm"])):
            raise TrainingError(
                f"The loss became NaN or infinite at update {clock.update + 1} of stage {self.stage.name}. "
                "The last good checkpoint is kept. Start a new run with a lower rate, or with precision=fp32."
            )
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak_rate"] * rate_factor(self.stage, clock)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        if self.average:
            with torch.no_grad():  # a short memory at first, so that the starting weights fade
                decay = min(self.stage.average, (1 + clock.update) / (10 + clock.update))
                torch._foreach_lerp_(self.average, self.weights, 1 - decay)  # type: ignore[arg-type]
        self.objective.observe(means)
        return means | {"rate": self.optimiser.param_groups[0]["lr"]}

    def gradient(self, norm: float) -> Tensor:
        """The last update's gradient as one vector, as it was before clipping, when its norm was `norm`."""
        clipped = torch.cat([weight.grad.flatten() for weight in self.weights if weight.grad is not None])
        return clipped * max(1, norm / self.stage.clip)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the moving average in the weights' place, if there is one."""
        self._swap_average()
        try:
            yield
        finally:
            self._swap_average()

    def state_dict(self) -> dict[str, Tensor]:
        state = {f"weights/{name}": tensor for name, tensor in self._changing().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            state |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
        return state | {f"scaler/{name}": torch.tensor(value) for name, value in self.scaler.state_dict().items()}

    @torch.no_grad()
    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self._changing().items():
            tensor.copy_(state[f"weights/{name}"])
        optimiser, scaler = self.optimiser.state_dict(), self.scaler.state_dict()
        for key, tensor in state.items():
            kind, *names = key.split("/")
            if kind == "optimiser":
                optimiser["state"].setdefault(int(names[0]), {})[names[1]] = tensor
            elif kind == "scaler":
                scaler[names[0]] = tensor.item()
        self.optimiser.load_state_dict(optimiser)
        self.scaler.load_state_dict(scaler)

    def _pass(self, batch: Batch, clock: Clock, weight: int, last: bool) -> tuple[list[str], Tensor]:
        """Add one batch's gradient. Returns the logged names, and their sums and counts [names, 2]."""
        device = self.ranks.device
        with nullcontext() if last or self.ranks.count == 1 else self._module.no_sync():
            with torch.autocast(device.type, self.dtype) if self.dtype else nullcontext():
                loss = self._module(batch.to(device), clock)
            self.scaler.scale(loss.total * weight).backward()
        logged: Totals = {"loss": (loss.total, loss.size), **loss.logged}
        numbers = [
            number.detach().float() if isinstance(number, Tensor) else torch.full((), float(number), device=device)
            for pair in logged.values()
            for number in pair
        ]
        return list(logged), torch.stack(numbers).view(-1, 2) * weight

    def _normalise_gradient(self, scale: float) -> float:
        """Turn the summed gradient into a mean and clip it, in one pass. Returns its norm before clipping."""
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        norm = float(nn.utils.get_total_norm(gradients)) * scale
        torch._foreach_mul_(gradients, scale / max(1, norm / self.stage.clip))
        return norm

    def _changing(self) -> dict[str, Tensor]:
        """All that training changes: weights, the baseline's buffers and the moving average."""
        tensors: dict[str, Tensor] = {
            name: weight for name, weight in self.objective.named_parameters() if weight.requires_grad
        }
        tensors |= {name: buffer for name, buffer in self.objective.named_buffers() if name.startswith("baseline.")}
        return tensors | {f"average.{index}": average for index, average in enumerate(self.average)}

    @torch.no_grad()
    def _swap_average(self) -> None:
        for weight, average in zip(self.weights, self.average, strict=False):
            held = weight.clone()
            weight.copy_(average)
            average.copy_(held)


def _groups(objective: Objective, stage: Stage) -> list[dict[str, Any]]:
    rates = {
        "decoder": stage.rate,
        "baseline": _BASELINE_RATE,
        "encoder": stage.tune_encoder and stage.tune_encoder.rate,
    }
    groups: dict[tuple[str, bool], list[Tensor]] = {}
    for name, weight in objective.named_parameters():
        if weight.requires_grad:
            groups.setdefault((name.partition(".")[0], weight.ndim > 1), []).append(weight)
    return [
        {"params": weights, "peak_rate": rates[part], "weight_decay": stage.weight_decay if is_matrix else 0}
        for (part, is_matrix), weights in groups.items()
    ]


def _compute_type(precision: str, device: torch.device) -> torch.dtype | None:
    if precision == "auto" and device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(precision)
