"""Made-up captions in English, German and French: `translation_patterns.yaml`, filled from the glossary."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from captioner.text.sentences import article_for
from captioner.translation.agreement import ENDINGS
from captioner.translation.glossary import Word, as_adjective, glossary, in_plural, joined

Row = tuple[str, str, str]  # English, German, French

_PATTERNS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
_SHARED = {  # the sections that suit a kind of noun, besides its own
    "thing": ["small", "isolated"],
    "food": ["small"],
    "clothing": ["isolated"],
    "furniture": ["large"],
    "vehicle": ["large"],
}
_RELATIVE_PRONOUNS = {"m": "der", "w": "der", "f": "die", "n": "das"}
_CASES = ("nom", "acc", "dat")
_COLOURED_SHARE, _NO_COLOUR = 0.25, ("", "", "/")
_AFFIRMED_SHARE = 0.25


class Noun(NamedTuple):
    de: Word
    fr: Word

    @property
    def is_regular(self) -> bool:
        """Whether it is a countable singular in every language, as most patterns need."""
        return self.de.is_countable and not (self.de.is_plural or self.fr.is_plural)


def nouns() -> list[Noun]:
    """The glossary's, but for activities and occasions, which few patterns suit."""
    german, french = glossary("de"), glossary("fr")
    entries = [word for word in german.values() if not (word.is_plural and word.is_countable)]
    return [Noun(one, french[one.english]) for one in entries if one.kind in _PATTERNS and one.is_declinable]


def around(noun: Noun, others: Sequence[Noun], count: int, draw: random.Random) -> Iterator[Row]:
    """`count` captions with the noun, and a third as many with its plural. A second noun comes from `others`."""
    kind = noun.de.kind
    own = _section(kind, *_SHARED.get(kind, [])) if noun.is_regular else _section("served") * (kind == "food")
    if noun.is_regular:
        yield from filled(
            _section("several") + 2 * _section("herds") * (kind == "animal"), [noun], others, count // 3, draw
        )
    yield from filled(_section("any") + 2 * own, [noun], others, count, draw)


