"""The teacher's product shots on other backgrounds than white, or every lone object would be said to be on white.

python -m scripts.backdrops taught/all.jsonl wide backdrops
"""

import json
import random
from pathlib import Path

import numpy as np
import typer
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from captioner.text.sentences import article_for

_ON_WHITE = " on a white background"
_SIZE = 256
_WHITE = 240  # and above, in every channel
_COLOURS = {
    "black": (12, 12, 14),
    "gray": (120, 120, 124),
    "red": (190, 30, 35),
    "pink": (245, 160, 185),
    "orange": (240, 135, 30),
    "yellow": (240, 210, 50),
    "green": (50, 150, 70),
    "blue": (45, 100, 200),
}
_SHADES = ((0.9, 1.04), (0.75, 0.95))  # of a plain background, at its top and at its bottom
_PLAIN_SHARE = 0.3  # the others are on a detail of a photo
_PHOTOS = ("uncaptioned/houses", "uncaptioned/scenes", "scenery/train")


def cut_out(shot: Image.Image) -> Image.Image:
    """With a transparent background. White within the object stays."""
    is_white = np.asarray(shot).min(2) >= _WHITE
    regions = ImageOps.expand(Image.fromarray(is_white.astype(np.uint8)), 1, fill=1)
    ImageDraw.floodfill(regions, (0, 0), 2)
    is_object = np.asarray(regions)[1:-1, 1:-1] != 2
    alpha = Image.fromarray(255 * is_object.astype(np.uint8)).filter(ImageFilter.MinFilter(3))  # no white fringe
    return Image.merge("RGBA", [*shot.split(), alpha.filter(ImageFilter.GaussianBlur(0.6))])


def _plain(colour: str, draw: random.Random) -> Image.Image:
    top, bottom = [tuple(round(value * draw.uniform(*range_)) for value in _COLOURS[colour]) for range_ in _SHADES]
    return ImageOps.colorize(Image.linear_gradient("L").resize((_SIZE, _SIZE)), top, bottom)


def _detail(photo: Path, draw: random.Random) -> Image.Image:
    """From its lower half, which is mostly floor or ground."""
    with Image.open(photo) as image:
        side = min(image.size) * draw.uniform(0.12, 0.3)
        left, top = draw.uniform(0, image.width - side), draw.uniform(image.height / 2, image.height - side)
        return image.convert("RGB").resize((_SIZE, _SIZE), box=(left, top, left + side, top + side))


def main(taught: Path, wide: Path, out: Path) -> None:
    draw = random.Random(0)
    photos = [path for folder in _PHOTOS for path in sorted((wide / folder).glob("*.jpg"))]
    rows = [json.loads(line) for line in taught.read_text(encoding="utf-8").splitlines()]
    shots = [row for row in rows if row["file_name"].startswith("things/") and row["text"].endswith(_ON_WHITE)]
    out.mkdir(parents=True, exist_ok=True)
    for number, row in enumerate(shots):
        subject, colour = row["text"].removesuffix(_ON_WHITE), draw.choice(list(_COLOURS))
        if draw.random() < _PLAIN_SHARE:
            picture, caption = _plain(colour, draw), f"{subject} on {article_for(colour)} {colour} background"
        else:
            picture, caption = _detail(draw.choice(photos), draw), f"a close up of {subject}"
        with Image.open(wide / "uncaptioned" / row["file_name"]) as shot:
            side = round(_SIZE * draw.uniform(0.8, 1))
            thing = cut_out(ImageOps.contain(shot.convert("RGB"), (side, side)))
        picture.paste(thing, ((_SIZE - thing.width) // 2, (_SIZE - thing.height) // 2), thing)
        picture.save(out / f"{number:04}.jpg", quality=90)
        (out / f"{number:04}.txt").write_text(caption, encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
