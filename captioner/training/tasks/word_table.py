"""A new model's word table: its entries, and its place in the vocabulary."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from captioner.data.reading import read_text
from captioner.networks.config import RetrievalConfig, RetrievalSettings
from captioner.runtime.errors import RecipeError
from captioner.text.plurals import singular
from captioner.text.vocabulary import END, PieceVocabulary, Vocabulary
from captioner.text.word_table import Entry, as_tokenised, bundled_entries, forms

_KEYWORD_SUPPORT = 2


def read_entries(settings: RetrievalSettings) -> list[Entry]:
    """A user's line is a word, and perhaps after a comma, semicolon or tab its plural."""
    if not settings.words:
        return bundled_entries()
    lines = read_text(Path(settings.words).expanduser()).splitlines()
    entries = as_tokenised(entry for line in lines for entry in _entries_in(line))
    if len(entries) < 2:
        raise RecipeError(f"retrieval.words: {settings.words} must hold two words or more, one on each line.")
    return entries


def with_table_words(
    vocabulary: Vocabulary, entries: Sequence[Entry], captions: Sequence[str], settings: RetrievalSettings
) -> tuple[Vocabulary, RetrievalConfig]:
    """The vocabulary with all of the table's words, and those that can only be copied last."""
    if isinstance(vocabulary, PieceVocabulary):
        raise RecipeError("retrieval: only whole words can be copied. Set vocabulary.kind=words, or retrieval=null.")
    counts = Counter(word for caption in captions for word in vocabulary.split(caption))
    nouns = {form for entry in entries for form in forms(entry)[-2:]}
    copy_only = {noun for noun in nouns if noun and counts[noun] < settings.min_count}
    copy_only |= {form for entry in entries for form in forms(entry) if form and form not in vocabulary.ids}
    generated = [token for token in vocabulary.tokens[END + 1 :] if token not in copy_only]
    tokens = [*vocabulary.tokens[: END + 1], *generated, *sorted(copy_only)]
    config = RetrievalConfig(count=settings.count, copy_only=len(copy_only), keyword_support=_KEYWORD_SUPPORT)
    return Vocabulary(tokens), config


def _entries_in(line: str) -> list[Entry]:
    cells = [cell.strip() for cell in re.split(r"[,;\t]", line.lower()) if cell.strip()]
    if len(cells) == 2 and singular(cells[1].split()[-1]) == cells[0].split()[-1]:
        return [Entry(*cells)]
    return list(map(Entry, cells))
