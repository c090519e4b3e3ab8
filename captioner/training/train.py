"""A run from its recipe to its finished model."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from captioner.model.encoder import named_weights
from captioner.model.folder import Model, load_model, save_model
from captioner.runtime.errors import ModelError, TrainingError
from captioner.runtime.ranks import Ranks, join_ranks
from captioner.training.card import data_table
from captioner.training.checkpoint import Progress
from captioner.training.finetuning import review
from captioner.training.journal import better_stage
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
            if progress and progress.stage == len(stages):
                _confirm_finished(recipe, folder, ranks, splits, progress)
            else:
                _run_stages(*_prepare(recipe, folder, ranks, splits, progress))
        finally:
            folder.release()
    return folder.final_model


def _run_stages(run: Run, splits: Splits) -> None:
    stages, folder, ranks = run.recipe.active_stages, run.folder, run.ranks
    for index in range(run.progress.stage, len(stages)):
        stage, previous = stages[index], stages[index - 1].name if index else INITIAL
        model = _load(folder.stage_model(stage.start_from or previous), run.recipe)
        build_loop(run, stage, model, splits).finish()
        ranks.gather([])  # the next stage reads what the leader wrote
    ranks.on_leader(lambda: folder.publish(stages[-1].name))
    if fall := better_stage(run.progress):
        last, best = fall
        ranks.say(
            f"The last stage, {last.stage}, scored below {best.stage}: CIDEr {last.scores['CIDEr']:.3f} against "
            f"{best.scores['CIDEr']:.3f}. That stage's model is in {folder.stage_model(best.stage)}"
        )
    if run.recipe.start_from and ranks.leads:
        _review(run, splits)
    ranks.say(f"The model is in {folder.final_model}")


def _review(run: Run, splits: Splits) -> None:
    """The starting model's own folder may be gone by now, and the run is done all the same."""
    with suppress(ModelError):
        base, tuned = load_model(run.recipe.start_from or ""), load_model(run.folder.final_model)
        review(base, tuned, splits.val + splits.train, run.recipe.data.int8)


def _confirm_finished(recipe: Recipe, folder: RunFolder, ranks: Ranks, splits: Splits, progress: Progress) -> None:
    """A finished run needs only its checkpoint and its model, and changes neither."""
    if not ranks.on_leader(folder.is_published):
        ranks.on_leader(lambda: folder.publish(recipe.active_stages[-1].name))
    model = _load(folder.final_model, recipe)
    if splits.fingerprint() != progress.data:  # the run may have left out images that can't be read
        cache = CachedFeatures.of(model.config.encoders, model.tuned, ranks.device, recipe.data.int8)
        _check_data(extract_features(splits, cache, 1, ranks), progress, folder)
    ranks.say(f"The run is finished, so there is nothing to do. The model is in {folder.final_model}")


def _prepare(
    recipe: Recipe, folder: RunFolder, ranks: Ranks, splits: Splits, progress: Progress | None
) -> tuple[Run, Splits]:
    source = folder.stage_model(INITIAL) if progress else recipe.start_from
    base = _load(source, recipe) if source else None
    encoders = base.config.encoders if base else ranks.on_leader(lambda: describe_encoders(recipe, splits))
    cache = CachedFeatures.of(encoders, base.tuned if base else {}, ranks.device, recipe.data.int8)
    splits = extract_features(splits, cache, recipe.data.views, ranks)

    def begin() -> Progress:
        torch.manual_seed(recipe.seed)
        model = extended_model(recipe, splits, base, cache) if base else new_model(recipe, splits, cache)
        fresh = Progress(recipe=recipe_fields(recipe), data=splits.fingerprint())
        folder.save(fresh, {})  # first: the checkpoint is what marks the run's other files as ours
        save_model(model, folder.stage_model(INITIAL), "# The model before training\n")
        return fresh

    if progress is None:
        progress = ranks.on_leader(begin)
    else:
        _check_data(splits, progress, folder)
        progress.recipe = recipe_fields(recipe)  # with the paths as they are now
        ranks.say(f"Resuming after {progress.stage} finished stage(s) and {progress.update:,} further update(s).")
    return Run(recipe, folder, ranks, progress, data_table(recipe, splits)), splits


def _check_data(splits: Splits, progress: Progress, folder: RunFolder) -> None:
    if progress.data != splits.fingerprint():
        raise TrainingError(
            f"The images or captions differ from those that {folder.path} began with. Choose another output."
        )


def _load(source: str | Path, recipe: Recipe) -> Model:
    """A model of this run, with its encoders' weights where the recipe now has them."""
    model = load_model(source)
    if recipe.start_from:
        return model
    first, *further = (
        config.model_copy(update={"weights": named_weights(settings) or config.weights})
        for config, settings in zip(model.config.encoders, (recipe.encoder, *recipe.further_encoders), strict=True)
    )
    return replace(model, config=model.config.model_copy(update={"encoder": first, "further_encoders": tuple(further)}))
