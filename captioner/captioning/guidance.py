"""Steering beam search by the picture. It changes which caption wins, and not the probability of any."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from captioner.captioning.articles import Articles
from captioner.captioning.judging import Fit, Judge
from captioner.captioning.people import AGES, GENDERS, Trait
from captioner.decoding.options import DecodeOptions
from captioner.model.folder import Model
from captioner.networks.memory import Memory
from captioner.text.vocabulary import END

_NO_THINGS = ("activity", "occasion", "graphic")  # their words are also verbs and everyday wording


class WordFacts:
    """What guidance and confidence need to know of a model's vocabulary, worked out once."""

    def __init__(self, model: Model, device: torch.device, genders: tuple[dict[str, str], ...] = GENDERS) -> None:
        vocabulary, weights, self.model = model.vocabulary, model.config.guidance, model
        retrieval = model.config.retrieval
        self.frequencies = model.lexicon.frequencies(len(vocabulary))
        frequencies = torch.from_numpy(self.frequencies).float().to(device)
        self.usual = frequencies.clamp(1e-6, 1).log()  # [V]: about the log of the word predictor's mean
        self.rarity = rarities(frequencies)
        self.gender, self.age = Trait(genders, vocabulary, device), Trait(AGES, vocabulary, device)
        self.trigger = vocabulary.ids.get(model.lexicon.trigger) if model.lexicon.trigger else None
        self.is_thing = torch.zeros(len(vocabulary), dtype=torch.bool, device=device)
        self.is_thing[[vocabulary.ids[thing] for thing in model.lexicon.things if thing in vocabulary.ids]] = True
        self.is_content = self.is_thing | (frequencies < weights.grammar)
        self.is_content[: END + 1] = False
        self.articles = Articles(model, device)
        self.is_listed = torch.zeros_like(self.is_thing)
        self.is_listed[[vocabulary.ids[word] for word in _listed_things(model) if word in vocabulary.ids]] = True
        names = {own.word for own in retrieval.taught if own.like != own.word} if retrieval else set()
        self.taught_names = torch.tensor([vocabulary.ids[name] for name in names], dtype=torch.long, device=device)
        self.needed = torch.where(self.is_thing, weights.expected_thing, weights.expected_word).log()

    def expected(self, word_logits: Tensor) -> Tensor:
        """[B, G] -> [B, V]: the log of the share of captions that would hold each word; the usual for a copied one."""
        rest = self.usual[word_logits.shape[1] :].expand(len(word_logits), -1)
        return torch.cat([functional.logsigmoid(word_logits.float()), rest], dim=1)


def _listed_things(model: Model) -> set[str]:
    """The word table's things that have a word of their own, but for any that was taught as a name."""
    things = [entry for entry in model.lexicon.entries if entry.kind not in _NO_THINGS]
    taught = {entry.word for entry in model.entries[len(model.lexicon.entries) :]}
    return {form for entry in things for form in (entry.word, entry.plural)} - taught


def rarities(frequencies: Tensor) -> Tensor:
    """[V], from each word's rank by frequency: "a" counts for nothing, "zebra" for much."""
    order = frequencies[END + 1 :].argsort(descending=True, stable=True)
    return functional.pad((order.argsort() + 1).log().square(), (END + 1, 0))


