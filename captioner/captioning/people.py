"""Saying "a person" where a gender or an age would be a guess, and nothing of where people come from."""

import math

import torch
from torch import Tensor

from captioner.text.vocabulary import Vocabulary


def _table(**words_by_replacement: str) -> dict[str, str]:
    """Each word, and what to say in its place."""
    return {word: neutral for neutral, words in words_by_replacement.items() for word in words.split()}


_MALE = _table(
    person="man guy male gentleman dude father dad daddy husband groom bridegroom boyfriend brother uncle nephew "
    "grandfather grandpa king prince cowboy businessman policeman fisherman fireman mailman postman workman handyman "
    "repairman salesman serviceman horseman sportsman craftsman batsman baseman doorman spokesman waiter monk",
    people="men guys males gentlemen dudes fathers dads husbands grooms groomsmen brothers cowboys businessmen "
    "policemen fishermen firemen workmen servicemen horsemen sportsmen waiters monks",
    child="boy lad son grandson schoolboy",
    children="boys lads sons schoolboys",
    their="his",
    them="him",
    someone="he",
    themselves="himself",
)
_FEMALE = _table(
    person="woman lady female gal mother mom mum mommy mama wife bride bridesmaid girlfriend sister aunt niece "
    "grandmother grandma granny queen princess cowgirl businesswoman policewoman saleswoman horsewoman sportswoman "
    "waitress actress hostess stewardess ballerina housewife maid nun",
    people="women ladies females gals mothers moms wives brides bridesmaids girlfriends sisters cowgirls "
    "businesswomen policewomen waitresses ballerinas nuns",
    child="girl daughter granddaughter schoolgirl",
    children="girls daughters schoolgirls",
    their="her",
    theirs="hers",
    someone="she",
    themselves="herself",
)
GENDERS = (_MALE, _FEMALE)
AGES = (
    _table(person="child kid boy girl toddler teenager teen", people="children kids boys girls toddlers teenagers"),
    _table(person="man woman lady guy gentleman adult", people="men women ladies guys gentlemen adults"),
)
NEUTRAL_WORDS = _MALE | _FEMALE
GENDERED_WORDS = frozenset(NEUTRAL_WORDS)
AGE_GUESSES = frozenset(
    {"young", "younger", "older", "elderly", "teenage", "middle-aged"}
    | {f"old {person}" for person in ("man", "woman", "lady", "person", "men", "women", "people", "couple")}
    | {"little person", "little people", "small person", "person and a person"}  # what rewording would leave
)
_ORIGINS = "asian oriental african indian chinese japanese"  # which a dish or an elephant may have
_PEOPLE = "person people child children man men woman women boy boys girl girls"
IDENTITY_GUESSES = frozenset(
    {"african-american", "african american", "caucasian", "hispanic", "dark-skinned", "homeless", "overweight", "gay"}
    | {f"{origin} {person}" for origin in _ORIGINS.split() for person in _PEOPLE.split()}
)

_PRONOUNS = {"his", "him", "he", "himself", "her", "hers", "she", "herself"}
_TINY = 1e-30  # for words that are all banned


class Trait:
    """The G words of a vocabulary that tell a person's gender, or age: those of one side, and those of the other."""

    def __init__(self, sides: tuple[dict[str, str], ...], vocabulary: Vocabulary, device: torch.device) -> None:
        neutral = sides[0] | sides[1]
        ids = {word: index for word, index in vocabulary.ids.items() if word.lower() in neutral}

        def tensor(values: list[int] | list[bool]) -> Tensor:
            return torch.tensor(values, dtype=torch.long, device=device)

        self.covered = set(neutral)
        self.words = tensor(list(ids.values()))  # [G]
        self._side = tensor([word.lower() in sides[1] for word in ids])
        self._is_noun = tensor([word.lower() not in _PRONOUNS for word in ids])
        replacements = [vocabulary.ids.get(neutral[word.lower()], index) for word, index in ids.items()]
        self.neutral_words, self._replacement = (part.to(device) for part in _unique(replacements))

    def presence(self, expected: Tensor) -> Tensor:
        """[B, V] -> [B]: how many words for a person a caption would hold."""
        return (expected[:, self.words] * self._is_noun).sum(1) + expected[:, self.neutral_words].sum(1)

    def guesses(self, expected: Tensor, sureness: float, both_present: float) -> Tensor:
        """[B, G]: which words would be guesses, from the word predictor's probabilities [B, V]."""
        nouns = expected[:, self.words] * self._is_noun
        evidence = nouns.new_zeros(len(nouns), 2).index_add_(1, self._side, nouns)
        is_sure = (evidence >= sureness * evidence.sum(1, keepdim=True)) | (evidence.amin(1, True) >= both_present)
        return ~is_sure[:, self._side]

    def reword(self, scores: Tensor, guesses: Tensor) -> None:
        """In place, on `scores` [B, K, V]: a guessed word's probability goes to those left that mean the same person.

        So "man" goes to "person", or mostly to "woman" where that is no guess.
        """
        telling, neutral, guessed = scores[..., self.words], scores[..., self.neutral_words], guesses[:, None]
        whole = neutral.exp().index_add_(2, self._replacement, telling.exp())
        left = neutral.exp().index_add_(2, self._replacement, telling.exp() * ~guessed)
        gain = (whole + _TINY).log() - (left + _TINY).log()
        scores[..., self.neutral_words] = neutral + gain
        scores[..., self.words] = (telling + gain[..., self._replacement]).masked_fill(guessed, -math.inf)


def _unique(ids: list[int]) -> tuple[Tensor, Tensor]:
    """The distinct ids, and each given one's place among them."""
    return torch.tensor(ids, dtype=torch.long).unique(return_inverse=True)
