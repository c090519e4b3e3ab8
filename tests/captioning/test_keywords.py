import torch

from captioner import Captioner
from captioner.captioning.guidance import WordFacts
from captioner.captioning.keywords import _without_twins
from captioner.text.word_table import Entry
from tests import toy


def test_near_twins_go_and_kinds_stay():
    words = [Entry("child"), Entry("children"), Entry("sofa", same_as="couch"), Entry("couch"), Entry("bear")]
    words += [Entry("teddy bear"), Entry("brown bear", broader="bear"), Entry("fire hydrant"), Entry("hydrant")]
    assert _without_twins(words) == ("child", "couch", "bear", "brown bear", "fire hydrant")


def test_keywords_are_the_tables_words_that_stand_out(paired_model):
    model = Captioner.load(paired_model, "cpu")
    for colour in ("red", "purple"):  # no training photo is purple
        assert model.caption(toy.picture(colour, "black"), keywords=5).keywords == (colour,)


def test_without_a_text_tower_a_list_filters_the_models_keywords(tiny_model):
    model, picture = Captioner.load(tiny_model, "cpu"), toy.picture("red", "black")
    assert "box" in model.caption(picture, keywords=5).keywords
    assert model.caption(picture, keywords_from=["Things/Boxes", "Dog"]).keywords == ("Things/Boxes",)


def test_of_two_entries_that_the_tower_hardly_tells_apart_only_one_is_a_keyword(paired_model):
    model, picture = Captioner.load(paired_model, "cpu"), toy.picture("red", "black")
    retriever, words = model.models[0].decoder.retriever, [entry.word for entry in model.models[0].entries]
    for buffer in (retriever.vectors, retriever.usual):
        buffer[words.index("pink")] = buffer[words.index("red")]
    retriever.config = retriever.config.model_copy(update={"keyword_score": 2})
    assert model.caption(picture, keywords=5).keywords == ("red",)
    retriever.config = retriever.config.model_copy(update={"keyword_twins": 2})
    assert model.caption(picture, keywords=5).keywords == ("red", "pink")


def test_a_thing_that_the_word_predictor_expects_comes_first(paired_model, monkeypatch):
    model, picture = Captioner.load(paired_model, "cpu"), toy.picture("red", "black")
    retriever, expected = model.models[0].decoder.retriever, torch.full((1, len(model.vocabulary)), -30.0)
    expected[0, model.vocabulary.ids["green"]] = 0
    monkeypatch.setattr(WordFacts, "expected", lambda *_: expected)
    for support, first in ((0, "red"), (100, "green")):
        retriever.config = retriever.config.model_copy(update={"keyword_score": 0, "keyword_support": support})
        assert model.caption(picture, keywords=3).keywords[0] == first
