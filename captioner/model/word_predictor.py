"""Which words a caption of an image would hold, judged from the image alone."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class WordPredictor(nn.Module):
    def __init__(self, width: int, vocabulary_size: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.bias = nn.Parameter(torch.full((vocabulary_size,), -7.0))

    def forward(self, summary: Tensor, embeddings: Tensor) -> Tensor:
        """[B, D] and the decoder's embeddings [V, D] -> logits [B, V]"""
        return functional.linear(self.query(summary), embeddings, self.bias)
