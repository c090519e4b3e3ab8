"""The choice between "a" and "an", which follows the sound of the next word and not its spelling."""

import re
import unicodedata

_ACCENT = re.compile("[\u0300-\u036f]")
_FIRST_WORD = re.compile(r"\d[\d,]*|[^\W\d_]+")
_LETTER_WITH_VOWEL_SOUND = re.compile("[aefhilmnorsx]")  # "ay", "ee", "eff"...
_SILENT_H = re.compile(r"hour|honest|honou?r|heir|herbs?$|herbal|hors$")
_CONSONANT_SOUND = re.compile(  # "you" or "w"
    r"eu|ewe|ones?$|onesie|oneself|once$|oui|uk[er]|unanim|uni(?![dmn])|unidir|u[bfgkrstv][aeiou]"
)
_VOWEL_SOUND = re.compile(r"[aeiou]|x(?![aeiouy])|y[tv]")
_SPELT_OUT = frozenset({"suv", "nyc", "fbi", "mri", "hdmi", "fyi", "mba", "nba", "ncaa", "usb", "uv", "usps", "usaf"})
_SAID_AS_WORDS = frozenset({"mr", "mrs", "ms", "mt", "st", "sgt", "lt", "sim", "ram", "raw", "hot", "red", "new"})


def article_for(phrase: str) -> str:
    """The article that goes before the phrase: an hour, a uniform, an SUV, an 8."""
    match = _FIRST_WORD.search(_ACCENT.sub("", unicodedata.normalize("NFD", phrase)))
    return "an" if match and _opens_with_vowel(match[0]) else "a"


def _opens_with_vowel(word: str) -> bool:
    lower = word.lower()
    if word[0].isdigit():
        return _number_opens_with_vowel(word)
    if _is_spelt_out(word):
        return bool(_LETTER_WITH_VOWEL_SOUND.match(lower))
    return bool(_SILENT_H.match(lower) or (_VOWEL_SOUND.match(lower) and not _CONSONANT_SOUND.match(lower)))


def _number_opens_with_vowel(number: str) -> bool:
    """Eight, eighty, eleven thousand and the year eighteen hundred do; 110 and 1,800 don't."""
    digits = number.replace(",", "")
    is_year = len(digits) == 4 and number.startswith(digits)
    return digits[0] == "8" or (digits[:2] in ("11", "18") and (len(digits) % 3 == 2 or is_year))


def _is_spelt_out(word: str) -> bool:
    """Whether it is said letter by letter, like the x of "x-ray", "lcd" and "RV"."""
    lower = word.lower()
    if len(word) == 1 or lower in _SPELT_OUT:
        return True
    unpronounceable = not re.search("[aeiouy]", lower)
    return (unpronounceable or (word.isupper() and len(word) <= 3)) and lower not in _SAID_AS_WORDS
