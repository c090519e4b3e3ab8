"""Validation: captions really decoded and scored, and the references' loss. Each image is done by one rank."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch.nn import functional

from captioner.data.tokenizer import breaks_off, tokenize
from captioner.data.vocabulary import scoring_units
from captioner.decoding.confidence import fit_scale
from captioner.decoding.describing import Describer
from captioner.decoding.options import DecodeOptions
from captioner.metrics import corpus_scores
from captioner.model.config import ConfidenceScale
from captioner.model.folder import Model
from captioner.runtime.devices import in_halves
from captioner.runtime.prefetch import batched
from captioner.runtime.ranks import Ranks
from captioner.training.batches import BatchReader, Item
from captioner.training.objective import Objective


class _Outcome(NamedTuple):
    image: int
    words: list[str]
    loss: float
    tokens: int
    evidence: list[float]


class Validation(NamedTuple):
    scores: dict[str, float]
    captions: list[list[str]]  # each image's words
    confidence: ConfidenceScale


def validate(objective: Objective, model: Model, reader: BatchReader, beam: int, ranks: Ranks) -> Validation:
    objective.eval()
    items = ranks.share([Item(index) for index in range(len(reader.examples))])
    decode = partial(_decode, objective, Describer([model], ranks.device, names=False), reader, beam)
    groups = batched(items, 32 if ranks.device.type == "cpu" else 256)
    outcomes = sorted(ranks.gather([outcome for group in groups for outcome in in_halves(decode, group)]))
    captions = [outcome.words for outcome in outcomes]
    references = [[scoring_units(tokenize(text)) for text in example.captions] for example in reader.examples]
    scores = corpus_scores([scoring_units(words) for words in captions], references) | {
        "loss": sum(outcome.loss for outcome in outcomes) / sum(outcome.tokens for outcome in outcomes),
        "broken_endings": sum(map(breaks_off, captions)) / len(captions),
        "distinct": len(set(map(tuple, captions))) / len(captions),
        "length": sum(map(len, captions)) / len(captions),
    }
    return Validation(scores, captions, fit_scale([outcome.evidence for outcome in outcomes]))


@torch.no_grad()
def _decode(
    objective: Objective, describer: Describer, reader: BatchReader, beam: int, items: Sequence[Item]
) -> list[_Outcome]:
    batch, decoder = reader.read(items).to(describer.device), describer.models[0].decoder
    seen = describer.look([objective.features(batch)])
    outputs, targets, packing = decoder.unroll(seen.memories[0], batch.references)
    token_losses = functional.cross_entropy(decoder.output(outputs), targets, reduction="none")
    owners = packing.caption // batch.references.tokens.shape[1]
    losses = token_losses.new_zeros(len(items)).index_add_(0, owners, token_losses).tolist()
    described = describer.describe(seen, DecodeOptions(beam=beam))
    words = [describer.vocabulary.words(own.tokens[0]) for own in described]
    evidence = [own.evidence[0, 0].tolist() for own in described]
    return list(map(_Outcome, batch.indices, words, losses, batch.references.lengths.sum(1).tolist(), evidence))