def scenes(known: Sequence[Noun], count: int, draw: random.Random) -> Iterator[Row]:
    """Captions as our captioners word them. A scene is as likely as it has verbs and things to follow them."""
    things = [noun for noun in known if noun.de.kind in ("thing", "furniture", "vehicle")]
    weights = [len(_rows(scene["verbs"])) + len(_rows(scene["rests"])) for scene in _PATTERNS["scenes"]]
    for scene in draw.choices(_PATTERNS["scenes"], weights, k=count):
        frame, verb, rest = map(draw.choice, (_section("frames"), _rows(scene["verbs"]), _rows(scene["rests"])))
        kind = draw.choice(scene["kinds"])
        subjects = [noun for noun in known if noun.de.kind == kind]
        yield from filled([_scene(frame, verb, rest)], subjects, things, 1, draw)
    yield from filled(_section("phrases"), known, things, count // 4, draw)


def with_adjective(english: str, common: Sequence[Noun], count: int, draw: random.Random) -> Iterator[Row]:
    """For one that is declined and placed as a colour is."""
    de, fr = (as_adjective(glossary(to)[english]) for to in ("de", "fr"))
    adjective = english, f"{de.text}e", "/".join((fr.translations * 2)[:2])
    for noun in draw.sample(common, count):
        slots = _slots(noun, adjective)
        yield _finished([text.format(**own) for text, own in zip(draw.choice(_section("any")), slots, strict=True)])


def with_blanks(common: Sequence[Noun], count: int, draw: random.Random) -> Iterator[Row]:
    return filled(_section("with blanks"), common, common, count, draw)


def negated(common: Sequence[Noun], count: int, draw: random.Random) -> Iterator[Row]:
    """Half negate a noun and half a verb. Some of the latter are affirmed, so that only the negation tells."""
    yield from filled(_section("negated things"), common, common, count // 2, draw)
    for _ in range(count // 2):
        how = draw.choice(
            ["is", "does"] if draw.random() < _AFFIRMED_SHARE else ["is not", "does not", "never", "nobody"]
        )
        yield _finished(_clause(draw.choice(_section("subjects")), draw.choice(_section("predicates")), how))


def filled(
    patterns: list[Row], firsts: Sequence[Noun], seconds: Sequence[Noun], count: int, draw: random.Random
) -> Iterator[Row]:
    for pattern in draw.sample(patterns * -(-count // len(patterns)), count):
        is_plain = "{bare}" in "".join(pattern)  # that slot has no colour
        chosen = [draw.choice(own) for own in (firsts, seconds)]
        first, second = (_slots(noun, _NO_COLOUR if is_plain else _colour(noun, draw)) for noun in chosen)
        slots = [
            own | {"y" if name == "x" else f"y_{name}": text for name, text in other.items()}
            for own, other in zip(first, second, strict=True)
        ]
        yield _finished([text.format(**own) for text, own in zip(pattern, slots, strict=True)])


def _clause(subject: Row, predicate: Row, how: str) -> list[str]:
    (verb, participle, rest), (de_verb, de_rest), (fr_verb, fr_rest) = (one.split("/") for one in predicate)
    en, de, fr = ("nobody", "niemand", "personne") if how == "nobody" else subject
    en_verb = {
        "does": f"{verb}s",
        "is not": f"is not {participle}",
        "does not": f"does not {verb}",
        "never": f"never {verb}s",
    }
    is_negated = how not in ("is", "does")
    de_rest = de_rest.format(k="k" * ("not" in how), nicht="nicht " * ("not" in how))
    fr_not = "pas" if "not" in how else "jamais" * (how == "never")
    return [
        f"{en} {en_verb.get(how, f'is {participle}')} {rest}",
        f"{de} {de_verb} {'nie' * (how == 'never')} {de_rest}",
        f"{fr} {'ne' * is_negated} {fr_verb} {fr_not} {re.sub('^une? ', 'de ', fr_rest) if is_negated else fr_rest}",
    ]


def _scene(frame: Row, verb: Row, rest: Row) -> Row:
    """A pattern, whose nouns are still slots."""
    slots = (["ing"], ["v", "vs"], ["ing", "ings", "v", "vs"])
    texts = []
    for text, names, forms, own_rest in zip(frame, slots, verb, rest, strict=True):
        for name, form in [*zip(names, forms.split("/"), strict=True), ("rest", own_rest)]:
            text = text.replace(f"{{{name}}}", form)
        texts.append(text)
    return texts[0], texts[1], texts[2]


def _colour(noun: Noun, draw: random.Random) -> Row:
    may_have_one = noun.is_regular and noun.de.kind not in ("food", "place", "person")
    return draw.choice(_section("colours")) if may_have_one and draw.random() < _COLOURED_SHARE else _NO_COLOUR


def _slots(noun: Noun, colour: Row) -> list[dict[str, str]]:
    """By language."""
    de, fr = noun
    is_feminine = fr.gender == "f"
    english = f"{colour[0]} {de.english}".strip()
    french = f"{fr.text} {colour[2].split('/')[is_feminine]}".strip()
    if fr.is_plural:
        french = f"des {french}"
    elif fr.is_countable or fr.is_singular_only_here:
        french = f"{'une' if is_feminine else 'un'} {french}"
    else:
        french = joined("de la " if is_feminine else "du ", french, "fr")
    return [
        {
            "x": f"{article_for(english)} {english}" if de.is_countable else english,
            "xs": in_plural(de).english,
            "bare": de.english,
        },
        {
            **dict(zip(_CASES, _declined(de, colour[1]), strict=True)),
            **dict(zip(("xs", "xs_dat"), in_plural(de).forms(), strict=True)),
            "who": _RELATIVE_PRONOUNS.get(de.gender, "die"),
        },
        {"x": french, "e": "e" * is_feminine, "es": "es" * is_feminine, "xs": in_plural(fr).text, "bare": fr.text},
    ]


def _declined(noun: Word, colour: str) -> list[str]:
    """In each of `_CASES`."""
    plain, inflected = noun.forms()
    if noun.is_plural:
        return [plain, plain, inflected]
    if not (noun.is_countable or noun.is_singular_only_here):
        return [plain] * 3
    texts = [plain, inflected, inflected] if noun.gender == "w" else [plain] * 3
    endings = ENDINGS[noun.gender.replace("w", "m")]
    stem = colour.removesuffix("e")
    return [f"ein{own} {stem and stem + its} {text}" for (own, its), text in zip(endings, texts, strict=True)]


def _finished(texts: list[str]) -> Row:
    french = re.sub(r"\bd'(?:des |du |de la |de l')", "de ", texts[2])
    texts[2] = re.sub(r"\bde (\w+)", lambda both: joined("de ", both[1], "fr"), french)
    texts[2] = re.sub(r"\bne (?=[aeiou])", "n'", texts[2])
    en, de, fr = (f"{text[0].upper()}{' '.join(text.split())[1:]}." for text in texts)
    return en, de, fr


def _section(*names: str) -> list[Row]:
    return [row for name in names for row in _rows(_PATTERNS[name])]


def _rows(text: str) -> list[Row]:
    return [(en, de, fr) for en, de, fr in (line.split(" | ") for line in text.splitlines())]
