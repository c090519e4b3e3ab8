"""English words in German and French, from `glossary.tsv`, which is model-labelled. Nothing here imports torch.

A cell holds a word's forms, parted by "/": a noun's singular and plural, or a French adjective's four. A noun's gender
comes first. "w" is a German masculine that takes its plural's ending in every case but the nominative, and a "p" marks
a noun that is only used in the plural. A word such as "plain" has two rows: the noun's, and then the adjective's.
"""

import csv
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from captioner.text.plurals import singular

LANGUAGES = ("de", "fr")
ADJECTIVE, NUMBER = "adjective", "number"  # every other kind is one of nouns

# Words that a translator of captions knows well, the best first. A thing serves where a kind lacks a gender.
_STAND_INS = {
    "person": "man, woman, child, boy, girl",
    "animal": "dog, cat, horse, cow, elephant, bird",
    "place": "park, building, kitchen, bridge, city, house, mountain, river, field",
    "plant": "tree, plant, flower",
    "food": "sandwich, pizza, cake, banana",
    "thing": "book, bottle, boat, table, guitar, hat, bed, chair, microphone, statue, instrument, flag, train",
    "clothing": "hat, jacket, dress, helmet, vest, costume",
    "furniture": "table, chair, bed, bench",
    "vehicle": "truck, car, motorcycle, bus",
    "boat": "boat, canoe",
    "aircraft": "airplane",
    "train": "train",
    "mass": "sand, mud, meat, wood, smoke, snow, bread, clothing",
    "mass food": "meat, bread, rice, soup",
    ADJECTIVE: "green, black, blue, white",
    NUMBER: "four, three, five, six",
}
OF = {"de": "von", "fr": "de"}
_NOT = {"de": "nicht|kein|keine|keinem|keinen|keiner|keines", "fr": "pas|aucun|aucune"}
_NEGATIONS = {  # where they differ from "not"
    "neither": {"de": "weder|kein|keine|keiner|keines", "fr": "ni|aucun|aucune"},
    "nor": {"de": "noch", "fr": "ni"},
    **{word: {"de": "kaum", "fr": "à peine"} for word in ("hardly", "barely", "scarcely")},
    "never": {"de": "nie|niemals", "fr": "jamais"},
    "nobody": {"de": "niemand|niemanden|niemandem", "fr": "personne ne|personne n|y a personne|sans personne"},
    "nothing": {"de": "nichts", "fr": "rien"},
    "nowhere": {"de": "nirgends|nirgendwo", "fr": "nulle part"},
    "without": {"de": "ohne", "fr": "sans"},
}
_GERMAN_ENDINGS = ("", "e", "em", "en", "er", "es")
_MUTE_H = "h(?:[eé][rlm]|ô|or[it]|orl|omme|ui[lt]|uî|i[pvsrb](?!ou)|ié|y|um|ab|al[eè]|armo)"
_FRENCH_VOWEL = rf"(?!héris|héron|hernie|yaourt|yo|ya[ck]|onze|ouistiti)(?:[aeiouyàâéèêîôœ]|{_MUTE_H})"
_BEFORE_A_VOWEL = {"le": "l'", "la": "l'", "de": "d'", "du": "de l'", "au": "à l'", "ce": "cet ", "sa": "son "}
_BEFORE_A_VOWEL |= {"un vieux": "un vieil ", "beau": "bel ", "nouveau": "nouvel "}
_WRONG_ARTICLES = {  # before a singular of each gender
    "de": {"m": "eine|einer", "w": "eine|einer", "n": "eine|einer|einen", "f": "ein|einem|einen"},
    "fr": {"m": "une|la", "f": "un|le|du|au"},
}
_PLURAL = re.compile(r"[^sui]s$")
_MATERIALS = re.compile(
    "bamboo|brass|bronze|cardboard|ceramic|chrome|concrete|copper|cotton|denim|granite|leather|linen|marble|porcelain"
    "|silk|(stainless )?steel|velvet|wicker|wool|aluminum|styrofoam|hardwood|clay|lace"
)


class Word(NamedTuple):
    """An English word, in the singular or the plural, with its translation into one language."""

    english: str
    kind: str
    language: str
    gender: str  # "m", "f", "n" or "w"; empty for a plural in German, and for what is no noun
    translations: tuple[str, ...]  # only a French adjective has several
    is_plural: bool = False  # of the translation
    is_countable: bool = True

    @property
    def text(self) -> str:
        return self.translations[0]

    @property
    def is_noun(self) -> bool:
        return self.kind not in (ADJECTIVE, NUMBER)

    @property
    def is_singular_only_here(self) -> bool:
        """Whether an English plural such as "scissors" is a singular here, and so needs an article."""
        return self.is_noun and not self.is_countable and not self.is_plural and bool(_PLURAL.search(self.english))

    @property
    def is_declinable(self) -> bool:
        """`forms` can't decline the adjective of a German noun such as "rote Zwiebel"."""
        return not (self.language == "de" and self.text[0].islower())

    def is_in(self, translation: str) -> bool:
        """In any form, and not after an article of another gender. In German it may be a part of a compound."""
        wrong = self.is_noun and not self.is_plural and _WRONG_ARTICLES[self.language][self.gender]
        if wrong and re.search(rf"(?i)\b(?:{wrong}) {re.escape(self.text)}s?(?![\w-])", translation):
            return False
        stems = "|".join(re.escape(text.rstrip("es") if len(text) > 4 else text) for text in self.translations)
        pattern = stems if self.language == "de" else rf"\b(?:{stems})[esx]*\b"
        return bool(re.search(pattern, translation, re.IGNORECASE))

    def forms(self) -> tuple[str, ...]:
        """All that it can be in a sentence, in the same order for all words that can stand in for each other."""
        text = self.text
        if self.language != "de" or self.kind == NUMBER:
            return self.translations
        if self.kind == ADJECTIVE:
            return tuple(text + ending for ending in _GERMAN_ENDINGS)
        if self.is_plural:
            return text, text if text.endswith(("n", "s", "a", "i")) or " " in text else f"{text}n"  # the dative
        if self.gender == "w":
            return text, text + ("n" if text.endswith("e") else "en")
        genitive = "" if self.gender == "f" else "es" if text.endswith(("s", "ß", "x", "z")) else "s"
        return text, text + genitive


