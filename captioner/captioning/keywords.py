"""The things in a photo, the surest first: from the word table, the word predictor, or a user's own list."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from captioner.captioning.guidance import WordFacts
from captioner.captioning.people import GENDERED_WORDS
from captioner.captioning.space import Space
from captioner.model.folder import Model
from captioner.networks.copying import CopyingDecoder
from captioner.networks.features import Features
from captioner.networks.memory import Memory
from captioner.text.plurals import singular
from captioner.text.sentences import article_for
from captioner.text.tokenizer import tokenize
from captioner.text.vocabulary import PAD
from captioner.text.word_table import Entry

_LIKELY_WORD = 0.2  # of the photo's captions would hold it. Few things are in all, since people choose their words.
_COMPOUND_SHARE = 0.5  # of its last word's probability, which its first must have
_CANDIDATES = 32  # of the table's nearest entries
_CAPTIONS = 1e5  # a word's uses are counted in so many
_HUBNESS = 0.5  # the share of the mean photo that is taken off each, or some keywords would fit them all
_PEOPLE = re.compile(r"(?i)(.*/)?\s*(people|persons?|family|friends|names)\s*/")


class PredictedKeywords:
    def __init__(self, facts: WordFacts) -> None:
        ids = facts.model.vocabulary.ids
        self._facts = facts
        self._things = [thing for thing in facts.model.lexicon.things if all(word in ids for word in thing.split())]
        ends = [[ids[thing.split()[place]] for thing in self._things] for place in (0, -1)]
        self._first, self._last = torch.tensor(ends, dtype=torch.long, device=facts.usual.device)

    def of(self, features: Features, memory: Memory, neutral: bool) -> list[tuple[str, ...]]:
        return list(map(ranked, self.likely(memory, neutral)))

    def likely(self, memory: Memory, neutral: bool) -> list[dict[str, float]]:
        """For each image, the things that its captions would hold, with the share of those that would."""
        found: list[dict[str, float]] = [{} for _ in memory.summary]
        if memory.word_logits is not None:
            likelihoods = self._likelihoods(self._facts.expected(memory.word_logits), neutral).cpu()
            for image, place in (likelihoods >= _LIKELY_WORD).nonzero().tolist():
                found[image][self._things[place]] = float(likelihoods[image, place])
        return found

    def _likelihoods(self, expected: Tensor, neutral: bool) -> Tensor:
        """[B, V] -> [B, things]"""
        gender, weights, scores = self._facts.gender, self._facts.model.config.guidance, expected[:, None]
        gender.reword(scores, gender.guesses(expected.exp(), weights.gender, weights.both_present) | neutral)
        first, last = (scores[:, 0, words].exp() for words in (self._first, self._last))
        return torch.minimum(first, last) * (first >= _COMPOUND_SHARE * last)


class TableKeywords:
    """The taught words on offer, then the entries that stand out. Of two that are as near, the commoner comes first."""

    def __init__(self, facts: WordFacts) -> None:
        model = facts.model
        assert isinstance(model.decoder, CopyingDecoder)
        self._retriever, self._entries = model.decoder.retriever, model.entries
        self._trigger = model.lexicon.trigger
        uses = dict(zip(model.vocabulary.tokens, model.lexicon.frequencies(len(model.vocabulary)), strict=True))
        counts = [_CAPTIONS * (uses.get(own.word, 0) + uses.get(own.plural, 0)) for own in model.lexicon.entries]
        self._prior = self._retriever.config.keyword_prior * torch.tensor(counts).log1p().to(self._retriever.usual)
        ids = model.vocabulary.ids  # the word predictor isn't asked about people, since it guesses their gender
        tokens = [PAD if own.kind == "person" else ids.get(own.word, PAD) for own in model.lexicon.entries]
        self._facts, self._tokens = facts, torch.tensor(tokens, device=self._prior.device)

    def of(self, features: Features, memory: Memory, neutral: bool) -> list[tuple[str, ...]]:
        config = self._retriever.config
        scores = self._retriever.scores(features.embedding, config.keyword_hubness)
        if memory.word_logits is not None:
            shares = self._facts.expected(memory.word_logits)[:, self._tokens].exp() * (self._tokens != PAD)
            scores = scores + config.keyword_support * shares.sqrt()
        least = (scores.amax(1, keepdim=True) - config.keyword_margin).clamp(min=config.keyword_score)
        ranks = (scores + self._prior).masked_fill(scores < least, -torch.inf)
        nearest = ranks.topk(min(_CANDIDATES, len(self._prior)))
        places = [indices[values.isfinite()].tolist() for values, indices in zip(*nearest, strict=True)]
        banned, keywords = GENDERED_WORDS if neutral else frozenset(), []
        for taught, own in zip(self.taught(memory), places, strict=True):
            names = map(Entry, filter(self._names_something, taught))
            entries = [*names, *(self._entries[place] for place in self._unlike(own))]
            keywords.append(_without_twins([entry for entry in entries if banned.isdisjoint(entry.keyword.split())]))
        return keywords

    def _unlike(self, places: list[int]) -> list[int]:
        """Without "skiing" after "skier", which the text tower hardly tells apart."""
        vectors = self._retriever.vectors[places].float()
        are_twins = (vectors @ vectors.T > self._retriever.config.keyword_twins).tolist()
        kept: list[int] = []
        for candidate, twins in enumerate(are_twins):
            if not any(twins[earlier] for earlier in kept):
                kept.append(candidate)
        return [places[candidate] for candidate in kept]

    def taught(self, memory: Memory) -> list[list[str]]:
        assert memory.offer is not None
        places = memory.offer.entries[:, : -self._retriever.count].tolist()
        return [[self._entries[place].word for place in own if place >= 0] for own in places]

    def _names_something(self, taught: str) -> bool:
        """A trigger word and punctuation are taught too."""
        return taught != self._trigger and any(map(str.isalnum, taught))


class OwnKeywords:
    """Those of a user's list that the text tower finds in a photo. Of a path, it is asked about the last part."""

    def __init__(self, model: Model, space: Space, keywords: Sequence[str]) -> None:
        known = {form: entry for entry in model.lexicon.entries for form in (entry.plural, entry.word) if form}
        names = [_last_part(keyword) for keyword in keywords]
        prompts = [known[name].prompt if name in known else _prompt(name) for name in names]
        self._keywords, self._space = keywords, space
        self._directions = space.embed(prompts) - space.anything  # [K, E]
        # The tower would take Rex for a dinosaur, and any woman for Erika.
        taught = {entry.word for entry in model.entries} - known.keys()
        self._is_name = torch.tensor(
            [
                name in taught
                or (bool(_PEOPLE.match(keyword)) and not set(name.split()) <= model.vocabulary.ids.keys())
                for keyword, name in zip(keywords, names, strict=True)
            ]
        )
        self._mean_photo = model.decoder.adapter.embedding_mean[space.columns].float().cpu()

    def of(self, features: Features, most: int) -> list[list[str]]:
        photos = features.embedding[:, self._space.columns].float().cpu() - _HUBNESS * self._mean_photo
        return [[self._keywords[place] for place in self._pursue(photo, most)] for photo in photos]

    def _pursue(self, photo: Tensor, most: int) -> list[int]:
        """Matching pursuit: what a chosen keyword explains no longer counts, so a wolf isn't a fox and a dog too."""
        directions, is_out, chosen = self._directions.clone(), self._is_name.clone(), list[int]()
        anything = self._space.anything
        for _ in range(most):
            score, best = (directions @ photo).masked_fill(is_out, -torch.inf).max(0)
            if score < self._space.floors.keyword:
                break
            chosen.append(int(best))
            is_out[best] = True
            own = directions[best] - (directions[best] @ anything) * anything  # not what all directions share
            explained = functional.normalize(own, dim=0)
            directions -= (directions @ explained).clamp(min=0)[:, None] * explained
        return chosen


