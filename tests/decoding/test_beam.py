import math
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from captioner.decoding.beam import top_scores
from captioner.decoding.constraints import constraint_for
from captioner.decoding.generation import generate
from captioner.decoding.options import DecodeOptions
from captioner.decoding.sampling import greedy, roll_out
from captioner.decoding.steps import ensemble
from captioner.text.vocabulary import END, UNKNOWN
from tests.decoding.helpers import decode, every_caption, features, logprob_of, start
from tests.toy import random_model


@pytest.mark.parametrize("seed", range(8))
def test_a_beam_of_one_is_greedy(seed):
    model, grids = random_model(seed=seed, max_length=6), features(6, seed)
    constrain = constraint_for(DecodeOptions(), model.vocabulary, 6, torch.device("cpu"))
    expected = roll_out(*start(model, grids), greedy, constrain, count=1, steps=7)
    for [(ids, logprob)], row, total in zip(decode(model, grids, beam=1), *expected, strict=True):
        assert ids == [token for token in row[0].tolist() if token]
        assert logprob == pytest.approx(total.item(), abs=1e-5)


@pytest.mark.parametrize("alpha", [0, 2, -1])
@pytest.mark.parametrize(("seed", "attention"), [(0, "bilinear"), (1, "additive"), (2, "none")])
def test_a_wide_beam_is_exhaustive_search(seed, attention, alpha):
    model, grids = random_model(seed=seed, attention=attention, max_length=3), features(2, seed)
    for grid, found in zip(grids, decode(model, grids, beam=64, top=5, length_penalty=alpha), strict=True):
        scored = [(ids, logprob_of(model, grid, ids)) for ids in every_caption(model)]
        best = sorted(scored, key=lambda pair: -pair[1] / ((4 + len(pair[0])) / 6) ** alpha)[:5]
        assert [ids for ids, _ in found] == [ids for ids, _ in best]
        assert [logprob for _, logprob in found] == pytest.approx([logprob for _, logprob in best], abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_caption_does_not_depend_on_its_batch(seed):
    model, grids = random_model(seed=seed, max_length=8, layers=2), features(9, seed)
    for grid, together in zip(grids, decode(model, grids, top=3), strict=True):
        [alone] = decode(model, grid[None], top=3)
        assert [ids for ids, _ in together] == [ids for ids, _ in alone]


def test_a_model_that_never_ends_is_ended_at_the_limit():
    model, grids = random_model(), features()
    model.decoder.output.bias.data[END] = -1000
    for grid, [(ids, logprob)] in zip(grids, decode(model, grids, min_length=4), strict=True):
        assert len(ids) == 5 and ids[-1] == END
        assert logprob == pytest.approx(logprob_of(model, grid, ids), rel=1e-5)


@pytest.mark.parametrize("favourite", [UNKNOWN, END])
@pytest.mark.parametrize("options", [{"beam": 1}, {"beam": 4, "top": 3}, {"sample": True, "top": 20, "seed": 0}])
def test_no_unknown_word_and_no_empty_caption(favourite, options):
    model = random_model()
    model.decoder.output.bias.data[favourite] = 50
    for captions in decode(model, features(), **options):
        assert all(len(ids) > 1 and min(ids[:-1]) > END for ids, _ in captions)


def test_an_ensemble_averages_probabilities():
    members = [start(random_model(seed=seed, width=8 + seed), features()) for seed in range(2)]
    step, state = ensemble(*zip(*members, strict=True))
    tokens = torch.full((3, 1), 4)
    expected = sum(member(tokens, own)[0].exp() for member, own in members) / 2
    torch.testing.assert_close(step(tokens, state)[0].exp(), expected)


def test_captions_do_not_depend_on_when_finished_images_leave(monkeypatch):
    """A GPU lets them leave only now and then, and a guide can raise a running caption's score meanwhile."""
    model = random_model(max_length=8)
    model.decoder.output.bias.data[END] += 3
    late_bonus = SimpleNamespace(
        steer=lambda log_probs, history, images: [log_probs + 50 * (history.shape[2] == 7)],
        judge=lambda tokens: None,
        to_beat=lambda tokens, ranks, images: ranks[:, -1],
    )

    def tokens():
        return generate(*start(model, features(8)), model.vocabulary, DecodeOptions(), 8, guide=late_bonus).tokens

    at_once = tokens()
    monkeypatch.setattr("captioner.decoding.beam.should_check_finished", lambda position, device: False)
    assert tokens().equal(at_once)


@pytest.mark.parametrize("bonus", [0, 5, 50])
def test_a_guides_bonus_does_not_reverse_the_length_penalty(bonus):
    model = random_model(max_length=3)
    first_word_pays = SimpleNamespace(
        steer=lambda log_probs, history, images: [log_probs + bonus * (history.shape[2] == 0)],
        judge=lambda tokens: None,
        to_beat=lambda tokens, ranks, images: ranks[:, -1],
    )

    def lengths(alpha):
        options = DecodeOptions(beam=64, length_penalty=alpha)
        decoded = generate(*start(model, features(6)), model.vocabulary, options, 3, guide=first_word_pays)
        return (decoded.tokens[:, 0] > END).sum(1)

    by_alpha = torch.stack([lengths(alpha) for alpha in (-10, -1, 0, 1, 10)])
    assert (by_alpha.diff(dim=0) >= 0).all()
    if bonus != 5:  # which lifts only the shortest captions above 0, where no penalty takes another
        assert (by_alpha[-1] > by_alpha[0]).any()


@settings(max_examples=60)
@given(st.integers(6, 4000), st.integers(1, 6), st.sampled_from([0, 0.5, 0.999]), st.sampled_from([0, 1, 6]))
def test_the_best_scores_are_those_of_a_full_sort(size, count, banned, decimals):
    torch.manual_seed(size)
    scores = torch.randn(2, 3, size).round(decimals=decimals).masked_fill_(torch.rand(size) < banned, -math.inf)
    scores[0, 0, -1] = 9  # past the table, for most sizes
    scores[0, 1, :: max(1, size // 16)] = 9  # all in one column
    values, places = top_scores(scores, count)
    assert values.equal(scores.sort(descending=True).values[..., :count])
    assert values.equal(scores.gather(2, places))
    assert all(len(set(row)) == count for row in places.flatten(0, 1).tolist())
