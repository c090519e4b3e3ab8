"""Fixed text, such as a trigger word, before a caption."""

import re

# What captions usually open with. Any other word keeps its capital, since it may be a name.
_ORDINARY_OPENING = re.compile(
    r"(An?|The|This|These|There|Some|Someone|Several|Many|Various|Lots|One|Two|Three|Four|Five|Six"
    r"|People|Person|Man|Men|Woman|Women|Child|Children|Kids|Group|Young|Small|Large|Close)\b"
)
_SENTENCE_END = re.compile(r"[.!?…][\"'”’»)\]]*\s*$")


def prepended(text: str, caption: str, *, one_sentence: bool = False) -> str:
    """`text` stays as typed. With `one_sentence`, the caption gives up its capital unless `text` ends a sentence."""
    if one_sentence and text.strip() and not _SENTENCE_END.search(text) and _ORDINARY_OPENING.match(caption):
        caption = caption[0].lower() + caption[1:]
    return " ".join(f"{text} {caption}".split())
