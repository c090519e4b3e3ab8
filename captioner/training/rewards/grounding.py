"""A reward against saying what isn't there. CIDEr pays for a right word, but hardly charges for a wrong one."""

from collections.abc import Sequence

import torch
from torch import Tensor

from captioner.captioning.guidance import WordFacts
from captioner.captioning.people import NEUTRAL_WORDS
from captioner.data.datasets.dataset import Example
from captioner.model.folder import Model
from captioner.text.plurals import singular
from captioner.text.vocabulary import PAD

_OTHER_WORD = 0.2  # of a thing's cost: references often leave out a colour or a pose that is true
_UNFINISHED_PHRASE = 4


class Grounding:
    """Minus 1 for each thing that a caption repeats, or names although none of its image's references does.

    An unfinished phrase costs more than that, or "on a wooden" would be the safe way to say "on a wooden table".
    """

    def __init__(self, model: Model, examples: Sequence[Example]) -> None:
        vocabulary, facts = model.vocabulary, WordFacts(model, torch.device("cpu"))
        self._vocabulary, self._examples = vocabulary, examples
        self._articles, ids = facts.articles, vocabulary.ids
        self._costs = torch.where(facts.is_thing, 1, _OTHER_WORD * facts.is_content)  # [V]
        self._singulars = torch.tensor(
            [ids.get(singular(token), ids.get(token, PAD)) for token in vocabulary.tokens]
        )  # [V]

    def __call__(self, tokens: Tensor, images: Sequence[int]) -> Tensor:
        """[B, K, T] -> [B, K]"""
        said = tokens.cpu()
        has_references = torch.tensor([bool(self._examples[image].captions) for image in images])[:, None, None]
        words = self._singulars[said]
        is_true = torch.stack(
            [torch.isin(own, self._supported(image)) for own, image in zip(words, images, strict=True)]
        )
        is_repeated = (words[..., :, None] == words[..., None, :]).tril(-1).any(-1)
        unfounded = (self._costs[said] * (is_repeated | (~is_true & has_references))).sum(2)
        return -unfounded - _UNFINISHED_PHRASE * self._articles.misclosed(said)

    def _supported(self, image: int) -> Tensor:
        """Where the references see a woman, "a person" is true too."""
        words = {word for caption in self._examples[image].captions for word in self._vocabulary.split(caption)}
        words |= {NEUTRAL_WORDS[word] for word in words & NEUTRAL_WORDS.keys()}
        return self._singulars[[self._vocabulary.ids.get(word, PAD) for word in words]]
