"""The model-made parallel text that teaches the bundled translator our captioners' words.

    python -m scripts.translation_supplement MULTI30K COCO FLICKR8K OUTPUT

Multi30k has few giraffes, toilets or teapots, hardly a "not", and no names. OUTPUT/train.tsv gets training captions
with such words, or negated, as t5-small translates them; the captions of `translation_patterns.py`; and Multi30k's
lines with made-up names. OUTPUT keeps t5-small's work, so a second run takes seconds.
"""

import argparse
import csv
import heapq
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from captioner.data.datasets.loading import read_captions
from captioner.model.text_model import FAMILIAR, WELL_KNOWN
from captioner.text.sentences import as_sentence
from captioner.text.tokenizer import detokenize, tokenize
from captioner.translation.glossary import ADJECTIVE, glossary, negations, stand_ins
from scripts import translation_patterns as patterns
from scripts.translation_patterns import Noun, Row

_CAPTIONS = 6500  # for t5-small
_NEGATED_SHARE = 0.15  # as many more
_IN_A_VOCABULARY = 7  # uses: the bundled captioners' `min_count`
_MOST_WANTED = 30  # sentences for one word
_WORDS = range(5, 13)  # t5-small's errors grow with the length
_SENTENCES = 1  # for each noun: a rare one is read as a stand-in anyway
_SENTENCES_FOR_A_STAND_IN = 40
_MADE_UP_SHARE = 0.05
_NEGATED, _WITH_BLANKS = 3400, 600
_WITH_NAMES = 800
_SCENES, _SENTENCES_FOR_AN_ADJECTIVE = 4400, 6
_IRREGULAR_ADJECTIVE = re.compile(r".*([aeiou ]|el|er|och)$|.* .*")  # in German
_UNAMBIGUOUS_KINDS = ("animal", "food", "furniture", "plant")

_SUBJECTS = [("A man ", "Ein Mann ", "Un homme "), ("A woman ", "Eine Frau ", "Une femme ")]
_SETTINGS = [(" in {}.", " in {}.", " à {}."), (" with {}.", " mit {}.", " avec {}.")]
_NAMED = [("dog ", "Hund ", "chien "), ("boy ", "Junge ", "garçon "), ("man ", "Mann ", "homme ")]


def wanted_uses(captions: Iterable[list[str]], known: Iterable[list[str]]) -> Counter[str]:
    """How many more sentences each word of a captioner's vocabulary needs. A common word needs more."""
    uses = Counter(word for words in captions for word in words)
    wanted = {word: min(_MOST_WANTED, round(1.5 * math.sqrt(n))) for word, n in uses.items() if n >= _IN_A_VOCABULARY}
    return Counter(wanted) - Counter(word for words in known for word in words)


def covering(captions: Sequence[list[str]], wanted: Counter[str], count: int) -> list[list[str]]:
    """Greedily, those that meet the most need for their length. A gain only falls, so a stale one is a bound."""
    left = wanted.copy()

    def gain(words: list[str]) -> float:
        return sum(left[word] / wanted[word] for word in dict.fromkeys(words) if left[word] > 0) / (len(words) + 8)

    heap = sorted((-gain(words), place) for place, words in enumerate(captions))
    chosen: list[list[str]] = []
    while heap and heap[0][0] < 0 and len(chosen) < count:
        stale, place = heapq.heappop(heap)
        if (fresh := -gain(captions[place])) == stale:
            chosen.append(captions[place])
            left.subtract(set(captions[place]))
        else:
            heapq.heappush(heap, (fresh, place))
    return chosen


def translated_captions(multi30k: Path, coco: Path, flickr8k: Path, count: int) -> list[Row]:
    import torch

    from captioner.networks.cpu_layers import cpu_has_bf16
    from scripts.t5 import T5

    own, further = (
        [tokenize(caption) for example in read_captions(root).split("train") for caption in example.captions]
        for root in (coco, flickr8k)
    )
    known = [tokenize(line) for line in (multi30k / "train.en").read_text(encoding="utf-8").splitlines()]
    uses = Counter(word for words in own + further for word in words)
    plain = [  # Flickr8k's captions only count: they describe the photos that Multi30k does
        words
        for words in map(list, dict.fromkeys(map(tuple, own)))
        if len(words) in _WORDS and all(uses[word] >= _IN_A_VOCABULARY for word in words)
    ]
    chosen = covering(plain, wanted_uses(own + further, known), count)
    lines = [as_sentence(detokenize(words)) for words in chosen]
    with_a_verb = [as_sentence(detokenize(words)) for words in plain if not {"is", "are"}.isdisjoint(words)]
    for line in random.Random(0).sample(with_a_verb, round(_NEGATED_SHARE * count)):
        lines.append(re.sub(r"\b(is|are)\b", r"\1 not", line, count=1))
    t5 = T5(torch.bfloat16 if cpu_has_bf16() else torch.float32)
    return list(zip(lines, t5.translate(lines, "de"), t5.translate(lines, "fr"), strict=True))


def checked(row: Row) -> Row:
    """Without a translation that lost a negation or a rare noun ("Turm" for "turkey"), or in which a thing sits."""
    english, *translations = row
    if re.search(r"\b(kann|können)\b", translations[0]) and " can " not in english:  # its way to end a relative clause
        translations[0] = ""
    words = tokenize(english)
    for place, to in enumerate(("de", "fr")):
        things = [word for one in words if (word := glossary(to).get(one)) and word.kind in _UNAMBIGUOUS_KINDS]
        has_things = all(_folded(word.text)[:4] in _folded(translations[place]) for word in things)
        is_denied = not set(negations("not", to)).isdisjoint(tokenize(translations[place]))
        sits_wrongly = not _has_a_creature(words) and re.search(r"\b(sitz|assis)", translations[place])
        if not has_things or sits_wrongly or ("not" in words and not is_denied):
            translations[place] = ""
    return english, translations[0], translations[1]


