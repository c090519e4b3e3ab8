"""What comes before the first update: the examples, their features and the initial model."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import torch

from captioner.data.dataset import Example
from captioner.data.loading import describe, load_dataset
from captioner.data.vocabulary import Vocabulary, learn_pieces, learn_words
from captioner.decoding.options import MAX_LENGTH
from captioner.model.config import ModelConfig
from captioner.model.features import FeatureCache
from captioner.model.folder import Model
from captioner.runtime.errors import DataError
from captioner.runtime.progress import counted, track
from captioner.runtime.ranks import Ranks
from captioner.training.embeddings import borrow_embeddings
from captioner.training.recipe import Recipe

_CALIBRATION_IMAGES = 512
_MEASURED_CAPTIONS = 20_000


class Splits(NamedTuple):
    train: list[Example]
    val: list[Example]

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for example in (*self.train, *self.val):
            digest.update(ascii((Path(example.file_name).name, example.split, example.captions)).encode())
        return digest.hexdigest()[:32]


def read_splits(recipe: Recipe, ranks: Ranks) -> Splits:
    data = recipe.data
    dataset = load_dataset(Path(data.root).expanduser(), Path(data.images).expanduser() if data.images else None)
    ranks.say(describe(dataset))
    return Splits(_some(dataset.split("train"), data.limit), _some(dataset.split("val"), recipe.validation.limit))


def extract_features(splits: Splits, cache: FeatureCache, views: int, ranks: Ranks) -> Splits:
    """Fill the cache, and leave out the images that can't be read."""
    readable = Splits(_extract(splits.train, cache, views, ranks), _extract(splits.val, cache, 1, ranks))
    for name, examples in readable._asdict().items():
        if not examples:
            raise DataError(
                f"data.root has no readable {name} image with a caption. Training needs both train and val."
            )
    return readable


def new_model(recipe: Recipe, splits: Splits, cache: FeatureCache) -> Model:
    captions, settings = _captions(splits.train), recipe.vocabulary
    if settings.kind == "words":
        vocabulary = learn_words(captions, settings.min_count)
    else:
        vocabulary = learn_pieces(captions, settings.size, characters=settings.kind == "characters")
    max_length = recipe.data.max_length or _usual_max_length(captions, vocabulary)
    model = Model.untrained(
        ModelConfig(encoder=cache.encoder.config, decoder=recipe.decoder, max_length=max_length), vocabulary
    )
    paths = [cast(Path, example.path) for example in _some(splits.train, _CALIBRATION_IMAGES)]
    model.decoder.calibrate(cache.read(paths, [0] * len(paths)).to(torch.device("cpu")))
    if settings.embeddings:
        borrow_embeddings(model, settings.embeddings)
    return model


@torch.no_grad()
def extended_model(recipe: Recipe, splits: Splits, base: Model) -> Model:
    """`base`, with every new word of the captions in its vocabulary. A new word starts as an average one."""
    captions = _captions(splits.train + splits.val)
    vocabulary = base.vocabulary.extended(captions) if recipe.add_words else base.vocabulary
    max_length = recipe.data.max_length or max(base.config.max_length, _usual_max_length(captions, vocabulary))
    model = Model.untrained(base.config.model_copy(update={"max_length": max_length}), vocabulary)
    known = base.decoder.state_dict()
    for name, weight in model.decoder.state_dict().items():
        weight[: len(known[name])] = known[name]
        weight[len(known[name]) :] = known[name].mean(0)
    model.tuned.update(base.tuned)
    return model


def _extract(examples: list[Example], cache: FeatureCache, views: int, ranks: Ranks) -> list[Example]:
    paths = [cast(Path, example.path) for example in examples]
    damaged: dict[Path, str] = {}
    # First all ranks share the work. Then, if machines have caches of their own, each fills in what the others made.
    shares = [ranks.share(paths), paths[ranks.local_rank :: ranks.local_count]]
    for share in shares[: 1 if ranks.local_count == ranks.count else 2]:
        lacking = [path for path in share if path not in damaged and cache.lacks(path, views)]
        if lacking:
            ranks.say(f"Extracting the features of {counted(len(lacking), 'image')} into {cache.folder}")
        filled = track(cache.fill(lacking, views), "features", len(lacking), shown=ranks.leads)
        damaged |= dict(ranks.gather([(path, str(error)) for path, error in filled if error]))
    for reason in damaged.values():
        ranks.say(f"Left out: {reason}")
    return [example for example in examples if example.path not in damaged]


def _some(examples: list[Example], limit: int | None) -> list[Example]:
    """Spread evenly, since a caption file's first rows are often of one kind."""
    if limit is None or limit >= len(examples):
        return examples
    return [examples[index * len(examples) // limit] for index in range(limit)]


def _captions(examples: Sequence[Example]) -> list[str]:
    return [caption for example in examples for caption in example.captions]


def _usual_max_length(captions: list[str], vocabulary: Vocabulary) -> int:
    lengths = [len(vocabulary.split(caption)) for caption in captions[:: 1 + len(captions) // _MEASURED_CAPTIONS]]
    return int(np.clip(np.percentile(lengths, 99, method="higher"), 1, MAX_LENGTH))
