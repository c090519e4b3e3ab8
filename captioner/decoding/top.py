"""The few best of a whole vocabulary's scores."""

import torch
from torch import Tensor

_ROWS = 16
_SHORTEST_TO_FOLD = 256  # scores for each that is wanted


def top_scores(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(count)`, which on a CPU visits the scores one by one, where `amax` takes many at once.

    So they are folded into a table. Only its `count` best columns, and the scores left over, can hold one of the best.
    """
    size = scores.shape[-1]
    if not scores.is_cpu or size < _SHORTEST_TO_FOLD * count:
        return scores.topk(count)
    columns = size // _ROWS
    table = scores[..., : _ROWS * columns].unflatten(-1, (_ROWS, columns))
    best_columns = table.amax(-2).topk(count, sorted=False).indices  # [..., count]
    in_table = (best_columns[..., None] + columns * torch.arange(_ROWS)).flatten(-2)
    left_over = torch.arange(_ROWS * columns, size).expand(*scores.shape[:-1], -1)
    places = torch.cat([in_table, left_over], dim=-1)
    best = scores.gather(-1, places).topk(count)
    return best.values, places.gather(-1, best.indices)
