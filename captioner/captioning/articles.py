"""Where a caption misuses "a" or "an". Guidance charges for it, and so does the reward `grounding`."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from captioner.model.folder import Model
from captioner.text.articles import AFTER_A_PHRASE, ARTICLES, leaves_a_phrase
from captioner.text.sentences import article_for
from captioner.text.vocabulary import END


class Articles:
    def __init__(self, model: Model, device: torch.device) -> None:
        def where(is_so: Callable[[str], bool]) -> Tensor:
            words = model.vocabulary.tokens[END + 1 :]
            return functional.pad(torch.tensor(list(map(is_so, words)), device=device), (END + 1, 0))  # [V]

        self.a = model.vocabulary.ids.get("a")
        self.follows_an = where(lambda word: article_for(word) == "an")
        self._opens, self._leaves = where(ARTICLES.__contains__), where(leaves_a_phrase)
        self._is_unfit = where(frozenset(model.lexicon.unfit_endings).__contains__)
        self._closes = where(AFTER_A_PHRASE.__contains__)
        self._closes[END] = True
        self.closers = self._closes.nonzero().squeeze(1)

    def cannot_close(self, tokens: Tensor) -> Tensor:
        """[..., T] -> bool [..., T]: where "a wooden" or "a red scissors" mustn't be followed by one of `closers`."""
        places = torch.arange(1, tokens.shape[-1] + 1, device=tokens.device)
        opened, left = ((places * own[tokens]).cummax(-1).values for own in (self._opens, self._leaves))
        is_within = functional.pad(opened > left, (1, -1))
        return is_within & self._is_unfit[tokens]

    def misclosed(self, tokens: Tensor) -> Tensor:
        """[..., T] -> [...]: how many such phrases a caption closes all the same."""
        return (self.cannot_close(tokens[..., :-1]) & self._closes[tokens[..., 1:]]).sum(-1)
