"""Rules on what may come next. Each sets log-probabilities to minus infinity in place, and never renormalises."""

import math
from collections.abc import Callable
from functools import partial
from itertools import groupby, product

import torch
from torch import Tensor

from captioner.decoding.options import DecodeOptions
from captioner.decoding.spellings import ban_spellings
from captioner.runtime.errors import OptionError
from captioner.text.verbatim import COMMAS
from captioner.text.vocabulary import END, UNKNOWN, WORD_START, PieceVocabulary, Vocabulary

Constraint = Callable[[Tensor, Tensor], None]  # the tokens so far [B, K, t], log-probabilities [B, K, V]


def constraint_for(options: DecodeOptions, vocabulary: Vocabulary, max_length: int, device: torch.device) -> Constraint:
    """Every rule that the options ask for. Under it, each caption ends by step `max_length`."""
    prefix = vocabulary.encode(options.prefix)
    if len(prefix) > max_length:
        raise OptionError(f"The prefix has {len(prefix)} tokens, but max_length is {max_length}. Raise max_length.")
    rules: list[Constraint] = [ban_special_tokens, partial(_bound_length, options.min_length, max_length)]
    if options.no_repeat_ngram:
        rules.append(partial(_ban_repeats, options.no_repeat_ngram))
    if WORD_START in vocabulary.ids:
        rules.append(partial(_ban_blank, vocabulary.ids[WORD_START]))
    commas = [vocabulary.ids[comma] for comma in COMMAS if comma in vocabulary.ids]
    phrases = [list(doubled) for doubled in product(commas, repeat=2)]
    if options.banned and (vocabulary.verbatim or isinstance(vocabulary, PieceVocabulary)):
        rules.append(partial(ban_spellings, tuple(options.banned), vocabulary))
    else:
        phrases += [phrase for phrase in map(vocabulary.encode, options.banned) if phrase and UNKNOWN not in phrase]
    for _, equally_long in groupby(sorted(phrases, key=len), key=len):
        rules.append(partial(_ban_phrases, torch.tensor(list(equally_long), device=device)))

    def constrain(history: Tensor, log_probs: Tensor) -> None:
        if history.shape[2] < len(prefix):
            _force(prefix[history.shape[2]], log_probs)
        else:
            for rule in rules:
                rule(history, log_probs)

    return constrain


def ban_special_tokens(history: Tensor, log_probs: Tensor) -> None:
    log_probs[..., :END] = -math.inf


def _force(token: int, log_probs: Tensor) -> None:
    """A word that can only be copied, and isn't on offer, is scored as the unknown word."""
    unknown = log_probs[..., UNKNOWN].masked_fill(log_probs[..., token].isfinite(), -math.inf)
    _allow_only(token, log_probs)
    log_probs[..., UNKNOWN] = torch.maximum(log_probs[..., UNKNOWN], unknown)


def _allow_only(token: int, log_probs: Tensor) -> None:
    log_probs[..., :token] = -math.inf
    log_probs[..., token + 1 :] = -math.inf


def _bound_length(shortest: int, longest: int, history: Tensor, log_probs: Tensor) -> None:
    if history.shape[2] < shortest:
        log_probs[..., END] = -math.inf
    if history.shape[2] >= longest:
        _allow_only(END, log_probs)


def _ban_repeats(size: int, history: Tensor, log_probs: Tensor) -> None:
    if history.shape[2] >= size:
        _ban_phrases(history.unfold(2, size, 1), history, log_probs)


def _ban_phrases(phrases: Tensor, history: Tensor, log_probs: Tensor) -> None:
    """`phrases` is [P, size], or [B, K, P, size] where each caption has its own."""
    start = history.shape[2] - phrases.shape[-1] + 1
    if start >= 0:
        begun = (history[:, :, None, start:] == phrases[..., :-1]).all(3)  # [B, K, P]
        log_probs.scatter_add_(2, phrases[..., -1].expand_as(begun), torch.where(begun, -math.inf, 0.0))


def _ban_blank(space: int, history: Tensor, log_probs: Tensor) -> None:
    """A piece can be a bare space, and spaces alone are no caption."""
    if history.shape[2] == 1:
        for token in (space, END):
            log_probs[..., token].masked_fill_(history[..., 0] == space, -math.inf)
