"""Mending German endings, which the network often gets wrong where the glossary knows the noun's gender."""

import re
from collections import defaultdict
from functools import cache

from captioner.translation.glossary import glossary

NOMINATIVE, ACCUSATIVE, DATIVE = range(3)
ENDINGS = {  # of "ein" and of an adjective after it, in each case
    "m": (("", "er"), ("en", "en"), ("em", "en")),
    "f": (("e", "e"), ("e", "e"), ("er", "en")),
    "n": (("", "es"), ("", "es"), ("em", "en")),
}
_CASE_AFTER = {
    "": NOMINATIVE,
    **dict.fromkeys(("für", "durch", "ohne", "gegen"), ACCUSATIVE),
    **dict.fromkeys(("mit", "von", "aus", "bei"), DATIVE),
}
_CASE_OF = {"en": ACCUSATIVE, "em": DATIVE, "er": DATIVE}  # where nothing before the article tells
_SHORTEST_HEAD = 5  # letters, of a compound

# One adjective at most, since the first of two may be an adverb. "Ein Gitarre spielender Mann" is left alone too.
_NO_ADJECTIVE = r"(?:d[ei][emnrs]|[kms]?eine[mnrs]?|\w*über|unter|hinter|neben|oder) "
_ADJECTIVE = rf"(?P<adjective>(?!{_NO_ADJECTIVE})[a-zäöüß-]+e[mnrs]? |)"
_NOUN = r"(?P<noun>[A-ZÄÖÜ]\w+)(?![\w-]| [A-ZÄÖÜ□]| \w+ende[mnrs]?\b)"
_SINGULAR = re.compile(rf"(?P<before>^|\b(?!de[mr] )\w+ )(?P<article>[Ee]in)(?P<ending>e[mnr]?|) {_ADJECTIVE}{_NOUN}")
_DATIVE_PLURAL = re.compile(rf"\b(?:mit|von) {_ADJECTIVE}{_NOUN}")


def agreeing(sentence: str) -> str:
    """From "ein steiniges Strand mit toten Blätter", it makes "ein steiniger Strand mit toten Blättern"."""
    return _DATIVE_PLURAL.sub(_with_dative_ending, _SINGULAR.sub(_declined, sentence))


def _declined(phrase: re.Match[str]) -> str:
    gender, before = _gender(phrase["noun"]), phrase["before"].strip().lower()
    if gender not in ENDINGS:
        return phrase[0]
    fitting = [case for case, (ending, _) in enumerate(ENDINGS[gender]) if ending == phrase["ending"]]
    case = fitting[0] if fitting else _CASE_AFTER.get(before, _CASE_OF.get(phrase["ending"]))
    if case is None:
        return phrase[0]
    of_article, of_adjective = ENDINGS[gender][case]
    adjective = re.sub(r"e[mnrs]? $", f"{of_adjective} ", phrase["adjective"])
    return f"{phrase['before']}{phrase['article']}{of_article} {adjective}{phrase['noun']}"


def _with_dative_ending(phrase: re.Match[str]) -> str:
    is_plural = _genders().get(phrase["noun"].lower()) == {""}
    return phrase[0] + "n" * (is_plural and phrase["noun"].endswith(("e", "er", "el")))


def _gender(noun: str) -> str:
    """A compound's is its last part's. It is empty for a plural, and where there may be several."""
    heads = [noun, *(noun[start:] for start in range(3, len(noun) - _SHORTEST_HEAD + 1))]
    genders = next(filter(None, (_genders().get(head.lower()) for head in heads)), set())
    return min(genders) if len(genders) == 1 else ""


@cache
def _genders() -> dict[str, set[str]]:
    """By the German noun in lower case. A plural that is spelt like its singular isn't listed."""
    genders = defaultdict(set)
    for word in glossary("de").values():
        if word.is_noun:
            genders[word.text.lower()].add("" if word.is_plural else word.gender.replace("w", "m"))
    return {noun: own - {""} or own for noun, own in genders.items()}