def pattern_sentences(draw: random.Random) -> Iterator[Row]:
    """Made-up nouns join in, since a word that the translator doesn't know can be any noun."""
    nouns = patterns.nouns()
    standing_in = {one.english for noun in nouns for word in noun for one in stand_ins(word)}
    by_kind: defaultdict[str, list[Noun]] = defaultdict(list)
    for noun in nouns:
        by_kind[noun.de.kind] += [noun] * noun.is_regular
    for noun in nouns:
        count = _SENTENCES_FOR_A_STAND_IN if noun.de.english in standing_in else _SENTENCES
        yield from patterns.around(noun, by_kind[noun.de.kind], count, draw)
        if noun.is_regular and draw.random() < _MADE_UP_SHARE:
            name = _name(draw).lower()
            made_up = Noun(*(word._replace(english=name, gender="m", translations=(name,)) for word in noun))
            yield from patterns.around(made_up, by_kind[noun.de.kind], 1, draw)
    common = [noun for noun in nouns if noun.is_regular and noun.de.english in standing_in]
    yield from patterns.negated(common, _NEGATED, draw)
    yield from patterns.with_blanks(common, _WITH_BLANKS, draw)


def sentences_for_known_words(uses: Counter[str], draw: random.Random) -> Iterator[Row]:
    """The network reads those itself, so it must see them used rightly: t5-small mistranslates many."""
    nouns = [noun for noun in patterns.nouns() if noun.is_regular]
    standing_in = {one.english for noun in nouns for word in noun for one in stand_ins(word)}
    common = [noun for noun in nouns if noun.de.english in standing_in]
    known = [noun for noun in nouns if uses[noun.de.english] >= WELL_KNOWN]
    yield from patterns.scenes(known + 4 * common, _SCENES, draw)
    for english, word in glossary("de").items():
        is_regular = word.kind == ADJECTIVE and not _IRREGULAR_ADJECTIVE.fullmatch(word.text)
        if is_regular and WELL_KNOWN <= uses[english] < FAMILIAR:
            yield from patterns.with_adjective(english, common, _SENTENCES_FOR_AN_ADJECTIVE, draw)


def with_made_up_names(rows: Sequence[Row], draw: random.Random) -> Iterator[Row]:
    """A name as the subject, after a noun, or as a place or a companion."""
    for row in draw.sample([row for row in rows if len(row[0].split()) < 11], _WITH_NAMES):
        texts = list(row)
        subjects = [own for own in _SUBJECTS if all(map(str.startswith, texts, own))]
        nouns = [own for own in _NAMED if all(noun in text for text, noun in zip(texts, own, strict=True))]
        name = _name(draw)
        if subjects and draw.random() < 0.8:
            texts = [f"{name} {text.removeprefix(own)}" for text, own in zip(texts, subjects[0], strict=True)]
        elif nouns:
            links = draw.choice([("named ", "namens ", "nommé "), ("", "", "")])
            texts = [
                text.replace(noun, f"{noun}{link}{name} ", 1)
                for text, noun, link in zip(texts, nouns[0], links, strict=True)
            ]
        if texts == list(row) or draw.random() < 0.3:
            name = _name(draw)
            texts = [
                text.rstrip(".") + own.format(name) for text, own in zip(texts, draw.choice(_SETTINGS), strict=True)
            ]
        yield texts[0], texts[1], texts[2]


def _has_a_creature(words: list[str]) -> bool:
    kinds = {word.kind for one in words if (word := glossary("de").get(one))}
    return "people" in words or not kinds.isdisjoint(("person", "animal"))


def _name(draw: random.Random) -> str:
    return "".join(draw.choice("bdfgklmnprstvz") + draw.choice("aeiou") for _ in range(4)).title()


def _folded(text: str) -> str:
    return text.lower().translate(str.maketrans("äöü", "aou"))


def write_table(path: Path, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([("en", "de", "fr"), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("multi30k", "coco", "flickr8k", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--captions", type=int, default=_CAPTIONS, help="for t5-small, which takes all the time")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    raw = arguments.output / "t5-small.tsv"
    if not raw.exists():
        write_table(
            raw, translated_captions(arguments.multi30k, arguments.coco, arguments.flickr8k, arguments.captions)
        )
    with raw.open(encoding="utf-8", newline="") as file:
        _, *translated = csv.reader(file, delimiter="\t")
    sides = [(arguments.multi30k / f"train.{to}").read_text(encoding="utf-8").splitlines() for to in ("en", "de", "fr")]
    draw = random.Random(0)
    kept = [checked((en, de, fr)) for en, de, fr in translated]
    uses = Counter(word for line in [*sides[0], *(en for en, de, fr in kept if de or fr)] for word in tokenize(line))
    rows = [
        *kept,
        *sentences_for_known_words(uses, draw),
        *pattern_sentences(draw),
        *with_made_up_names(list(zip(*sides, strict=True)), draw),
    ]
    write_table(arguments.output / "train.tsv", rows)


if __name__ == "__main__":
    main()
