import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, islice

import pytest
import torch
from PIL import Image

from captioner import Captioner, CaptionerError, ImageError
from captioner.data.datasets.loading import load_dataset
from captioner.decoding.generation import generate
from captioner.decoding.options import DecodeOptions
from captioner.model.folder import load_model
from captioner.networks.encoders.frozen import FrozenEncoder
from captioner.runtime.errors import ModelError, OptionError
from captioner.text.vocabulary import Vocabulary
from captioner.training.feature_cache import FeatureCache
from tests import toy

PICTURES = [toy.picture(*scene) for scene in toy.SCENES]
RED = PICTURES[0]


@pytest.fixture(scope="module")
def model(tiny_model):
    return Captioner.load(tiny_model, "cpu")


def test_a_path_bytes_and_a_pil_image_give_one_caption(model, tmp_path):
    RED.save(tmp_path / "red.png")
    sources = tmp_path / "red.png", str(tmp_path / "red.png"), (tmp_path / "red.png").read_bytes(), model.encode(RED)
    assert {model.caption(source) for source in sources} == {model.caption(RED)}
    assert model.caption(RED).text == " ".join(model.caption(RED).words) == "a red box on black"


@pytest.mark.parametrize(
    "options", [{}, {"length_penalty": 2}, {"banned": "red"}, {"prefix": "The Zorblax"}, {"temperature": 3, "seed": 1}]
)
def test_logprob_is_the_teacher_forced_sum(model, options):
    best = model.caption(RED, top=3, **options)
    assert len(best.alternatives) == 2
    for caption in best, *best.alternatives:
        assert caption.logprob == pytest.approx(model.score(RED, caption.text), abs=1e-4)
        assert caption.text.startswith(options.get("prefix", "").lower())


def test_score_ranks_captions_and_explain_shows_each_step(model):
    assert model.score(RED, "A red box on black.") > model.score(RED, "a blue box on white") + 2
    tokens = model.explain(RED, "a blue zorblax")
    assert [(token.text, token.known) for token in tokens] == [
        ("a", True),
        ("blue", True),
        ("zorblax", False),
        ("<end>", True),
    ]
    assert tokens[1].rivals[0][0] == "red" and tokens[1].attention.shape == (2, 2)
    assert tokens[1].attention.sum() == pytest.approx(1)


def test_the_trace_leads_to_the_caption(model):
    steps, caption = model.trace(RED), model.caption(RED)
    candidate = next(one for one in steps[len(caption.words)] if one.fate == "ended")
    assert candidate.logprob == pytest.approx(caption.logprob)
    for step, word in zip(reversed(steps[: len(caption.words)]), reversed(caption.words), strict=True):
        candidate = [one for one in step if one.fate == "kept"][candidate.parent]
        assert candidate.text == word


@pytest.mark.parametrize("options", [{}, {"temperature": 2, "seed": 5}])
def test_batches_threads_and_single_calls_agree(model, options):
    alone = [model.caption(picture, **options).text for picture in PICTURES]
    assert [caption.text for caption in model.caption_many(PICTURES, batch_size=3, **options)] == alone
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda picture: model.caption(picture, **options).text, PICTURES)) == alone


def test_samples_vary_with_the_seed(model):
    assert len({model.caption(RED, temperature=2, seed=seed).text for seed in range(8)}) > 4


def test_caption_many_is_lazy(model):
    asked = count()
    endless = (RED for _ in asked)
    assert len(list(islice(model.caption_many(endless, batch_size=4), 5))) == 5
    assert next(asked) < 20


def test_a_bad_image_raises_in_its_place_or_is_yielded(model):
    results = model.caption_many([RED, b"no image", RED])
    assert next(results).text == "a red box on black"
    with pytest.raises(ImageError):
        next(results)
    assert [isinstance(one, ImageError) for one in model.try_caption_many([b"", RED, b""], batch_size=1)] == [1, 0, 1]


def test_running_out_of_memory_halves_the_batch(model, monkeypatch):
    expected, start = [caption.text for caption in model.caption_many(PICTURES)], model._route

    def cramped(images):
        if len(images) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return start(images)

    monkeypatch.setattr(model, "_route", cramped)
    assert [caption.text for caption in model.caption_many(PICTURES)] == expected


def test_cached_and_direct_features_give_the_same_captions(model, tiny_model, toy_data):
    saved, paths = load_model(tiny_model), [example.path for example in load_dataset(toy_data).examples]
    features = FeatureCache(FrozenEncoder(saved.config.encoder, {}, model.device)).read(paths, [0] * len(paths))
    state = saved.decoder.start(saved.decoder.remember(features.to(model.device)))
    decoded = generate(saved.decoder.step, state, saved.vocabulary, DecodeOptions(), saved.config.max_length)
    assert [caption.text for caption in model.caption_many(paths)] == list(
        map(saved.vocabulary.decode, decoded.tokens[:, 0].tolist())
    )


