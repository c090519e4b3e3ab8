"""What a model's training captions say about its words: how common they are, their case, and which name things."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
from pydantic import Field, NonNegativeInt

from captioner.runtime.settings import Settings
from captioner.text.articles import AFTER_A_PHRASE, learn_unfit_endings
from captioner.text.sentences import learn_spellings
from captioner.text.vocabulary import END, UNKNOWN, Vocabulary
from captioner.text.word_table import Entry


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A noun is known by the company it keeps, so no thing is listed: only what stands before and after one in English.
_BEFORE_A_NOUN = _words("a an the two three four some several many his her their its of with on in wearing")
_AFTER_A_NOUN = AFTER_A_PHRASE - {"over"}
_NO_THINGS = _words(
    "and background foreground distance front side top middle center edge air area day time camera view scene picture "
    "photo image other it them one two three each way lot open close inside outside back end something black white"
)
_FEWEST_USES = 5


class Lexicon(Settings):
    counts: tuple[NonNegativeInt, ...] = ()  # of each token; the end token's is the number of captions
    spellings: dict[str, str] = Field(default={})  # for `as_sentence`
    things: tuple[str, ...] = ()  # nouns, and pairs such as "fire hydrant"
    unfit_endings: tuple[str, ...] = ()  # of a phrase that "a" opens
    trigger: str = ""  # a word that only ever opens a caption
    entries: tuple[Entry, ...] = ()  # the word table

    def frequencies(self, size: int) -> np.ndarray:
        """[V]: each token's uses in a mean caption. Without counts, ids go by frequency, and Zipf's law holds."""
        if not self.counts:
            return 1 / (np.arange(size) - END).clip(min=1)
        return np.array(self.counts) / max(1, self.counts[END])


def learn_lexicon(captions: Sequence[str], vocabulary: Vocabulary, entries: Sequence[Entry] = ()) -> Lexicon:
    encoded = [[*vocabulary.encode(caption), END] for caption in captions]
    counts = np.bincount([token for ids in encoded for token in ids], minlength=len(vocabulary))
    words = [vocabulary.words(ids) for ids in encoded]

    def is_known(phrase: str) -> bool:
        return UNKNOWN not in vocabulary.encode(phrase)

    spellings = {name: spelling for name, spelling in learn_spellings(captions).items() if is_known(name)}
    return Lexicon(
        counts=tuple(counts.tolist()),
        spellings=spellings,
        things=tuple(filter(is_known, _things(words))),
        unfit_endings=tuple(sorted(filter(is_known, learn_unfit_endings(words, entries)))),
        entries=tuple(entries),
    )


def blended(old: Lexicon, old_vocabulary: Vocabulary, new: Lexicon, vocabulary: Vocabulary) -> Lexicon:
    """After fine-tuning. A word is as common as it is in either set of captions, however few the new ones are."""
    captions = max(new.counts[END], old.counts[END] if old.counts else 10**5)
    frequencies, known = new.frequencies(len(vocabulary)), vocabulary.ids_of(old_vocabulary)
    frequencies[known] = np.maximum(frequencies[known], old.frequencies(len(old_vocabulary)))
    counts = tuple(np.ceil(frequencies * captions).astype(int).tolist())
    things = tuple(dict.fromkeys(old.things + new.things))
    spellings = old.spellings | new.spellings
    return Lexicon(
        counts=counts, spellings=spellings, things=things, unfit_endings=old.unfit_endings, entries=old.entries
    )


def with_new_tokens(old: Lexicon, blend: Lexicon, vocabulary: Vocabulary) -> Lexicon:
    """After a fine-tuning that must leave other photos' guidance and confidence as they were.

    New words count as the rarest. Only punctuation is as common as in the `blend`, so that it may be repeated.
    """
    new = list(zip(vocabulary.tokens, blend.counts, strict=True))[len(old.counts) :]
    counts = (*old.counts, *(0 if any(map(str.isalnum, token)) else count for token, count in new))
    return old.model_copy(update={"counts": counts, "spellings": blend.spellings})


def _things(captions: Sequence[list[str]]) -> list[str]:
    uses = Counter(chain(*captions))
    pairs = Counter(pair for words in captions for pair in pairwise([*words, "."]))
    closing = Counter[str]()
    for (word, after), count in pairs.items():
        closing[word] += count * (after in _AFTER_A_NOUN)
    candidates = uses.keys() - _NO_THINGS - _BEFORE_A_NOUN - _AFTER_A_NOUN
    common = [word for word in candidates if uses[word] >= _FEWEST_USES]
    measures = {word for word in common if pairs[word, "of"] > 0.4 * uses[word]}  # "a group of" names no thing
    closers = {word for word in common if closing[word] > 0.3 * uses[word]} - measures

    heads = Counter(head for words in captions for head in _heads(words, closers))
    nouns = {word for word in closers if heads[word] > 0.3 * uses[word]}
    whole = {  # "decker" is only ever half of "double decker"
        word: f"{before} {word}"
        for (before, word), count in pairs.items()
        if before in candidates and count > 0.8 * uses[word]
    }
    compounds = [
        f"{whole.get(first, first)} {last}"
        for (first, last), count in pairs.items()
        if first in candidates and last in nouns
        if count >= 4 * _FEWEST_USES and count > 0.5 * min(uses[first], uses[last])
    ]
    return sorted(nouns) + sorted(compounds)


def _heads(words: list[str], closers: set[str]) -> Iterator[str]:
    """The first word that can close each phrase that a word such as "a" has opened."""
    is_open = False
    for word in words:
        if is_open and word in closers:
            yield word
        is_open = word in _BEFORE_A_NOUN or (is_open and word not in closers and word not in _AFTER_A_NOUN)
