"""File names compared as people mean them, whichever system wrote them down."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from captioner.data.folders import RAW_SUFFIXES, is_image_name

# COCO 2017 holds the photos of 2014 under their bare numbers, and in other folders.
COCO_2014_PREFIX = re.compile(r"^coco_(train|val|test)201[45]_")


def is_photo_name(name: str) -> bool:
    """Whether it is the name of an image or of a RAW file."""
    return is_image_name(name) or name[name.rfind(".") :].lower() in RAW_SUFFIXES


def name_parts(name: str) -> list[str]:
    """The parts of a path, without regard to letter case, kind of slash or how accents are composed."""
    parts = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")
    return [part.strip() for part in parts if part not in ("", ".", "..")] or [""]


def name_stem(name: str) -> str:
    """What stays of a name when the image is moved or converted to another format."""
    last = name_parts(name)[-1]
    return COCO_2014_PREFIX.sub("", last.rpartition(".")[0] if is_photo_name(last) else last)


class Fit(NamedTuple):
    """How well two paths with one stem agree. Larger is better."""

    folders: int  # how many of their last folders are the same
    same_file: bool  # the extension too


def name_fit(one: Sequence[str], other: Sequence[str]) -> Fit | None:
    """Compare two paths' `name_parts`; None if they name different folders. Either may leave out the first ones."""
    same = [ours == theirs for ours, theirs in zip(reversed(one[:-1]), reversed(other[:-1]), strict=False)]
    if not all(same) and not (COCO_2014_PREFIX.match(one[-1]) or COCO_2014_PREFIX.match(other[-1])):
        return None
    return Fit(sum(same), one[-1] == other[-1])


def garbling_hint(name: str) -> str:
    """For the end of a message about a name that matches nothing: the cause, if it is garbled as cafÃ©.jpg is."""
    for code_page in () if name.isascii() else ("windows-1252", "mac-roman"):
        with suppress(UnicodeError):
            # Windows shows the five bytes that its code page lacks as control characters.
            data = b"".join(letter.encode("latin-1" if "\x80" <= letter < "\xa0" else code_page) for letter in name)
            if (meant := data.decode()) != name:
                return (
                    f" (probably {meant}, garbled by a spreadsheet that took UTF-8 for {code_page}; "
                    "import the file as UTF-8, or write it with --excel)"
                )
    return ""
