"""A run from its recipe to its finished model."""

from pathlib import Path

import torch

from captioner.model.folder import load_model, save_model
from captioner.runtime.errors import TrainingError
from captioner.runtime.ranks import Ranks, join_ranks
from captioner.training.checkpoint import Progress
from captioner.training.loop import Run
from captioner.training.preparation import (
    Splits,
    describe_encoders,
    extended_model,
    extract_features,
    new_model,
    read_splits,
)
from captioner.training.recipe import INITIAL, PolicyGradientStage, Recipe
from captioner.training.rewards import find_reward
from captioner.training.run_folder import RunFolder, recipe_fields
from captioner.training.sources import CachedFeatures
from captioner.training.stages import build_loop


def train(recipe: Recipe) -> Path:
    """Start the recipe's run, or go on with it. Returns the finished model's folder."""
    stages = recipe.active_stages
    for name in (name for stage in stages if isinstance(stage, PolicyGradientStage) for name in stage.reward):
        find_reward(name)  # a misspelling shows now, not after the first stage
    folder = RunFolder(Path(recipe.output).expanduser())
    with join_ranks(recipe.device) as ranks:
        splits = read_splits(recipe, ranks)
        try:
            progress = ranks.on_leader(lambda: folder.claim(recipe))
            run, splits = _prepare(recipe, folder, ranks, splits, progress)
            for index in range(run.progress.stage, len(stages)):
                stage, previous = stages[index], stages[index - 1].name if index else INITIAL
                model = load_model(folder.stage_model(stage.start_from or previous))
                build_loop(run, stage, model, splits).finish()
                ranks.gather([])  # the next stage reads what the leader wrote
            ranks.on_leader(lambda: folder.publish(stages[-1].name))
            ranks.say(f"The model is in {folder.final_model}")
        finally:
            folder.release()
    return folder.final_model


def _prepare(
    recipe: Recipe, folder: RunFolder, ranks: Ranks, splits: Splits, progress: Progress | None
) -> tuple[Run, Splits]:
    source = folder.stage_model(INITIAL) if progress else recipe.start_from
    base = load_model(source) if source else None
    encoders = base.config.encoders if base else ranks.on_leader(lambda: describe_encoders(recipe, splits))
    cache = CachedFeatures.of(encoders, base.tuned if base else {}, ranks.device, recipe.data.int8)
    splits = extract_features(splits, cache, recipe.data.views, ranks)

    def begin() -> Progress:
        torch.manual_seed(recipe.seed)
        model = extended_model(recipe, splits, base) if base else new_model(recipe, splits, cache)
        save_model(model, folder.stage_model(INITIAL), "# The model before training\n")
        fresh = Progress(recipe=recipe_fields(recipe), data=splits.fingerprint())
        folder.save(fresh, {})
        return fresh

    if progress is None:
        progress = ranks.on_leader(begin)
    elif progress.data != splits.fingerprint():
        raise TrainingError(
            f"The images or captions differ from those that {folder.path} began with. Choose another output."
        )
    else:
        ranks.say(f"Resuming after {progress.stage} finished stage(s) and {progress.update:,} further update(s).")
    return Run(recipe, folder, ranks, progress), splits
