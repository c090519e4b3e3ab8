"""The bundled models on COCO's validation photos, and whether their confidence means anything."""

import random
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from captioner import Captioner
from captioner.data.loading import load_dataset
from captioner.metrics import align_files, evaluate
from captioner.model.folder import BUNDLED_NAMES
from captioner.training.not_photos import KINDS
from scripts.benchmarks.timing import Comparison, Figure

_PICTURES = 20


def measure(data: Path, device: torch.device) -> list[Comparison | Figure]:
    examples = load_dataset(data / "coco").split("val")
    models = {name: Captioner.load(name, str(device)) for name in BUNDLED_NAMES}
    images = [models["default"].encode(example.path) for example in examples if example.path]
    captions = {name: list(model.caption_many(images)) for name, model in models.items()}
    texts = {name: [caption.text for caption in own] for name, own in captions.items()}
    ours = evaluate(texts, [example.captions for example in examples])
    published = align_files(
        data / "coco/annotations/captions_val.json", sorted((data / "coco/published").glob("*.json"))
    )

    rows: list[Comparison | Figure] = []
    for system in ours.systems + evaluate(published.systems, published.references).systems:
        scores = [
            f"{name} {{:.3f}} ({{:.3f}} to {{:.3f}})".format(*system.scores[name])
            for name in ("Bleu_4", "ROUGE_L", "CIDEr")
        ]
        rows.append(Figure(system.name, ", ".join([*scores, *map(" ".join, system.wording.formatted().items())])))

    order = np.argsort([caption.confidence for caption in captions["default"]])
    fifths = [f"{part.mean():.2f}" for part in np.array_split(ours.systems[0].cider_by_image[order], 5)]
    rows.append(Figure("CIDEr by fifth, from the least confident", ", ".join(fifths)))
    groups = {"COCO photos": captions["default"]}
    for kind in KINDS:
        groups[kind.__name__] = list(
            models["default"].caption_many(kind(random.Random(seed)) for seed in range(_PICTURES))
        )
    for name, group in groups.items():
        shares = fmean(caption.doubtful for caption in group), max(caption.confidence for caption in group)
        rows.append(Figure(f"Marked doubtful: {name}", "{:.0%}; the highest confidence is {:.2f}".format(*shares)))
    return rows
