"""How far to trust a caption, as its standing among the model's own captions of its validation images.

A decoder is fluent about anything, so its probability alone says little. The evidence also asks the word
predictor and the judge, whether the image shows anything at all, and whether it is a photo.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from captioner.captioning.guidance import WordFacts
from captioner.captioning.judging import Fit
from captioner.decoding.caption import DOUBTFUL_BELOW
from captioner.decoding.sampling import Decoded
from captioner.model.config import ConfidenceScale
from captioner.networks.features import Features
from captioner.networks.memory import Memory
from captioner.text.vocabulary import END

_QUANTILES = 20


def evidence(
    facts: WordFacts,
    features: Features,
    memory: Memory,
    decoded: Decoded,
    fit: Fit | None,
    vouched: Tensor | None = None,
) -> Tensor:
    """[B, K, 3]: each caption's support, and its image's detail and likeness to a photo.

    `vouched` [B, K, T] says how expected a token is, where it isn't NaN.
    """
    fluency = (decoded.totals / (decoded.tokens >= END).sum(2)).exp()
    support = fluency * _expectedness(facts, memory, decoded.tokens, vouched)
    if fit:
        support = support * fit(decoded.tokens).clamp(min=0) ** facts.model.config.guidance.judge_power
    detail = likeness = torch.ones_like(support[:, :1])
    if not facts.model.config.encoder.embedding:  # a text tower can judge a plain close-up like any picture
        detail = memory.values.float().std(1, correction=0).mean(1, keepdim=True)  # how much the cells differ
    if matcher := facts.model.matcher:
        likeness = matcher.appearance.photo_likeness(features.grid)[:, None]
    return torch.stack(torch.broadcast_tensors(support, detail, likeness), dim=2)


def _expectedness(facts: WordFacts, memory: Memory, tokens: Tensor, vouched: Tensor | None) -> Tensor | float:
    """[B, K]: how far the word predictor or the word table expects each caption's words, rare ones above all."""
    if memory.word_logits is None:
        return 1
    shares = facts.expected(memory.word_logits).exp()  # [B, V]
    if memory.nearness is not None:
        shares = shares.maximum((memory.nearness - facts.model.config.guidance.even_score).sigmoid())
    expected = shares.gather(1, tokens.flatten(1)).view_as(tokens)
    if vouched is not None:
        expected = torch.where(vouched.isnan(), expected, vouched)
    rarity = facts.rarity[tokens]
    return (expected * rarity).sum(2) / rarity.sum(2).clamp(min=1e-6)


def fit_scale(validation: Sequence[Sequence[float]]) -> ConfidenceScale:
    """From the evidence for each validation image."""
    support, detail, *_ = np.array(validation).T
    quantiles = np.quantile(support, _ranks(min(_QUANTILES, len(support))), method="hazen")
    return ConfidenceScale(support=quantiles.tolist(), detail=np.quantile(detail, 0.02, method="lower"))


def confidence(evidence: Tensor, scale: ConfidenceScale) -> np.ndarray:
    """[B, K], from 0 to 1: about the share of validation captions with less support, and lower for a blank image."""
    support, detail, likeness = evidence.cpu().numpy().transpose(2, 0, 1)
    standing = np.interp(support, [0, *scale.support, 1], [0, *_ranks(len(scale.support)), 1])
    standing = np.interp(standing, [0, scale.doubtful_share, 1], [0, DOUBTFUL_BELOW, 1])
    return standing * likeness * (np.minimum(1, detail / scale.detail) ** 4 if scale.detail else 1)


def _ranks(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count
