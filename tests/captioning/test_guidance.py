"""Guided search against a plain reading of its rules, on models small enough to list every caption."""

import math
import re
from dataclasses import replace

import pytest
import torch

from captioner.captioning.format2.describing import describer_for
from captioner.captioning.people import GENDERED_WORDS
from captioner.decoding.options import DecodeOptions
from captioner.model.config import Guidance
from captioner.model.lexicon import Lexicon
from captioner.networks.config import MatcherConfig
from captioner.networks.matcher import SHARPNESS, Matcher
from captioner.text.vocabulary import END
from tests.decoding.helpers import every_caption, features, logprob_of, unpaired
from tests.toy import random_model

CPU = torch.device("cpu")


def guided(words=("a", "b", "c"), seed=0, max_length=3, things=(), **weights):
    model = random_model(words, max_length, seed)
    config = model.config.model_copy(update={"guidance": Guidance(**weights), "matcher": MatcherConfig(width=4)})
    counts = (0, 0, 0, 100, *(60, 53, 10, 5)[: len(words)])
    matcher = Matcher(config.matcher, 6, len(model.vocabulary)).eval()
    return replace(model, config=config, matcher=matcher, lexicon=Lexicon(counts=counts, things=things))


@torch.no_grad()
def describe(model, grids, **options):
    describer = describer_for([model], CPU)
    return describer.describe(describer.encode([unpaired(grids)]), DecodeOptions(**options))


def ids_of(row):
    return [token for token in row if token]


@torch.no_grad()
def score_by_hand(model, grid, ids):
    weights, expected = model.config.guidance, model.decoder.remember(unpaired(grid[None])).word_logits[0].sigmoid()
    score = logprob_of(model, grid, ids)
    for place, token in enumerate(ids[:-1]):
        support = weights.support * min(1, math.log(expected[token] / (model.lexicon.counts[token] / 100)))
        is_repeat = token in ids[:place]
        score += min(0, support) if is_repeat else support
        is_thing = model.vocabulary.tokens[token] in model.lexicon.things
        if is_thing or model.lexicon.counts[token] < 15:
            needed = 0.2 if is_thing else 0.03
            score += weights.restraint * min(0, math.log(expected[token] / needed)) - weights.repetition * is_repeat
    if weights.restraint:
        score += 3 * min(0, logprob_of(model, grid, ids) - logprob_of(model, grid, ids[:-1]) - math.log(0.1))
    return score + weights.matcher * SHARPNESS * model.matcher(torch.tensor([[ids]]), grid[None]).item()


@pytest.mark.parametrize("weight", ["support", "restraint", "repetition", "matcher"])
def test_a_wide_beam_finds_the_best_score_and_reports_the_models_own_logprob(weight):
    changed = 0
    for seed in range(3):
        model, grids = guided(seed=seed, things=("b",), **{weight: 3}), features(2, seed)
        model.decoder.word_predictor.bias.data -= 3  # so that it doubts some words
        for grid, found in zip(grids, describe(model, grids, beam=64, top=12), strict=True):
            best = sorted(every_caption(model), key=lambda ids: -score_by_hand(model, grid, ids))[:12]
            scores = [score_by_hand(model, grid, ids_of(row)) for row in found.tokens]
            assert scores == pytest.approx([score_by_hand(model, grid, ids) for ids in best], abs=1e-3)
            assert found.totals == pytest.approx([logprob_of(model, grid, ids_of(r)) for r in found.tokens], abs=1e-4)
            changed += found.totals != sorted(found.totals, reverse=True)
    assert changed


def test_specificity_replaces_the_models_weight_of_the_matcher():
    grids, own, none = features(6), guided(matcher=2), guided()
    assert [one.tokens for one in describe(own, grids)] == [one.tokens for one in describe(none, grids, specificity=2)]
    assert [one.tokens for one in describe(own, grids, specificity=0)] == [one.tokens for one in describe(none, grids)]
    assert [one.tokens for one in describe(own, grids)] != [one.tokens for one in describe(none, grids)]


