"""What a model's training captions say about its words: how common they are, their case, and which name things."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from pydantic import Field, NonNegativeInt

from captioner.data.sentences import learn_spellings
from captioner.data.vocabulary import END, Vocabulary
from captioner.runtime.settings import Settings


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A noun is known by the company it keeps, so no thing is listed: only what stands before and after one in English.
_BEFORE_A_NOUN = _words("a an the two three four some several many his her their its of with")
_AFTER_A_NOUN = _words(
    "on in at with near by next is are that under behind beside while to from has sits stands sitting standing ."
)
_NO_THINGS = _words(
    "background foreground distance front side top middle center edge air area day time camera view scene picture "
    "photo image other it them one two three each way lot open close inside outside back end something black white"
)
_FEWEST_USES = 5


class Lexicon(Settings):
    counts: tuple[NonNegativeInt, ...] = ()  # of each token; the end token's is the number of captions
    spellings: dict[str, str] = Field(default={})  # for `as_sentence`
    things: tuple[str, ...] = ()  # nouns, and pairs such as "fire hydrant"

    def frequencies(self, size: int) -> np.ndarray:
        """[V]: each token's uses in a mean caption. Without counts, ids go by frequency, and Zipf's law holds."""
        if not self.counts:
            return 1 / (np.arange(size) - END).clip(min=1)
        return np.array(self.counts) / max(1, self.counts[END])


def learn_lexicon(captions: Sequence[str], vocabulary: Vocabulary) -> Lexicon:
    encoded = [[*vocabulary.encode(caption), END] for caption in captions]
    counts = np.bincount([token for ids in encoded for token in ids], minlength=len(vocabulary))
    things = _things([vocabulary.words(ids) for ids in encoded])
    known = tuple(thing for thing in things if all(vocabulary.ids.get(word, 0) > END for word in thing.split()))
    return Lexicon(counts=tuple(counts.tolist()), spellings=learn_spellings(captions), things=known)


def blended(old: Lexicon, old_size: int, new: Lexicon) -> Lexicon:
    """After fine-tuning. A word is as common as it is in either set of captions, however few the new ones are."""
    captions = max(new.counts[END], old.counts[END] if old.counts else 10**5)
    frequencies = new.frequencies(len(new.counts))
    frequencies[:old_size] = np.maximum(frequencies[:old_size], old.frequencies(old_size))
    counts = tuple(np.ceil(frequencies * captions).astype(int).tolist())
    things = tuple(dict.fromkeys(old.things + new.things))
    return Lexicon(counts=counts, spellings=old.spellings | new.spellings, things=things)


def _things(captions: Sequence[list[str]]) -> list[str]:
    uses, opened, closed, measures = (Counter[str]() for _ in range(4))
    pairs = Counter[tuple[str, str]]()
    for words in captions:
        pairs.update(pairwise(words))
        for before, word, after in zip(["", *words], words, [*words[1:], "."], strict=False):
            uses[word] += 1
            opened[word] += before in _BEFORE_A_NOUN
            closed[word] += after in _AFTER_A_NOUN
            measures[word] += after == "of"  # "a group of" names no thing
    candidates = uses.keys() - _NO_THINGS - _BEFORE_A_NOUN - _AFTER_A_NOUN
    ends_a_phrase = {
        word
        for word in candidates
        if uses[word] >= _FEWEST_USES and closed[word] > 0.3 * uses[word] and measures[word] < 0.4 * uses[word]
    }
    nouns = [word for word in ends_a_phrase if opened[word] > 0.15 * uses[word]]
    compounds = [
        f"{first} {last}"
        for (first, last), count in pairs.items()
        if last in ends_a_phrase and first in candidates and opened[first] > 0.3 * uses[first]
        if count >= 4 * _FEWEST_USES and count > 0.5 * min(uses[first], uses[last]) and not last.endswith("ing")
    ]
    return sorted(nouns) + sorted(compounds)
