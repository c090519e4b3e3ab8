"""Which words can close a phrase that "a" or "an" has opened: "a wooden table" is whole, "a wooden" isn't."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from captioner.text.word_table import Entry

ARTICLES = ("a", "an")
_PREPOSITIONS = "on in at with near by next under over behind beside to from"
AFTER_A_PHRASE = frozenset(f"{_PREPOSITIONS} is are has sits stands sitting standing that while .".split())
_BETWEEN_PHRASES = AFTER_A_PHRASE | {"of", "and", "or", "the", "for", "few", "couple", "dozen"}
_FEWEST_USES = 30
_RARELY = 0.025  # of a word's uses


def leaves_a_phrase(word: str) -> bool:
    """Whether the next word is no part of the phrase. The endings are those of a verb, as in "a man holds flowers"."""
    return word in _BETWEEN_PHRASES or word.endswith(("ing", "s"))


def learn_unfit_endings(captions: Sequence[list[str]], entries: Iterable[Entry]) -> set[str]:
    """The words that hardly ever close such a phrase: adjectives, plurals, and nouns such as "grass".

    Where the captions are too few to tell, a word table's plurals, and its words that have none, count as such.
    """
    uses, closings = Counter(chain(*captions)), Counter(chain(*map(closing_words, captions)))
    last_words = [(entry.word.split()[-1], entry.plural.rpartition(" ")[2]) for entry in entries]
    countable = {word for word, plural in last_words if plural}
    listed = {plural or word for word, plural in last_words} - countable
    candidates = listed | {word for word, count in uses.items() if count >= _FEWEST_USES}
    return {word for word in candidates - AFTER_A_PHRASE if closings[word] <= _RARELY * uses[word]}


def closing_words(words: Sequence[str]) -> Iterator[str]:
    is_open = False
    for word, following in zip(words, [*words[1:], "."], strict=False):
        if is_open and following in AFTER_A_PHRASE:
            yield word
        is_open = word in ARTICLES or (is_open and not leaves_a_phrase(word))
