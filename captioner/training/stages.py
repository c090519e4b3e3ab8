"""Putting a stage together: its examples, its objective and its readers."""

from captioner.model.decoder import Decoder
from captioner.model.encoder import build_encoder
from captioner.model.features import FeatureCache
from captioner.model.folder import Model, load_model
from captioner.model.frozen import encoder_key
from captioner.runtime.errors import RecipeError
from captioner.training.batches import BatchReader
from captioner.training.cross_entropy import CrossEntropy
from captioner.training.loop import Run, StageLoop
from captioner.training.objective import Objective
from captioner.training.policy_gradient import PolicyGradient
from captioner.training.preparation import Splits
from captioner.training.recipe import AnyStage, PolicyGradientStage
from captioner.training.rewards import build_reward


def build_loop(run: Run, stage: AnyStage, model: Model, splits: Splits, cache: FeatureCache) -> StageLoop:
    examples = [example for example in splits.train if len(example.captions) >= stage.min_captions]
    if not examples:
        raise RecipeError(f"stages.{stage.name}.min_captions: no image has {stage.min_captions} captions. Lower it.")
    encoder = None
    if stage.tune_encoder:
        encoder = build_encoder(model.config.encoder, model.tuned)
        encoder.unfreeze(stage.tune_encoder.blocks)
    objective: Objective
    if isinstance(stage, PolicyGradientStage):
        objective = PolicyGradient(model, stage, build_reward(stage.reward, examples, model.vocabulary), encoder)
    else:
        objective = CrossEntropy(model.decoder, stage, encoder, [_teacher(run, name, model) for name in stage.teachers])
    device = run.ranks.device
    readers = [
        BatchReader(part, model, None if encoder else cache, device.type == "cuda") for part in (examples, splits.val)
    ]
    return StageLoop(run, stage, model, objective.to(device), *readers)


def _teacher(run: Run, name: str, student: Model) -> Decoder:
    teacher = load_model(run.folder.stage_model(name) if run.progress.best(name) else name)
    keys = {encoder_key(model.config.encoder, model.tuned) for model in (teacher, student)}
    if teacher.vocabulary.tokens != student.vocabulary.tokens or len(keys) > 1:
        raise RecipeError(f"teachers: {name} must have the vocabulary and the encoder of the model that it teaches.")
    return teacher.decoder.to(run.ranks.device)
