"""From features to captions, with all that a model brings: its retrieved words, its guidance and its evidence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from captioner.captioning.confidence import evidence
from captioner.captioning.guidance import PictureGuide, WordFacts
from captioner.captioning.judging import Fit, judge_of
from captioner.captioning.keywords import OwnKeywords, PredictedKeywords, TableKeywords, listed
from captioner.captioning.people import AGE_GUESSES, GENDERED_WORDS, IDENTITY_GUESSES
from captioner.captioning.space import Space
from captioner.decoding.beam import Guide, Watcher
from captioner.decoding.generation import generate
from captioner.decoding.options import DecodeOptions
from captioner.decoding.sampling import Decoded, log_probabilities
from captioner.decoding.steps import State, Step, ensemble
from captioner.model.folder import Model
from captioner.networks.features import Features
from captioner.networks.memory import Memory
from captioner.runtime.errors import DivergedError
from captioner.text.vocabulary import END, START, PieceVocabulary, Vocabulary
from captioner.text.word_table import Entry

_PROBED_STEPS = 8
_LISTS_KEPT = 4  # of users' keywords, embedded
_TAUGHT_SHARE = 0.5  # of a photo's captions would hold a word that was taught with photos like it


@dataclass(frozen=True)
class EncodedBatch:
    """B images, as each member of an ensemble sees them."""

    features: list[Features]
    memories: list[Memory]

    def __len__(self) -> int:
        return len(self.features[0].grid)


class Described(NamedTuple):
    """One image's K captions, best first."""

    vocabulary: Vocabulary  # reads its tokens
    tokens: list[list[int]]
    totals: list[float]  # minus infinity where the options allowed no caption
    evidence: Tensor  # [members, K, kinds], on the CPU
    retrieved: list[Entry]


