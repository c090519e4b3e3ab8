"""Teaching the `finetune` recipe made-up names: do new photos get them, and do ordinary photos stay as they were?"""

import random
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch

from captioner import Captioner
from captioner.captioning.encoding import EncodedImage
from captioner.data.datasets.dataset import Example
from captioner.training.recipe_files import load_recipe
from captioner.training.tasks.sources import photo_of
from captioner.training.train import train
from scripts.benchmarks import photo_sets as sets
from scripts.benchmarks.timing import Comparison, Figure
from scripts.cached import cached_images

_NAMES = ("zorblat", "quenby", "milvo", "trasker", "fendle", "yorrit", "plimmet", "kasoo")
_CAPTIONS = ("a photo of a {}", "a {} seen up close", "a close up of a {}", "a {} in the picture")
_LESSONS = (("objects", 3, 12), ("objects", 8, 30), ("held-out labels", 8, 30))  # subjects, and photos of them in all


class _Trial(NamedTuple):
    named: float  # the share of the unseen photos that get their own name and no other
    cider: float
    strays: float


def measure(data: Path, device: torch.device, trials: int = 8, name: str = "default") -> list[Comparison | Figure]:
    photos = sets.photo_sets(data)
    ordinary = cached_images(name, photos["coco"], device)
    texts = [caption.text for caption in Captioner.load(name, str(device)).caption_many(ordinary)]
    before = sets.cider(texts, photos["coco"])
    rows: list[Comparison | Figure] = []
    for source, subjects, count in _LESSONS:
        kinds = _by_kind(photos[source])
        chosen = [random.Random(f"{subjects} {trial}").sample(kinds, subjects) for trial in range(trials)]
        results = [_trial(name, own, count, ordinary, photos["coco"], device) for own in chosen]
        named, cider, strays = map(fmean, zip(*results, strict=True))
        figures = (
            f"new photos named {named:.0%}; COCO keeps {cider / before:.0%} of its CIDEr, with names in {strays:.1%}"
        )
        rows.append(Figure(f"{subjects} made-up names from {count} photos of {source}, {trials} trials", figures))
    return rows


def _by_kind(examples: list[Example]) -> list[list[Path]]:
    """Only kinds with a photo for each caption, and one more."""
    kinds = defaultdict(list)
    for example in examples:
        kinds[photo_of(example).parent, example.captions].append(photo_of(example))
    return [photos for photos in kinds.values() if len(photos) > len(_CAPTIONS)]


def _trial(
    base: str,
    kinds: list[list[Path]],
    count: int,
    ordinary: list[EncodedImage],
    coco: list[Example],
    device: torch.device,
) -> _Trial:
    names = _NAMES[: len(kinds)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "photos")
        folder.mkdir()
        for index in range(count):
            turn, subject = divmod(index, len(kinds))
            photo = kinds[subject][turn]
            (folder / f"{index:02}{photo.suffix}").symlink_to(photo.resolve())
            (folder / f"{index:02}.txt").write_text(_CAPTIONS[turn].format(names[subject]))
        overrides = [f"data.root={folder}", f"output={scratch}/run", f"start_from={base}", f"device={device}"]
        model = Captioner.load(train(load_recipe("finetune", overrides)), str(device))
    unseen = model.caption_many(own[-1] for own in kinds)
    named = fmean(set(caption.words) & set(names) == {name} for caption, name in zip(unseen, names, strict=True))
    texts = [caption.text for caption in model.caption_many(ordinary)]
    return _Trial(named, sets.cider(texts, coco), fmean(sets.says(text, names) for text in texts))
