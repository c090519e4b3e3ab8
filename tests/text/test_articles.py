import random
from dataclasses import replace

import pytest
import torch

from captioner.captioning.articles import Articles
from captioner.text.articles import closing_words, learn_unfit_endings
from captioner.text.vocabulary import END
from captioner.text.word_table import Entry
from tests.toy import random_model


@pytest.mark.parametrize(
    ("caption", "closing"),
    [
        ("a wren sitting on a wooden", ["wren", "sitting", "wooden"]),
        ("an owl in the grass", ["owl"]),
        ("a man holds flowers in a snow covered field", ["field"]),
        ("a pair of scissors on white paper", []),
        ("a few people at a red scissors", ["scissors"]),
    ],
)
def test_the_words_that_close_a_phrase(caption, closing):
    assert list(closing_words(caption.split())) == closing


def test_unfit_endings_come_from_the_captions_and_else_from_the_table():
    captions = 40 * [["a", "wooden", "table", "in", "the", "grass"], ["a", "sheep", "in", "grass"]]
    entries = [Entry("sheep"), Entry("thyme"), Entry("tea pot", "tea pots")]
    assert learn_unfit_endings(captions, entries) - {"a", "the"} == {"wooden", "grass", "thyme", "pots"}


def test_the_tensors_count_what_the_words_do():
    words, unfit = ("a", "an", "wooden", "dogs", "table", "on", "of", "holding"), ("wooden", "dogs")
    model, draw = random_model(words), random.Random(0)
    model = replace(model, lexicon=model.lexicon.model_copy(update={"unfit_endings": unfit}))
    captions = [draw.choices(words, k=14) for _ in range(300)]
    tokens = torch.tensor([[*model.vocabulary.encode(" ".join(own)), END] for own in captions])
    expected = [sum(word in unfit for word in closing_words(own)) for own in captions]
    assert Articles(model, torch.device("cpu")).misclosed(tokens).tolist() == expected and max(expected) > 1