class Describer:
    """For one model or an ensemble, whose first member guides the search. `int8` is for a text tower."""

    def __init__(self, models: Sequence[Model], device: torch.device, *, int8: bool = False) -> None:
        self.models, self.vocabulary, self.device = models, models[0].vocabulary, device
        self._facts = [WordFacts(model, device) for model in models]
        self._judges = [judge_of(model, device, int8=int8) for model in models]
        self._entries = models[0].entries
        space = Space(models[0], device, int8=int8) if models[0].config.embedding else None
        self._own_keywords = lru_cache(_LISTS_KEPT)(partial(OwnKeywords, models[0], space)) if space else None

    def route_by_model(self, features: list[Features]) -> Iterator[tuple["Describer", list[int], EncodedBatch]]:
        """Who describes which of the images. Only a fine-tuning of format 2 hands some to another model."""
        batch = self.encode(features)
        yield self, list(range(len(batch))), batch

    def encode(self, features: list[Features]) -> EncodedBatch:
        members = zip(self.models, features, strict=True)
        return EncodedBatch(features, [model.decoder.remember(own) for model, own in members])

    def start(self, batch: EncodedBatch) -> tuple[Step, State]:
        decoders = [model.decoder for model in self.models]
        states = [decoder.start(memory) for decoder, memory in zip(decoders, batch.memories, strict=True)]
        return ensemble([decoder.step for decoder in decoders], states)

    def vocabularies(self, batch: EncodedBatch) -> list[Vocabulary]:
        """What reads each image's tokens."""
        return [self.vocabulary] * len(batch)

    def describe(
        self, batch: EncodedBatch, options: DecodeOptions, salts: list[int] | None = None, watch: Watcher | None = None
    ) -> list[Described]:
        options, vocabularies, fits = self._with_bans(options), self.vocabularies(batch), self.fits(batch)
        step, state = self.start(batch)
        guide, longest = self._guide(batch, options, fits[0]), self._longest(batch)
        decoded = generate(step, state, vocabularies[0], options, longest, salts=salts, watch=watch, guide=guide)
        if not decoded.totals[:, 0].isfinite().all() and _overflows(step, state):
            raise DivergedError("The model is broken: its weights overflow. Copy or train it again.")

        unforced = _after_prefix(decoded, len(self.vocabulary.split(options.prefix)), step, state)
        by_member = [self._evidence(batch, member, unforced, fit) for member, fit in enumerate(fits)]
        by_image = torch.stack(by_member, dim=1).cpu()
        tokens, totals = decoded.tokens.tolist(), decoded.totals.tolist()
        return list(map(Described, vocabularies, tokens, totals, by_image, self._retrieved(batch)))

    def keywords(self, batch: EncodedBatch, options: DecodeOptions) -> list[tuple[str, ...]]:
        if not options.most_keywords:
            return [()] * len(batch)
        choose = self._listed_keywords if options.keywords_from else self._ranked_keywords
        return [own[: options.most_keywords] for own in choose(batch, options)]

    def _listed_keywords(self, batch: EncodedBatch, options: DecodeOptions) -> list[tuple[str, ...]]:
        """Without a text tower, the model's own keywords that the list has."""
        own = options.keywords_from
        if not self._own_keywords:
            return [tuple(listed(found, own)) for found in self._ranked_keywords(batch, options)]
        seen = self._own_keywords(own).of(batch.features[0], options.most_keywords)
        table = self._keywords
        taught = table.taught(batch.memories[0]) if isinstance(table, TableKeywords) else [[]] * len(batch)
        return [tuple(dict.fromkeys([*listed(names, own), *found])) for names, found in zip(taught, seen, strict=True)]

    def _ranked_keywords(self, batch: EncodedBatch, options: DecodeOptions) -> list[tuple[str, ...]]:
        return self._keywords.of(batch.features[0], batch.memories[0], options.neutral)

    @cached_property
    def _keywords(self) -> PredictedKeywords | TableKeywords:
        return (TableKeywords if self.models[0].config.retrieval else PredictedKeywords)(self._facts[0])

    def _with_bans(self, options: DecodeOptions) -> DecodeOptions:
        """Against the guesses about people that no guide rewords."""
        is_guided = not (options.samples or isinstance(self.vocabulary, PieceVocabulary))
        reworded = self._facts[0].gender.covered if is_guided else set()
        banned = GENDERED_WORDS - reworded if options.neutral else frozenset()
        if is_guided and self.models[0].config.guidance.age:
            banned |= AGE_GUESSES | IDENTITY_GUESSES
        return replace(options, banned=(*options.banned, *sorted(banned))) if banned else options

    def fits(self, batch: EncodedBatch) -> list[Fit | None]:
        return [judge.of(own) if judge else None for judge, own in zip(self._judges, batch.features, strict=True)]

    def _guide(self, batch: EncodedBatch, options: DecodeOptions, fit: Fit | None) -> Guide | None:
        guide = PictureGuide(self._facts[0], batch.memories[0], options, self._judges[0], fit)
        return guide if guide.is_needed else None

    def _longest(self, batch: EncodedBatch) -> int:
        return max(model.config.max_length for model in self.models)

    def _evidence(self, batch: EncodedBatch, member: int, decoded: Decoded, fit: Fit | None) -> Tensor:
        memory = batch.memories[member]
        vouched = _vouched_for_by_teaching(self.models[member], memory, decoded.tokens)
        return evidence(self._facts[member], batch.features[member], memory, decoded, fit, vouched)

    def _retrieved(self, batch: EncodedBatch) -> list[list[Entry]]:
        offer = batch.memories[0].offer
        places = offer.entries.tolist() if offer else [[]] * len(batch)
        return [list(dict.fromkeys(self._entries[place] for place in own if place >= 0)) for own in places]


def _vouched_for_by_teaching(model: Model, memory: Memory, tokens: Tensor) -> Tensor | None:
    """[B, K, T]: NaN, except for a taught word that is on offer. The word predictor has never heard of it."""
    if memory.offer is None:
        return None
    is_taught = memory.offer.entries >= len(model.lexicon.entries)  # [B, R]
    taught = (memory.offer.tokens * is_taught[..., None]).flatten(1)
    is_vouched = (tokens[..., None] == taught[:, None, None]).any(3) & (tokens > END)
    return torch.where(is_vouched, _TAUGHT_SHARE, math.nan)


def _after_prefix(decoded: Decoded, length: int, step: Step, state: State) -> Decoded:
    """What the user forced says nothing about how sure the model is."""
    if not length:
        return decoded
    forced = log_probabilities(step, state, decoded.tokens[:, :1, :length])  # [B, 1]
    return Decoded(decoded.tokens[..., length:], decoded.totals - forced)


def _overflows(step: Step, state: State) -> bool:
    """A sound model gives the end token some probability at every step."""
    tokens = torch.full((len(state.attention), 1), START, device=state.attention.device)
    for _ in range(_PROBED_STEPS):
        log_probs, state = step(tokens, state)
        if not log_probs[..., END].isfinite().all():
            return True
        tokens = END + 1 + log_probs[..., END + 1 :].argmax(2)
    return False
