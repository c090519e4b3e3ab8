from dataclasses import replace

import pytest
import torch

from captioner.data.datasets.dataset import Example
from captioner.model.lexicon import Lexicon
from captioner.text.vocabulary import END, PAD
from captioner.training.rewards.grounding import Grounding
from tests.toy import random_model

WORDS = ("a", "dog", "dogs", "bus", "buses", "red", "man", "woman", "person")
EXAMPLES = [Example(0, "0", ("A woman.", "two dogs")), Example(1, "1", ("red buses",))]


@pytest.mark.parametrize(
    ("caption", "rewards"),
    [
        ("a a a", [0, 0]),
        ("a dog", [0, -1]),
        ("a red bus", [-1.2, 0]),
        ("a dog a dogs", [-1, -2]),
        ("a red", [-4.2, -4]),
        ("a buses", [-5, -4]),
        ("a man", [-1, -1]),
        ("a person", [0, -1]),
    ],
)
def test_a_caption_pays_for_what_no_reference_says_and_for_saying_it_twice(caption, rewards):
    lexicon = Lexicon(counts=(0, 0, 0, 100, 90, *[5] * 8), things=tuple(set(WORDS) - {"a", "red"}))
    lexicon = lexicon.model_copy(update={"unfit_endings": ("red", "buses")})
    model = replace(random_model(WORDS), lexicon=lexicon)
    tokens = torch.tensor([*model.vocabulary.encode(caption), END, PAD]).expand(2, 1, -1)
    assert Grounding(model, EXAMPLES)(tokens, [0, 1])[:, 0].tolist() == pytest.approx(rewards)
