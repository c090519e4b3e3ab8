"""How well a caption fits a picture: the cosine of their vectors in one learned space (Faghri et al. 2018).

Rewards, reranking, confidence and search all ask this one judge.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from captioner.data.vocabulary import END
from captioner.model.adapter import Standardised
from captioner.model.config import MatcherConfig

Judge = Callable[[Tensor, Tensor], Tensor]  # captions [B, K, T] and their images' features [B, N, C] -> scores [B, K]

SHARPNESS = 20  # turns a cosine into log P(image | caption), up to a constant
_SURELY_A_PHOTO, _SURELY_A_GRAPHIC = 0.35, 0.6
_RIDGE = 8  # large, so that the direction holds for graphics unlike those that it was learnt from


class Matcher(Standardised):
    """A `Judge`. It also knows how much a picture looks like a photo at all."""

    graphic_direction: Tensor

    def __init__(self, config: MatcherConfig, channels: int, vocabulary_size: int) -> None:
        super().__init__(channels, config.dropout)
        width = config.width
        self.projection = nn.Linear(channels, width)
        self.image_mixer = _Mixer(width)
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.neighbour_gate = nn.Parameter(torch.zeros(width))
        self.caption_mixer = _Mixer(width)
        self.register_buffer("graphic_direction", torch.zeros(channels))
        nn.init.normal_(self.embedding.weight, std=width**-0.5)

    def forward(self, tokens: Tensor, features: Tensor) -> Tensor:
        return torch.linalg.vecdot(self.caption_vectors(tokens), self.image_vectors(features)[:, None])

    def image_vectors(self, features: Tensor) -> Tensor:
        """[B, N, C] -> unit vectors [B, D]"""
        return self.image_mixer(self.projection(self._pooled(features)))

    def caption_vectors(self, tokens: Tensor) -> Tensor:
        """[..., T] -> unit vectors [..., D]. Special tokens, the unknown word among them, count for nothing."""
        words = self.embedding(tokens) * (tokens > END)[..., None]  # [..., T, D]
        pairs = (words[..., :-1, :].roll(1, -1) * words[..., 1:, :]).sum(-2)  # tells a hot dog from a dog
        return self.caption_mixer(words.sum(-2) + pairs * self.neighbour_gate * words.shape[-1] ** 0.5)

    def photo_likeness(self, features: Tensor) -> Tensor:
        """[B, N, C] -> [B]: 1 for a photo, falling to 0 for a screenshot, a logo, a chart or a page."""
        toward_graphics = (
            self._pooled(features) @ self.graphic_direction
        )  # 0 for the mean photo, 1 for the mean graphic
        return ((_SURELY_A_GRAPHIC - toward_graphics) / (_SURELY_A_GRAPHIC - _SURELY_A_PHOTO)).clamp(0, 1)

    @torch.no_grad()
    def learn_graphics(self, photos: Tensor, graphics: Tensor) -> None:
        """Fisher's discriminant, from the features [B, N, C] of some of each."""
        usual, graphic = self._pooled(photos), self._pooled(graphics).mean(0)
        covariance = usual.T @ usual / len(usual) + _RIDGE * torch.eye(len(graphic))
        direction = torch.linalg.solve(covariance, graphic)
        self.graphic_direction.copy_(direction / (direction @ graphic))

    def _pooled(self, features: Tensor) -> Tensor:
        return self.standardise(features.mean(1, keepdim=True, dtype=torch.float32)).squeeze(1)


class _Mixer(nn.Module):
    """One residual layer, then unit length."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, vectors: Tensor) -> Tensor:
        return functional.normalize((vectors + self.layers(vectors)).float(), dim=-1)
