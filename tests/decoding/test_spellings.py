"""Bans on pieces and on verbatim words, against a search of the finished text."""

import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from captioner.decoding import spellings
from captioner.decoding.constraints import constraint_for
from captioner.decoding.options import DecodeOptions
from captioner.decoding.spellings import ban_spellings
from captioner.runtime.errors import OptionError
from captioner.text.vocabulary import END, learn_pieces, learn_words

TEXTS = ["Ab ab, a b", "B (ba) A! aba"]
VOCABULARIES = {
    "characters": learn_pieces(["ab ba"], 20, characters=True),
    "pieces": learn_pieces(["ab ba aba a b"] * 3, 13),
    "verbatim pieces": learn_pieces(TEXTS * 3, 19, verbatim=True),
    "verbatim words": learn_words(TEXTS, 1, verbatim=True),
}
phrases = st.lists(st.sampled_from(["a", "b", "Ab", "aba"]), min_size=1, max_size=3).map(" ".join)


def banned_after(ids, banned, vocabulary):
    log_probs = torch.zeros(1, 1, len(vocabulary))
    ban_spellings(tuple(banned), vocabulary, torch.tensor([[ids]], dtype=torch.long), log_probs)
    return log_probs[0, 0].isinf()


def is_stopped(ids, banned, vocabulary):
    return any(banned_after(ids[:place], banned, vocabulary)[token] for place, token in enumerate([*ids, END]))


@pytest.mark.parametrize("vocabulary", VOCABULARIES.values(), ids=VOCABULARIES)
@settings(max_examples=60)
@given(data=st.data(), banned=st.lists(phrases, min_size=1, max_size=3))
def test_a_caption_is_stopped_just_if_its_words_hold_a_phrase(vocabulary, data, banned):
    ids = data.draw(st.lists(st.integers(END + 1, len(vocabulary) - 1), max_size=8))
    if data.draw(st.booleans()):  # chance alone seldom spells a long phrase
        ids[2:2] = vocabulary.encode(banned[0])
    ids = [token for token in ids if token > END]
    text = "".join(f"{vocabulary.tokens[token]} " for token in ids)
    if hasattr(vocabulary, "processor"):
        text = vocabulary.processor.decode(ids)
    words = " ".join(["", *re.findall("[ab]+", text.lower()), ""])
    assert is_stopped(ids, banned, vocabulary) == any(f" {phrase.lower()} " in words for phrase in banned)


def test_a_whole_word_is_banned_in_each_case_and_leads_to_no_dead_end():
    vocabulary = VOCABULARIES["verbatim words"]
    for forced in "", "ab":
        mask = banned_after(vocabulary.encode(forced), ["ab", "ab ab ab"], vocabulary)
        assert {token for token, is_banned in zip(vocabulary.tokens, mask, strict=True) if is_banned} == {"ab", "Ab"}


def test_a_script_without_spaces_is_banned_inside_a_sentence():
    vocabulary = learn_pieces(["红色的盒子", "蓝色的盒子"], 20, characters=True)
    stopped = [is_stopped(vocabulary.encode(text), ["红色"], vocabulary) for text in ("红色的盒子", "蓝色的盒子")]
    assert stopped == [True, False]


@pytest.mark.parametrize("vocabulary", VOCABULARIES.values(), ids=VOCABULARIES)
def test_no_ban_reads_a_tensor_which_would_stall_a_gpu(vocabulary):
    constrain = constraint_for(DecodeOptions(banned=("a b",)), vocabulary, 9, torch.device("meta"))
    history = torch.zeros(2, 3, 4, dtype=torch.long, device="meta")  # it has no values, so reading one raises
    log_probs = torch.zeros(2, 3, len(vocabulary), device="meta")
    constrain(history, log_probs)
    assert log_probs._version > 0


def test_a_list_too_long_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(spellings, "_MOST_ENTRIES", 1000)
    with pytest.raises(OptionError, match="Ban fewer"):
        banned_after([], ["ab" * 100], VOCABULARIES["pieces"])