def test_an_ensemble_averages_its_members_and_needs_one_vocabulary(model, tiny_model, toy_run):
    members = [model, Captioner.load(toy_run / "initial", "cpu")]
    both = Captioner.load([tiny_model, toy_run / "initial"], "cpu")
    tokens = zip(*(member.explain(RED, "a red box") for member in members), strict=True)
    expected = sum(math.log((math.exp(a.logprob) + math.exp(b.logprob)) / 2) for a, b in tokens)
    assert both.score(RED, "a red box") == pytest.approx(expected, abs=1e-4)
    assert both.caption(RED).logprob == pytest.approx(both.score(RED, both.caption(RED).text), abs=1e-4)
    saved = load_model(tiny_model)
    with pytest.raises(CaptionerError, match="different vocabularies"):
        Captioner([saved, replace(saved, vocabulary=Vocabulary(saved.vocabulary.tokens[::-1]))], model.device)


def test_options_that_no_caption_can_meet_are_an_error(model):
    with pytest.raises(CaptionerError, match="No caption meets"):
        model.caption(RED, banned=model.vocabulary.tokens)
    with pytest.raises(CaptionerError, match="Choose auto, cpu, cuda or mps"):
        Captioner.load(device="tpu")


def test_confidence_is_a_standing_among_the_validation_captions(model, toy_data):
    captions = list(model.caption_many([example.path for example in load_dataset(toy_data).split("val")]))
    standings = [(n + 0.5) / 8 for n in range(8)]
    expected = [0.2 + 0.8 * (standing - 0.025) / 0.975 for standing in standings]  # one in 40 is doubtful
    assert sorted(caption.confidence for caption in captions) == pytest.approx(expected, abs=0.02)
    assert model.caption(RED, prefix="a blue box on white").doubtful


@pytest.mark.parametrize("which", ["tiny_model", "paired_model"])
def test_a_blank_or_a_spacer_has_no_confidence(request, which):
    model, bands = Captioner.load(request.getfixturevalue(which), "cpu"), Image.new("RGB", (90, 60), "white")
    bands.paste("red", (0, 20, 90, 40))
    blanks = [Image.new("RGB", (80, 64), "red"), Image.new("RGBA", (1, 1)), Image.linear_gradient("L"), bands]
    *captions, ordinary = model.caption_many([*blanks, RED], top=2)
    assert {(own.confidence, own.doubtful) for best in captions for own in (best, *best.alternatives)} == {(0, True)}
    assert ordinary.confidence > 0


def test_forced_opening_words_do_not_count_against_a_caption(model):
    plain, opened = model.caption(RED), model.caption(RED, prefix="zorblax")
    assert opened.logprob < plain.logprob - 5 and opened.text.endswith("black")
    assert opened.confidence > 0.5 * plain.confidence > 0


def test_a_sentence_keeps_the_prefix_as_typed_and_scores_as_before(model):
    assert model.caption(RED, sentence=True).text == "A red box on black."
    caption = model.caption(RED, sentence=True, prefix="Biscuit, the Box:")
    assert caption.text.startswith("Biscuit, the Box: ") and caption.text.endswith(".")
    assert caption.logprob == pytest.approx(model.score(RED, caption.text), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ban": ["man"]}, "no option 'ban'; did you mean 'banned'"),
        ({"beam": "wide"}, "beam is 'wide', but must be from 1 to 256"),
        ({"beam": 2.5}, "beam is 2.5"),
        ({"prefix": None}, "prefix is None, but should be a valid string"),
        ({"temperature": math.nan}, "temperature is nan, but must be above 0"),
        ({"prefix": "box " * 5000}, "prefix has 5,000 tokens"),
    ],
)
def test_a_wrong_option_is_named(model, options, message):
    with pytest.raises(OptionError, match=message):
        model.caption(RED, **options)


@pytest.mark.parametrize("options", [{}, {"sample": True}])
def test_weights_that_overflow_are_called_broken(tiny_model, options):
    broken = load_model(tiny_model)
    broken.decoder.output.weight.data *= 1e38
    with pytest.raises(ModelError, match="model is broken"):
        Captioner([broken], torch.device("cpu")).caption(RED, **options)


@pytest.mark.parametrize("method", ["caption_many", "try_caption_many"])
@pytest.mark.parametrize("mistake", [{"beem": 3}, {"beam": 0}, {"batch_size": 0}, {"language": "xx"}])
def test_a_mistake_is_raised_by_the_call_and_not_by_the_first_caption(model, method, mistake):
    with pytest.raises(OptionError):
        getattr(model, method)(PICTURES, **mistake)
