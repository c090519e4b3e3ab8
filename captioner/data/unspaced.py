"""Scripts without spaces between words, such as Chinese, Japanese and Thai, taken a character at a time."""

import re
from collections.abc import Iterable, Sequence

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"  # with Japanese's kana
_SCRIPTS = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff{_IDEOGRAPHS}"  # Thai, Lao, Burmese and Khmer
UNSPACED = re.compile(f"([{_SCRIPTS}])")
_GAP = re.compile(f"(?<=[{_SCRIPTS}]) (?=[{_SCRIPTS}])")
_LAST_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}，、。]$")


def scoring_units(words: Sequence[str]) -> list[str]:
    """Words, but single characters for scripts without spaces, where a sentence would be one word."""
    text = " ".join(words)
    return list(words) if text.isascii() else UNSPACED.sub(r" \1 ", text).split()


def rejoined(units: Sequence[str]) -> list[str]:
    """Undo `scoring_units`: each run of such characters is one word again."""
    return _GAP.sub("", " ".join(units)).split()


def lacks_spaces(texts: Iterable[str]) -> bool:
    """Whether the texts in such a script, if there are any, mostly haven't been cut into words by a segmenter."""
    uncut = [len(text.split()) <= 2 for text in texts if not text.isascii() and UNSPACED.search(text)]
    return 2 * sum(uncut) > len(uncut)


def ends_in_ideograph(text: str) -> bool:
    return bool(_LAST_IDEOGRAPH.search(text))
