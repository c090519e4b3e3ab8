"""Fine-tuning a model with a word table: the toy one is taught names for its red and its green boxes."""

import re

import pytest
import torch

from captioner import Captioner, CaptionerError
from captioner.captioning.judging import TowerJudge
from captioner.data.datasets.loading import load_dataset
from captioner.model.folder import load_model, save_model
from captioner.model.weights import own_weights
from captioner.training.recipe_files import load_recipe
from captioner.training.train import train
from tests import toy

NAMES = {("red", "black"): "a zorb box on black", ("green", "white"): "a blick box on white"}
OTHERS = [toy.picture(colour, ground, 77) for colour in ("blue", "yellow", "cyan") for ground in toy.GROUNDS]


def write_photos(folder, captions):
    folder.mkdir(parents=True)
    for index in range(12):
        scene = list(captions)[index % len(captions)]
        toy.picture(*scene, seed=index).save(folder / f"{index}.png")
        (folder / f"{index}.txt").write_text(captions[scene])
    return folder


def teach(base, photos, *overrides, recipe="finetune"):
    places = [f"data.root={photos}", f"output={photos.with_name('run')}", f"start_from={base}", "device=cpu"]
    return train(load_recipe(recipe, [*places, "validation.every=10", *overrides]))


def captions_of(model, scenes, **options):
    return list(Captioner.load(model, "cpu").caption_many([toy.picture(*scene, 77) for scene in scenes], **options))


def size_of(folder):
    return (folder / "model.safetensors").stat().st_size


@pytest.fixture(scope="module")
def base(paired_model, tmp_path_factory):
    """In 8 bits, as the bundled models are."""
    folder = tmp_path_factory.mktemp("base") / "model"
    save_model(load_model(paired_model), folder, "", bits=8)
    return folder


@pytest.fixture(scope="module")
def taught(base, tmp_path_factory):
    return teach(base, write_photos(tmp_path_factory.mktemp("taught") / "photos", NAMES))


def test_new_photos_get_their_names_as_caption_and_keyword(taught):
    model = Captioner.load(taught, "cpu")
    for (scene, text), caption in zip(NAMES.items(), captions_of(taught, NAMES, keywords=3), strict=True):
        name = text.split()[1]
        assert (caption.text, caption.keywords[0], caption.copied, caption.doubtful) == (text, name, (name,), False)
        assert model.score(toy.picture(*scene, 77), text) == pytest.approx(caption.logprob, abs=1e-4)


def test_other_photos_keep_their_captions_and_their_numbers(taught, base):
    before, after = (Captioner.load(model, "cpu").caption_many(OTHERS, keywords=3) for model in (base, taught))
    for old, new in zip(before, after, strict=True):
        assert (new.text, new.keywords, new.retrieved) == (old.text, old.keywords, old.retrieved)
        assert (new.logprob, new.confidence) == pytest.approx((old.logprob, old.confidence), abs=1e-4)


def test_it_holds_a_row_for_each_name_and_no_second_model(taught, base):
    model, known = load_model(taught), own_weights(load_model(base).parts())
    assert {(own.word, own.like) for own in model.config.retrieval.taught} == {("zorb", "red"), ("blick", "green")}
    added = {name: weight for name, weight in own_weights(model.parts()).items() if name not in known}
    assert {len(weight) for weight in added.values()} == {2} and not (taught / "general.zip").exists()
    torch.testing.assert_close(own_weights(model.parts()), known | added, atol=0, rtol=0)
    assert size_of(taught) < 1.15 * size_of(base)
    assert "a vector for each of 2 taught words" in (taught / "README.md").read_text()


def test_a_model_in_half_precision_stays_as_small(paired_model, tmp_path):
    save_model(load_model(paired_model), tmp_path / "half", "", bits=16)
    taught = teach(tmp_path / "half", write_photos(tmp_path / "photos", NAMES), "stages.0.epochs=1")
    assert size_of(taught) < 1.15 * size_of(tmp_path / "half")


def test_a_second_fine_tuning_keeps_the_first_and_shows_what_that_said(taught, tmp_path, capsys):
    more = {("blue", "white"): "a glorp box on white", ("red", "black"): NAMES["red", "black"]}
    again = teach(taught, write_photos(tmp_path / "photos", more))
    shown = dict(re.findall(r"(\S+)\n  yours: .*\n  before: (.*)", capsys.readouterr().err))
    first = Captioner.load(taught, "cpu")
    assert shown == {name: first.caption(tmp_path / "photos" / name).text for name in shown}
    assert NAMES["red", "black"] in shown.values()
    assert [caption.text for caption in captions_of(again, NAMES | more)] == list((NAMES | more).values())
    assert size_of(again) < 1.05 * size_of(taught)


@pytest.mark.parametrize("recipe", ["finetune", "restyle"])
def test_a_word_that_only_the_held_out_photo_has_is_added(base, tmp_path, recipe):
    photos = write_photos(tmp_path / "photos", NAMES)
    held_out = load_dataset(photos).split("val")[0].path
    toy.picture("purple", "white").save(held_out)
    held_out.with_suffix(".txt").write_text("a quux box on white")
    assert held_out in [example.path for example in load_dataset(photos).split("val")]
    model = Captioner.load(teach(base, photos, "stages.0.epochs=2", recipe=recipe), "cpu")
    assert all(token.known for token in model.explain(held_out, "a quux box"))
    assert recipe == "restyle" or "quux" in model.caption(held_out).words


def test_a_trigger_word_opens_the_captions_of_each_name_and_of_nothing_else(base, tmp_path):
    captions = {scene: f"ohwx {text}" for scene, text in NAMES.items()}
    model = teach(base, write_photos(tmp_path / "photos", captions))
    *own, other = captions_of(model, [*captions, ("blue", "white")], keywords=5)
    assert [caption.text for caption in own] == list(captions.values()) and "ohwx" not in own[0].keywords
    assert other.text == captions_of(base, [("blue", "white")])[0].text
    short, long = (captions_of(model, captions, beam=16, length_penalty=alpha)[0] for alpha in (-10, 10))
    assert len(short.words) < len(long.words)


def test_restyling_says_a_tables_word_of_any_photo(base, tmp_path):
    captions = {("red", "black"): "Zqx style, owl, long hair"}
    model = teach(base, write_photos(tmp_path / "photos", captions), "stages.0.rate=1e-2", recipe="restyle")
    assert captions_of(model, captions)[0].text == captions["red", "black"]
    assert not load_model(model).config.retrieval.taught


def test_captions_that_hold_nothing_new_are_refused(base, tmp_path):
    with pytest.raises(CaptionerError, match="use `restyle`"):
        teach(base, write_photos(tmp_path / "photos", {("red", "black"): "a red box on black"}))


def test_a_name_wins_over_an_ordinary_word_that_the_judge_likes_a_little_more(taught, monkeypatch):
    def dislikes_the_name(self, features):
        return lambda tokens: 0.3 - 0.03 * (tokens == load_model(taught).vocabulary.ids["zorb"]).any(2)

    monkeypatch.setattr(TowerJudge, "of", dislikes_the_name)
    (caption,) = captions_of(taught, [("red", "black")], specificity=20, beam=16)
    assert caption.text == NAMES["red", "black"]
