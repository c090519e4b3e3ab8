"""What in a sentence isn't left to the network.

A name, a number or an unknown word is read as a blank, and written where the network puts one (Luong et al. 2015).
A word of the glossary that the network hardly knows is read as a well-known stand-in of the same gender and number,
whose translation is then replaced. Negations and small numbers in words are read as they are, but must come out.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from captioner.model.text_model import KNOWN, WELL_KNOWN
from captioner.text.sentences import article_for
from captioner.text.verbatim import UNSPACED
from captioner.translation import english
from captioner.translation.checks import FailedCheck
from captioner.translation.glossary import (
    ADJECTIVE,
    NUMBER,
    OF,
    Word,
    as_adjective,
    compound,
    glossary,
    in_other_number,
    in_plural,
    negations,
    stand_ins,
)
from captioner.translation.slots import BLANK, Blanked, Slot, capitalised

_USES_FOR_A_NEGATION = 200  # it reshapes its whole clause, which takes far more examples than a word does
LONGEST_ENTRY = 7  # units, as in "jack-in-the-box"
_LONGEST_NOUN_PHRASE = 3  # units, up to its first noun

_ADDRESS = r"(?:https?://|www\.|[\w.+-]{0,64}@|#)\w\S*(?<![.,;:!?)])|\b[\w-]{1,99}\.(?:com|org|net|jpe?g|png)\b"
_QUOTATION = r"""(?<=(?<!\w)")[^"]+(?="(?!\w))|(?<=(?<!\S)')[^']+(?='(?!\w))"""
_NUMBER = rf"(?:(?<!\w)[-+])?[$€£¥]?(?:(?<!\S)\.)?\d+(?:[.,:/-]\d+)*\w*(?: ?{english.MEASURES}(?!\w))?"
_INITIALS = rf"\b(?:{english.TITLES}\.|(?:[A-Z]\.)+(?= [A-Z])|(?:[A-Z]\.){{2,}})"
# A word, a mark, or a literal, which no model translates
UNIT = re.compile(rf"(?P<literal>{_ADDRESS}|{_QUOTATION}|{_NUMBER}|{_INITIALS})|{UNSPACED.pattern[1:-1]}|\w+|\S")
_GENITIVE = re.compile(r"'s\b")
WITHIN_A_NAME = re.compile(r"[ '’&-]?| & ")


class Reading(NamedTuple):
    """Which words of the glossary the network reads itself."""

    trusted: int = KNOWN  # uses, from which a word needs no stand-in
    unchecked: int = KNOWN  # and from which a noun isn't `expected` either
    doubted: frozenset[str] = frozenset()  # words that get a stand-in however well they are known
    passed_over: int = 0  # of each word's best stand-ins


def blanked(sentence: str, uses: Mapping[str, int], source: str, to: str, reading: Reading) -> Blanked:
    """`uses` counts the words that the network learnt to translate from the language `source` into `to`.

    It fails if the sentence has a negation that the network can't be trusted with.
    """
    reader = _EnglishReader(sentence, uses, to, reading) if source == "en" else _Reader(sentence, uses)
    if isinstance(reader, _EnglishReader) and (turned := reader.with_a_possessive_turned()):
        return blanked(turned, uses, source, to, reading)
    slots: list[Slot] = []
    text, end = "", 0
    for start, stop, read, slot, word in reader.parts():
        gap, end = sentence[end:start], stop
        since_a_blank = text[slots[-1].end :] + gap if slots and BLANK in slots[-1].forms else None
        if read == BLANK and since_a_blank is not None and WITHIN_A_NAME.fullmatch(since_a_blank):
            name = slots[-1].meaning + since_a_blank + sentence[start:end]  # a first name and a surname share a blank
            text, slots[-1] = text[: slots[-1].end], slots[-1]._replace(meaning=name, forms={BLANK: name})
            continue
        text = _with_article(text + gap, word, read) if word else text + gap
        if slot := Slot({BLANK: sentence[start:end]}) if read == BLANK else slot:
            slots.append(slot._replace(start=len(text), end=len(text + read), meaning=sentence[start:end]))
        text += read
    return Blanked(text, tuple(slots), tuple(reader.unknown), tuple(reader.expected))


def _with_article(text: str, word: Word, stand_in: str) -> str:
    """The text before a stand-in: "an eagle" is read as "a dog", and "with scissors" as "with a bottle"."""
    if word.is_singular_only_here and english.is_preposition("".join(text.split()[-1:])):
        text += "a "
    article = "" if word.is_plural else article_for(stand_in) + " "
    return re.sub(r"\b[Aa]n? $", lambda old: capitalised(article) if old[0][0] == "A" else article, text)


def _in_both_numbers(stand_in: Word) -> set[str]:
    return {text for word in (stand_in, in_other_number(stand_in)) for text in (word.english, word.text)}


class _Part(NamedTuple):
    start: int  # in the user's sentence
    end: int
    read: str  # by the network
    slot: Slot | None = None  # but for its place
    word: Word | None = None  # that `read` stands in for


class _Reader:
    """For any language: what is literal or unknown is a blank."""

    def __init__(self, sentence: str, uses: Mapping[str, int]) -> None:
        self.sentence, self.uses, self.units = sentence, uses, list(UNIT.finditer(sentence))
        self.words = [unit[0].lower() for unit in self.units]
        self.opening = next((place for place, word in enumerate(self.words) if word[0].isalnum()), 0)
        self.unknown: list[str] = []
        self.expected: list[Word] = []

    def parts(self) -> Iterator[_Part]:
        return (self.plain(place, place == self.opening) for place in range(len(self.units)))

    def knows(self, word: str, uses: int = KNOWN) -> bool:
        return self.uses.get(word, 0) >= uses

    def plain(self, place: int, may_be_lowered: bool) -> _Part:
        unit = self.units[place]
        spellings = [] if unit["literal"] else [unit[0], unit[0].lower()] if may_be_lowered else [unit[0]]
        read = next(filter(self.knows, spellings), BLANK)
        if read == BLANK and spellings and unit[0].islower() and unit[0].isalpha():
            self.unknown.append(unit[0])
        return _Part(*unit.span(), read)


class _EnglishReader(_Reader):
    """English marks its names with capitals, and has a glossary."""

    def __init__(self, sentence: str, uses: Mapping[str, int], to: str, reading: Reading) -> None:
        super().__init__(sentence, uses)
        self._to, self._glossary, self._reading = to, glossary(to), reading
        self._is_headline = english.is_headline([unit[0] for unit in self.units], self._is_a_word)
        self._taken = set(self.words)  # a stand-in must differ from the sentence's other words, in both languages
        self._taken.update(self._glossary[word].text for word in self.words if word in self._glossary)

    def parts(self) -> Iterator[_Part]:
        end = 0
        for place, unit in enumerate(self.units):
            if unit.start() >= end:
                readers = (self._literal, self._name, self._negation, self._owner, self._listed)
                part = next(filter(None, (read(place) for read in readers)), None) or self._ordinary(place)
                yield part
                end = part.end

    def with_a_possessive_turned(self) -> str | None:
        """The network drops what follows a blank's "'s", so "Jack's dog" is read as "the dog of Jack"."""
        for last in range(len(self.units)):
            if self._has_a_genitive(last) and self._name(last) and (owned := self._noun_phrase_end(last + 3)):
                first = last
                while first and self._is_part_of_a_name(first - 1):
                    first -= 1
                if self._word_at(first - 1) not in ("a", "an", "the"):  # "a McDonald's sign"
                    text, start, end = self.sentence, self.units[first].start(), self.units[owned].end()
                    name, thing = text[start : self.units[last].end()], text[self.units[last + 3].start() : end]
                    return f"{text[:start]}{'The' if first == self.opening else 'the'} {thing} of {name}{text[end:]}"
        return None

    def _is_part_of_a_name(self, place: int) -> bool:
        """Also a title, and the mark in "Jean-Luc" or "O'Neil"."""
        if self.words[place] in ("-", "'"):
            return bool(place and self._name(place - 1))
        return bool(self._name(place))

    def _has_a_genitive(self, place: int) -> bool:
        return bool(_GENITIVE.match(self.sentence, self.units[place].end()))

    def _noun_phrase_end(self, start: int) -> int | None:
        """The last unit of "old tennis racket", if such a phrase begins here."""
        for place in range(start, start + _LONGEST_NOUN_PHRASE):
            if english.ends_a_phrase(self._word_at(place)):
                break
            if head := self._head_at(place):
                while further := self._head_at(head[1] + 1):
                    head = further
                return head[1]
        return None

    def _ordinary(self, place: int) -> _Part:
        if self._is_headline and place != self.opening and self.knows(self.words[place]):
            return _Part(*self.units[place].span(), self.words[place])
        return self.plain(place, may_be_lowered=True)

    def _literal(self, place: int) -> _Part | None:
        """A count is read as a number in words, since a blank would pass for a name: "des chiens 30"."""
        unit = self.units[place]
        if not unit["literal"]:
            return None
        count = Word(unit[0], NUMBER, self._to, "", (unit[0],))
        is_count = self._glossary and english.is_count(self.words, place)
        return (is_count and self._stood_in(place, place, count)) or _Part(*unit.span(), BLANK)

    def _name(self, place: int) -> _Part | None:
        unit, word = self.units[place], self.words[place]
        if unit[0] == word or english.has_a_capital_anyway(word, self._word_at(place + 1)):
            return None
        if self._is_headline or place == self.opening:
            is_name = english.is_first_name(unit[0]) or not (self._is_a_word(word) or self._entry_at(place))
            is_name |= not self._is_headline and english.is_one_name([one[0] for one in self.units[place : place + 2]])
        else:
            is_name = not (unit[0].isupper() and (word in self._glossary or word in english.NEGATIONS))  # "SUV", "NOT"
        end = unit.end() + len("'s") * self._has_a_genitive(place)
        return _Part(unit.start(), end, BLANK) if is_name else None

    def _negation(self, place: int) -> _Part | None:
        """A network that is forced to write a "not" garbles the rest, so only "without", a preposition, is forced."""
        word = self.words[place]
        if word not in english.NEGATIONS or not self._glossary:
            return None
        is_forced = word == "without"
        if not self.knows(word, KNOWN if is_forced else _USES_FOR_A_NEGATION):
            raise FailedCheck(f"the translator hasn't learnt {word!r}")
        forms = {form: form for form in negations(word, self._to)}
        return self._ordinary(place)._replace(slot=Slot(forms, is_forced=is_forced, is_negation=True))

    def _owner(self, place: int) -> _Part | None:
        """Without its "of", "the dog of Jack" would be a dog called Jack."""
        if self._glossary and self.words[place] == "of" and self._word_at(place + 1) and self._name(place + 1):
            return self._ordinary(place)._replace(slot=Slot({OF[self._to]: OF[self._to]}))
        return None

    def _listed(self, place: int) -> _Part | None:
        if not (entry := self._entry_at(place)):
            return None
        word, last = entry
        if word.kind == NUMBER:
            return self._number_in_words(place, word)
        if not self._is_meant(word, place):
            return None
        # Training's negated things are mostly shirts, so that "without cars" would come out bare-chested.
        is_negated = word.is_noun and english.follows_a_negation(self.words, place)
        is_doubted = is_negated or word.english in self._reading.doubted
        if self.knows(word.english, self._reading.trusted) and not is_doubted:
            self.expected += [word] * self._is_expected(word, place, last)
            return None
        whole = word
        while whole.is_noun and not whole.english.endswith("s") and (head := self._head_at(last + 1)):
            whole, last = compound(whole, head[0]), head[1]
        part = self._stood_in(place, last, whole)
        self.expected.append(whole if part else word)
        return part

    def _is_expected(self, word: Word, first: int, last: int) -> bool:
        """A rare word, a phrase or an adjective is. A well-known noun has other senses, but not as the subject."""
        before, after = self._word_at(first - 1), self._word_at(last + 1)
        if word.english in english.COLOURS:
            return after not in ("-", "hair", "haired")
        if self.knows(word.english, self._reading.unchecked):
            return False
        if word.kind == ADJECTIVE or last > first:
            return True
        earlier = (self._glossary[one].kind for one in self.words[:first] if one in self._glossary)
        is_subject = english.follows_one(self.words, first) and {"person", "animal"}.isdisjoint(earlier)
        stands_alone = "-" not in (before, after) and not self._head_at(last + 1)
        is_no_verb = english.expects_a_noun(before) or before in english.COLOURS or not self._may_be_a_verb(first)
        return not self.knows(word.english, WELL_KNOWN) or (is_subject and stands_alone and is_no_verb)

    def _number_in_words(self, place: int, word: Word) -> _Part | None:
        if english.is_part_of_a_number(self.words, place):  # "twenty-five" is no twenty and five
            self.unknown.append(word.english)
            return _Part(*self.units[place].span(), BLANK)
        if self._word_at(place + 1) == "-":  # "two-story" becomes one word
            return None
        if self.knows(word.english, WELL_KNOWN) and (word.english == "two" or word in stand_ins(word)):
            return self._ordinary(place)._replace(slot=Slot({word.text: word.text}))
        return self._stood_in(place, place, word)

    def _stood_in(self, first: int, last: int, word: Word) -> _Part | None:
        free = (one for one in stand_ins(word) if self._taken.isdisjoint(_in_both_numbers(one)))
        if not (usable := [one for one in free if self.knows(one.english, WELL_KNOWN)]):
            return None
        stand_in = usable[self._reading.passed_over % len(usable)]
        self._taken |= _in_both_numbers(stand_in)
        forms = dict(reversed(list(zip(stand_in.forms(), word.forms(), strict=True))))  # of equal ones, the first
        has_capital = first == self.opening and not self.units[first][0].islower()
        has_capital &= self.knows(capitalised(stand_in.english), WELL_KNOWN)
        read = capitalised(stand_in.english) if has_capital else stand_in.english
        span = self.units[first].start(), self.units[last].end()
        strays = tuple(set(in_other_number(stand_in).forms()) - forms.keys())
        if self._word_at(first - 1) == "without":  # no article follows, so either number will do
            forms, strays = forms | dict.fromkeys(sorted(strays), word.text), ()
        return _Part(*span, read, Slot(forms, strays=strays), word)

    def _entry_at(self, place: int) -> tuple[Word, int] | None:
        """The longest entry of the glossary that begins here, and its last unit."""
        for last in reversed(range(place, min(len(self.units), place + LONGEST_ENTRY))):
            if word := self._glossary.get(self.sentence[self.units[place].start() : self.units[last].end()].lower()):
                if as_adjective(word) != word and self._precedes_a_noun(last):
                    return as_adjective(word), last
                has_one_form = word.is_noun and in_plural(word).english == word.english
                return in_plural(word) if has_one_form and not english.follows_one(self.words, place) else word, last
        return None

    def _precedes_a_noun(self, place: int) -> bool:
        return not english.ends_a_phrase(self._word_at(place + 1)) and self._word_at(place + 1) not in ("and", ",")

    def _head_at(self, place: int) -> tuple[Word, int] | None:
        """A noun that the one before it modifies."""
        is_plain = self._word_at(place) and self.units[place][0].islower() and not self.words[place].endswith("ing")
        entry = self._entry_at(place) if is_plain else None
        return entry if entry and entry[0].is_noun and self._is_meant(entry[0], place) else None

    def _is_meant(self, word: Word, place: int) -> bool:
        """Whether it is the part of speech that the glossary has, unlike the verb in "an eagle flies"."""
        first, before = self.words[place], self._word_at(place - 1)
        if word.kind == ADJECTIVE:
            return not (first.endswith(("ed", "ing")) and english.ends_a_phrase(self._word_at(place + 1)))
        if not word.is_declinable:
            return False
        if first.endswith("ing") and (word.kind == "activity" or not word.is_countable):
            return english.expects_a_noun(before)
        noun = self._glossary.get(before)
        has_subject = bool(noun and (noun.kind == "person" or (noun.is_noun and first.endswith("s"))))
        is_after_a_label = before.isdigit() and not english.is_count(self.words, place - 1)  # "the number 62 crosses"
        has_subject |= is_after_a_label or bool(before and self._name(place - 1))
        return not (self._may_be_a_verb(place) and (has_subject or english.expects_a_verb(before)))

    def _may_be_a_verb(self, place: int) -> bool:
        return any(participle in self.uses for participle in english.participles(self.words[place]))

    def _is_a_word(self, word: str) -> bool:
        return self.knows(word) or word in self._glossary or word in english.NEGATIONS

    def _word_at(self, place: int) -> str:
        return self.words[place] if 0 <= place < len(self.words) else ""
