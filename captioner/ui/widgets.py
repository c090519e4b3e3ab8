"""Pieces that the views share. Whatever a visitor typed or named reaches the page through these, as plain text."""

import math
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import TypeVar

import jinja2
import streamlit as st

from captioner.inference.results import Caption
from captioner.runtime.progress import counted
from captioner.ui.photos import Choice, Photo

Item = TypeVar("Item")

PAGE_SIZE = 12
_BATCH_SIZE = 8
_PARTS = jinja2.Template(files("captioner.ui").joinpath("parts.html").read_text("utf-8"), autoescape=True).module


def draw(part: str, *arguments: object) -> None:
    """One of the macros in parts.html, which escape their arguments."""
    st.html(str(getattr(_PARTS, part)(*arguments)))


def literal(text: str) -> str:
    """Text for a label, which Streamlit always reads as Markdown. Only a code span turns all of that off."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"


def show_photo(photo: Photo) -> None:
    st.image(photo.preview, width="stretch")


def show_caption(caption: Caption) -> None:
    st.code(caption.text, language=None, wrap_lines=True)  # for its copy button
    draw("facts", caption)


def with_progress(items: Sequence[Item], doing: str) -> Iterator[Item]:
    bar = st.empty()
    for done, item in enumerate(items):
        if len(items) > 1:
            bar.progress(done / len(items), f"{doing}: {done / len(items):.0%}")
        yield item
    bar.empty()


def caption_all(photos: Sequence[Photo], choice: Choice) -> list[Caption]:
    waiting = [photo for photo in photos if not choice.has_caption(photo)]
    batches = [waiting[start : start + _BATCH_SIZE] for start in range(0, len(waiting), _BATCH_SIZE)]
    for batch in with_progress(batches, f"Captioning {counted(len(waiting), 'photo')}"):
        choice.caption_together(batch)
    return [choice.caption(photo) for photo in photos]


def one_page(photos: Sequence[Photo], key: str) -> Sequence[Photo]:
    """The stretch of photos that the visitor has turned to; the first again once photos come or go."""
    if len(photos) <= PAGE_SIZE:
        return photos
    page = st.segmented_control(
        "Page",
        range(1, math.ceil(len(photos) / PAGE_SIZE) + 1),
        default=1,
        required=True,
        key=f"{key}-page-of-{len(photos)}",
        label_visibility="collapsed",
        persist_state="session",
    )
    return photos[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
