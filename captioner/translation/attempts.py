"""A sentence is translated and checked, and tried in other ways if it fails, or seems to lack or garble a word."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from captioner.model.text_model import FAMILIAR, KNOWN, WELL_KNOWN
from captioner.translation.agreement import agreeing
from captioner.translation.blanks import Reading, blanked
from captioner.translation.checks import LOOP, FailedCheck, check_shape, listed, made_up_words
from captioner.translation.english import affirmed, is_negated
from captioner.translation.glossary import glossary
from captioner.translation.network import Network, Search
from captioner.translation.sentences import Frame, framed
from captioner.translation.slots import Blanked


class Outcome(NamedTuple):
    text: str = ""
    unknown: tuple[str, ...] = ()  # words that were copied
    made_up: Sequence[str] = ()  # words of the translation
    missing: frozenset[str] = frozenset()  # source words whose translation in the glossary it lacks
    failure: str = ""

    @property
    def flaws(self) -> int:
        return len(self.missing) + len(self.made_up)


class Attempts:
    """The sentences of one call, each with the best outcome so far."""

    def __init__(self, network: Network, search: Search) -> None:
        model = network.models[0]
        self._network, self._search, self._to = network, search, search.to
        self._settings, self._lexicon = model.translation, model.lexicons[search.to]
        self._outcomes: dict[str, Outcome] = {}
        self._readings: dict[str, Reading] = {}  # that gave those

    def translate(self, sentences: Iterable[str]) -> dict[str, Outcome]:
        first = Reading(WELL_KNOWN, FAMILIAR) if self._settings.prefer_glossary else Reading()
        self._readings = dict.fromkeys(sentences, first)
        self._outcomes = self._attempt(self._readings, self._search)

        # The search loops where it is rewarded for length.
        terse = self._search._replace(options=replace(self._search.options, length_penalty=0, no_repeat_ngram=LOOP))
        for reading in (first._replace(trusted=KNOWN), first._replace(passed_over=1)):
            self._improve({sentence: reading for sentence, own in self._outcomes.items() if own.failure}, terse)

        garbled = [sentence for sentence, own in self._outcomes.items() if own.made_up]
        self._improve({one: self._readings[one]._replace(passed_over=1) for one in garbled}, self._search)

        doubts = {sentence: own.missing for sentence, own in self._outcomes.items() if own.missing}
        self._improve({one: self._readings[one]._replace(doubted=own) for one, own in doubts.items()}, self._search)
        return self._outcomes

    def _improve(self, readings: Mapping[str, Reading], search: Search) -> None:
        for sentence, new in self._attempt(readings, search).items():
            old = self._outcomes[sentence]
            if not new.failure and (old.failure or new.flaws < old.flaws):
                self._outcomes[sentence], self._readings[sentence] = new, readings[sentence]

    def _attempt(self, readings: Mapping[str, Reading], search: Search) -> dict[str, Outcome]:
        outcomes, sources = {}, {}
        for sentence, reading in readings.items():
            try:
                sources[sentence] = self._sources(framed(sentence).body, reading)
            except FailedCheck as failure:
                outcomes[sentence] = Outcome(failure=str(failure))
        written = self._network.write((one for own in sources.values() for one in own if one.has_words), search)
        for sentence, (source, *affirmatives) in sources.items():
            try:
                if source.has_words and any(written.get(one.key) == written[source.key] for one in affirmatives):
                    raise FailedCheck("its translation lost a negation")
                outcomes[sentence] = self._checked(framed(sentence), source, written.get(source.key, ""))
            except FailedCheck as failure:
                outcomes[sentence] = Outcome(failure=str(failure))
        return outcomes

    def _sources(self, sentence: str, reading: Reading) -> list[Blanked]:
        """Where we don't know how a language says "not", the affirmative follows: its translation must differ."""
        has_twin = self._settings.source == "en" and not glossary(self._to) and is_negated(sentence)
        texts = [sentence, affirmed(sentence)] if has_twin else [sentence]
        return [blanked(text, self._lexicon.uses, self._settings.source, self._to, reading) for text in texts]

    def _checked(self, frame: Frame, source: Blanked, written: str) -> Outcome:
        if not source.has_words:
            if source.unknown:
                raise FailedCheck(f"the translator doesn't know {listed(source.unknown)}")
            return Outcome("".join(frame))
        mended = agreeing(written) if self._to == "de" else written
        text = source.filled(self._styled_like(frame.body, mended), self._to)
        check_shape(self._network.vocabulary.split(source.text), self._network.vocabulary.split(written))
        missing = frozenset(word.english for word in source.expected if not word.is_in(text))
        rare = [word for word in sorted(missing) if self._lexicon.uses.get(word, 0) < WELL_KNOWN]
        if rare and self._settings.prefer_glossary:
            raise FailedCheck(f"its translation lost {listed(rare)}")
        made_up = made_up_words(written, self._lexicon.written)
        return Outcome(frame.before + text + frame.after, source.unknown, made_up, missing)

    def _styled_like(self, source: str, translation: str) -> str:
        """The model writes sentences. A phrase in lower case or without a full stop stays such a phrase."""
        if not source.endswith("."):
            translation = translation.removesuffix(".").rstrip()
        first = re.split(r"\W", translation, maxsplit=1)[0]
        # A German noun keeps its capital: it has no token in lower case, as an article or a number has.
        if source[0].islower() and " " in translation and len(self._network.vocabulary.split(first.lower())) == 1:
            return first.lower() + translation[len(first) :]
        return translation
