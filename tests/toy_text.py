"""A tiny language pair: "xx" puts a colour after its noun, and "yy" before it."""

import random
from itertools import product

from captioner.training.recipe_files import load_recipe

COLOURS = {"red": ("rouge", "rot"), "blue": ("bleu", "blau"), "green": ("vert", "grün")}
NOUNS = {"dog": ("chien", "Hund"), "cat": ("chat", "Kater"), "bus": ("car", "Wagen"), "man": ("homme", "Mann")}
VERBS = {"sees": ("voit", "sieht"), "likes": ("aime", "mag")}


def rows():
    """Each as (en, xx, yy). A third have a made-up name, which stands in all three."""
    draw, found = random.Random(0), []
    phrases = [
        (f"a {c} {n}", f"un {NOUNS[n][0]} {COLOURS[c][0]}", f"ein {COLOURS[c][1]} {NOUNS[n][1]}")
        for c, n in product(COLOURS, NOUNS)
    ]
    for subject, verb, thing in product(phrases, VERBS, phrases):
        if draw.random() < 1 / 3:
            thing = ["".join(draw.choices("bdfgkptz", k=6)).title()] * 3
        texts = map(" ".join, zip(subject, (verb, *VERBS[verb]), thing, strict=True))
        found.append(tuple(f"{text[0].upper()}{text[1:]}." for text in texts))
    return found


def write_parallel(folder):
    folder.mkdir(exist_ok=True)
    for language, lines in zip(("en", "xx", "yy"), zip(*rows(), strict=True), strict=True):
        (folder / f"train.{language}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def translate_recipe(data, output, *overrides):
    small = ["decoder.width=48", "decoder.dropout=0", "vocabulary.size=300", "validation.every=99", "device=cpu"]
    quick = ["stages.0.batch_size=24", "stages.0.rate=1e-2", "stages.0.epochs=6", "stages.reward.limit=48"]
    return load_recipe("translate", [f"data.root={data}", f"output={output}", *small, *quick, *overrides])