@cache
def glossary(language: str) -> dict[str, Word]:
    """By the English word in lower case; empty for another language. A noun such as "deer" is the singular."""
    singulars, plurals, others = _read(language)
    return others | {plural.english: plural for plural in plurals.values()} | singulars


def as_adjective(word: Word) -> Word:
    """The adjective that is spelt like this noun, or else the word itself."""
    return _read(word.language)[2].get(word.english, word)


def negations(english: str, language: str) -> list[str]:
    """What says this English negation in one of `LANGUAGES`."""
    return _NEGATIONS.get(english, _NOT)[language].split("|")


def in_plural(word: Word) -> Word:
    """A word that is a plural already, or has none, comes back as it is."""
    return _read(word.language)[1].get(word.english, word)


def in_other_number(stand_in: Word) -> Word:
    return glossary(stand_in.language)[singular(stand_in.english)] if stand_in.is_plural else in_plural(stand_in)


def compound(modifier: Word, head: Word) -> Word:
    """A "marble counter" is a "Marmor-Theke" and a "comptoir en marbre"."""
    if head.language == "de":
        text = f"{modifier.text}-{head.text}"
    else:
        link = "en" if _MATERIALS.fullmatch(modifier.english) else "de"
        text = joined(f"{head.text} {link} ", modifier.text, "fr")
    return head._replace(english=f"{modifier.english} {head.english}", translations=(text,))


def stand_ins(word: Word) -> list[Word]:
    """Well-known words that a sentence treats as it treats this one, the most alike first."""
    is_mass = not (word.is_countable or word.is_plural or word.is_singular_only_here)
    kinds = [f"mass {word.kind}", "mass"] if is_mass else [word.kind]
    kinds += ["thing", "animal"] if word.is_noun else []
    every = (one for kind in kinds for one in _stand_ins(kind, word.language))
    alike = [one for one in every if (one.gender, one.is_plural) == (word.gender, word.is_plural)]
    return sorted(alike, key=lambda one: len(set(one.forms())) == 1)  # "Katzen" wouldn't tell when to write "Kühen"


def joined(before: str, text: str, language: str) -> str:
    """With French's elision: "le " and "aigle" give "l'aigle", and "d'" and "Jean" give "de Jean"."""
    if language == "fr":
        before = re.sub(r"\b([Dd])' ?$", r"\1e ", before)
    last = re.search(r"(\b[Uu]n vieux|\w+) $", before)
    if language != "fr" or not last or not re.match(_FRENCH_VOWEL, text.lower()):
        return before + text
    short = _BEFORE_A_VOWEL.get(last[1].lower(), last[0])
    return before[: last.start()] + (short[0].upper() if last[1][0].isupper() else short[0]) + short[1:] + text


@cache
def _stand_ins(kind: str, language: str) -> list[Word]:
    words = [glossary(language)[english] for english in _STAND_INS.get(kind, "").split(", ") if english]
    several = [in_plural(word) for word in words if word.is_noun and word.is_countable]
    # A French vowel would leave its elision behind.
    return [word for word in words + several if language != "fr" or not re.match(_FRENCH_VOWEL, word.text)]


@cache
def _read(language: str) -> tuple[dict[str, Word], dict[str, Word], dict[str, Word]]:
    """The singulars and the plurals, both by the English singular, and the words that are no nouns."""
    with Path(__file__).with_name("glossary.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t")) if language in LANGUAGES else []
    singulars, plurals, others = {}, {}, {}
    for row in rows:
        kind, (english, *several) = row["kind"], row["en"].split("/")
        if kind in (ADJECTIVE, NUMBER):
            others[english] = Word(english, kind, language, "", tuple(row[language].split("/")))
            continue
        mark, cell = row[language].split(" ", 1)
        gender, texts = mark.removesuffix("p"), cell.split("/")
        singulars[english] = Word(english, kind, language, gender, (texts[0],), "p" in mark, bool(several))
        for plural in several:
            plurals[english] = Word(plural, kind, language, "" if language == "de" else gender, (texts[-1],), True)
    return singulars, plurals, others