def people_model(man, woman, **weights):
    """Its decoder says "man", and its word predictor gives these probabilities."""
    model = guided(("man", "woman", "person", "dog"), max_length=1, **weights)
    with torch.no_grad():
        model.decoder.output.weight.zero_()
        model.decoder.output.bias[END:] = torch.tensor([1, 0.4, 0.2, 0.1, 0.3]).log()
        model.decoder.word_predictor.bias[END + 1 :] = torch.tensor([man, woman, 0.1, 0.1]).logit()
    return model


def said(model, **options):
    [found] = describe(model, features(1), **options)
    return [model.vocabulary.decode(row) for row in found.tokens]


@pytest.mark.parametrize(
    ("man", "woman", "word"), [(0.6, 0.05, "man"), (0.3, 0.2, "person"), (0.02, 0.6, "woman"), (0.5, 0.5, "man")]
)
def test_a_gender_is_named_only_when_the_picture_settles_it(man, woman, word):
    assert said(people_model(man, woman, gender=0.8)) == [word]
    assert said(people_model(man, woman)) == ["man"]


def test_neutral_words_can_be_asked_for_and_yield_to_a_prefix_or_a_ban():
    model = people_model(0.9, 0.01)
    assert said(model, neutral=True, top=2) == ["person", "dog"]
    assert set(said(model, neutral=True, sample=True, top=30, seed=0)) == {"person", "dog"}
    assert said(model, neutral=True, prefix="man", max_length=1) == ["man"]
    assert said(model, neutral=True, banned="person") == ["dog"]


@pytest.mark.parametrize("options", [{"beam": 8}, {"sample": True, "seed": 0}])
@pytest.mark.parametrize("imagenet_classes", [False, True])
def test_neutral_wording_covers_every_gendered_word(options, imagenet_classes):
    """A model of format 2 rewords only some, and must ban the rest."""
    assert {"fireman", "sister", "cowgirl", "brother", "waitress", "grandmother"} < GENDERED_WORDS
    model = random_model((*sorted(GENDERED_WORDS), "person", "dog"), max_length=2)
    model = replace(model, config=model.config.model_copy(update={"imagenet_classes": imagenet_classes}))
    assert GENDERED_WORDS & set(" ".join(said(model, top=6, **options)).split())
    assert set(" ".join(said(model, top=6, neutral=True, **options)).split()) <= {"person", "dog"}


def test_a_phrase_that_a_opened_doesnt_end_on_an_adjective():
    def captions(**weights):
        model = guided(("a", "wooden", "table", "on"), max_length=3, support=0.01, **weights)
        lexicon = model.lexicon.model_copy(update={"unfit_endings": ("wooden",)})
        return said(replace(model, lexicon=lexicon), beam=64, top=64)

    unfinished = re.compile(r"a (\w+ )?wooden( on|$)")
    assert {"a wooden", "a wooden on", "a table wooden"} <= set(captions())
    charged = captions(articles=50)
    assert {"a wooden table", "wooden on", "a on wooden"} <= set(charged)
    assert not any(unfinished.search(text) for text in charged[:40] if text != "a on wooden")


def test_an_article_that_doesnt_fit_is_charged_for():
    def captions(**weights):
        return said(guided(("a", "owl", "cat"), max_length=2, **weights), beam=64, top=12)

    plain, charged = captions(support=0.01), captions(support=0.01, articles=50)
    assert "a owl" in plain and "a owl" not in charged[:-2]
    assert [text for text in plain if text not in ("a owl", "a a")][:9] == charged[:9]


def test_nobodys_origin_or_age_is_guessed_but_an_elephants_may_be():
    def captions(**weights):
        model = guided(("african", "woman", "elephant", "young"), max_length=2, **weights)
        return set(said(model, beam=64, top=11 if weights.get("age") else 20))

    assert {"african woman", "young woman"} <= captions(support=0.01)
    assert captions(age=0.01) == {text for text in captions(support=0.01) if "young" not in text} - {"african woman"}