class PictureGuide:
    """A `Guide` for B images, by their model's `Guidance`."""

    def __init__(
        self, facts: WordFacts, memory: Memory, options: DecodeOptions, judge: Judge | None, fit: Fit | None
    ) -> None:
        self.facts, self.weights, self._fit = facts, facts.model.config.guidance, fit
        specificity = self.weights.matcher if options.specificity is None else options.specificity
        self._reranking = specificity * judge.sharpness if judge else 0
        self._forced = len(facts.model.vocabulary.split(options.prefix))
        self.is_needed = bool(options.neutral or self._reranking or facts.trigger or self.weights.steers)

        expected = None if memory.word_logits is None else facts.expected(memory.word_logits)
        nothing = torch.zeros(len(memory.summary), len(facts.usual), device=facts.usual.device)
        support, doubt = (nothing, nothing) if expected is None else self._support_and_doubt(expected)
        if memory.nearness is not None:
            doubt = doubt + self._absence(memory.nearness)
        self.first_use = support + doubt  # [B, V]: added to a token's score
        self.later_use = support.clamp(max=0) + doubt - self.weights.repetition * facts.is_content  # once it is said
        self.misfits_after_a = facts.articles.follows_an.expand_as(nothing)  # [B, V]

        self._guesses: dict[Trait, Tensor] = {}  # [B, words]: those to avoid
        for trait, sureness in ((facts.gender, self.weights.gender), (facts.age, self.weights.age)):
            if trait is facts.gender and options.neutral:
                self._guesses[trait] = torch.ones_like(nothing[:, trait.words], dtype=torch.bool)
            elif sureness and expected is not None:
                self._guesses[trait] = trait.guesses(expected.exp(), sureness, self.weights.both_present)

    def steer(self, log_probs: Tensor, history: Tensor, images: Tensor) -> list[Tensor]:
        if history.shape[2] < self._forced:
            return [log_probs]
        weights, scores = self.weights, log_probs + self.first_use[images, None]
        repeated = self.later_use[images[:, None, None], history]
        scores.scatter_(2, history, log_probs.gather(2, history) + repeated)
        if weights.restraint:  # or breaking off would escape each doubt
            surprise = (math.log(weights.usual_ending) - log_probs[..., END]).clamp(min=0)
            scores[..., END] -= weights.breaking_off * surprise
        if weights.articles and history.shape[2] and self.facts.articles.a is not None:
            self._charge_for_articles(scores, history, images, self.facts.articles.a)
        if self.facts.trigger:
            _keep_first(self.facts.trigger, history.shape[2], scores)
        for trait, guesses in self._guesses.items():
            trait.reword(scores, guesses[images])
        return self._banks(scores, history, images)

    def judge(self, tokens: Tensor) -> Tensor | None:
        """A judge has never heard a taught name, and on its own would prefer the ordinary word."""
        if not (self._fit and self._reranking):
            return None
        names_said = (tokens[..., None] == self.facts.taught_names).any(2).sum(2)
        return self._reranking * (self._fit(tokens) + self.weights.taught_fit * names_said)

    def to_beat(self, tokens: Tensor, ranks: Tensor, images: Tensor) -> Tensor:
        return ranks[:, -1]  # the judge may prefer any of them

    def _charge_for_articles(self, scores: Tensor, history: Tensor, images: Tensor, a: int) -> None:
        articles, charge = self.facts.articles, self.weights.articles
        after_a = history[..., -1:] == a  # [B, K, 1]
        scores.addcmul_(after_a.float(), self.misfits_after_a[images, None].float(), value=-charge)
        if self.facts.model.lexicon.unfit_endings:
            scores[..., articles.closers] -= charge * articles.cannot_close(history)[..., -1:]

    def _needed(self) -> Tensor:
        return self.facts.needed

    def _support_and_doubt(self, expected: Tensor) -> tuple[Tensor, Tensor]:
        """[B, V] each. The word predictor knows nothing of the words that can only be copied."""
        support = self.weights.support * (expected - self.facts.usual).clamp(max=self.weights.most_support)
        support[:, : END + 1] = 0
        doubt = self.weights.restraint * (expected - self._needed()).clamp(max=0) * self.facts.is_content
        doubt[:, self.facts.model.decoder.output.out_features :] = 0
        return support, doubt

    def _absence(self, nearness: Tensor) -> Tensor:
        scores = nearness.clamp(self.weights.absent_score, self.weights.present_score)
        return self.weights.absence * (scores - self.weights.present_score) * self.facts.is_listed

    def _banks(self, scores: Tensor, history: Tensor, images: Tensor) -> list[Tensor]:
        return [scores]


def _keep_first(trigger: int, position: int, scores: Tensor) -> None:
    """In place, on scores [B, K, V]: a caption opens with its trigger word wherever it can, and never repeats it."""
    if position:
        scores[..., trigger] = -math.inf
    else:
        own = scores[..., trigger].clamp(max=0)
        scores.masked_fill_(own.isfinite()[..., None], -math.inf)
        scores[..., trigger] = own