def listed(found: Sequence[str], own: Sequence[str]) -> list[str]:
    """The model's keywords that a user's list has, as the list spells them."""
    by_name = {singular(_last_part(keyword)): keyword for keyword in reversed(own)}
    return [by_name[name] for name in (singular(keyword.lower()) for keyword in found) if name in by_name]


def ranked(scores: Mapping[str, float]) -> tuple[str, ...]:
    return _distinct(sorted(scores, key=scores.__getitem__, reverse=True))


def _distinct(keywords: list[str]) -> tuple[str, ...]:
    """Without "dogs" after "dog", or "hydrant" beside "fire hydrant"."""
    parts = {singular(word) for keyword in keywords if " " in keyword for word in keyword.split()}
    by_stem: dict[str, str] = {}
    for keyword in keywords:
        by_stem.setdefault("".join(map(singular, keyword.split())), keyword)
    return tuple(keyword for stem, keyword in by_stem.items() if stem not in parts)


def _without_twins(entries: list[Entry]) -> tuple[str, ...]:
    """Without "banana bread" after "banana", but with "brown bear" after "bear", of which it is a kind."""
    kept: dict[str, set[str]] = {}
    for entry in entries:
        words = set(map(singular, entry.keyword.split()))
        if not any(words <= own or (own < words and keyword != entry.broader) for keyword, own in kept.items()):
            kept[entry.keyword] = words
    return tuple(kept)


def _last_part(keyword: str) -> str:
    return " ".join(tokenize(keyword.strip("/ ").rpartition("/")[2]))


def _prompt(name: str) -> str:
    article = f"{article_for(name)} " if name and singular(name) == name else ""
    return f"a photo of {article}{name}."
