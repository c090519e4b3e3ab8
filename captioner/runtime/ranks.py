"""The processes of one training run: those that torchrun started, or this one alone."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from captioner.runtime.devices import choose_device
from captioner.runtime.errors import CaptionerError, OptionError
from captioner.runtime.progress import say

Item = TypeVar("Item")


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1
    local_rank: int = 0  # among the ranks on this machine
    local_count: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """This rank's items. Nothing is padded, so no item is counted twice."""
        return items[self.rank :: self.count]

    def gather(self, items: list[Item]) -> list[Item]:
        """Every rank's items, in rank order. It also waits for them all."""
        if self.count == 1:
            return items
        parts: list[Any] = [None] * self.count
        distributed.all_gather_object(parts, items)
        return [item for part in parts for item in part]

    def sum(self, values: Tensor) -> Tensor:
        if self.count > 1:
            distributed.all_reduce(values)
        return values

    def any(self, flag: bool) -> bool:
        return flag if self.count == 1 else bool(self.sum(torch.tensor(int(flag), device=self.device)))

    def say(self, message: str) -> None:
        if self.leads:
            say(message)

    def on_leader(self, work: Callable[[], Item]) -> Item:
        """Run `work` on rank 0, and give every rank its result or its error."""
        outcome: list[Item | CaptionerError] = []
        if self.leads:
            try:
                outcome = [work()]
            except CaptionerError as error:
                outcome = [error]
        [result] = self.gather(outcome)
        if isinstance(result, CaptionerError):
            raise result
        return result


@contextmanager
def join_ranks(device_name: str) -> Iterator[Ranks]:
    if "WORLD_SIZE" not in os.environ:
        yield Ranks(choose_device(device_name))
        return
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    device = choose_device(device_name, card=local_rank)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if device.type == "mps" and int(os.environ["WORLD_SIZE"]) > 1:
        if device_name != "auto":
            raise OptionError("Ranks can't exchange gradients on mps. Train without torchrun, or with device=cpu.")
        say("Ranks can't exchange gradients on mps, so they use the CPU. Without torchrun, training uses mps.")
        device = torch.device("cpu")
    # One machine may still be extracting features while another has them cached.
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=12))
    try:
        local_count = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        yield Ranks(device, distributed.get_rank(), distributed.get_world_size(), local_rank, local_count)
    finally:
        distributed.destroy_process_group()
