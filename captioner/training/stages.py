"""Putting a stage together: its examples, its objective and its readers."""

from collections.abc import Sequence

from captioner.data.dataset import Example
from captioner.model.decoder import Decoder
from captioner.model.encoder import Encoder, build_encoder
from captioner.model.features import FeatureCache
from captioner.model.folder import Model, load_model
from captioner.model.frozen import encoder_key
from captioner.model.speed import fitted_to
from captioner.runtime.errors import RecipeError
from captioner.training.batches import BatchReader
from captioner.training.cross_entropy import CrossEntropy
from captioner.training.loop import Run, StageLoop
from captioner.training.matching import Matching, with_matcher
from captioner.training.objective import Objective
from captioner.training.policy_gradient import PolicyGradient
from captioner.training.preparation import Splits, extract_features, sample_features
from captioner.training.recipe import AnyStage, MatchingStage, PolicyGradientStage
from captioner.training.rewards import build_image_reward, build_reward
from captioner.training.sources import CachedFeatures, Pixels, PooledFeatures, Source, as_source

_WORD_UPKEEP = 0.05  # the word predictor shares weights with the decoder, so without a loss it would drift
_ORDINARY_PHOTOS = 2048  # that a matcher learns their usual appearance from


def build_loop(
    run: Run, stage: AnyStage, model: Model, splits: Splits, cache: Source | FeatureCache | None = None
) -> StageLoop:
    """`cache` replaces the source that the model and the stage call for."""
    examples = [example for example in splits.train if len(example.captions) >= stage.min_captions]
    if not examples:
        raise RecipeError(f"stages.{stage.name}.min_captions: no image has {stage.min_captions} captions. Lower it.")
    if model.config.decoder.word_predictor and not stage.word_loss:
        stage = stage.model_copy(update={"word_loss": _WORD_UPKEEP})
    source = training_source = as_source(cache or _source(run, stage, model, splits))
    if isinstance(stage, MatchingStage):
        training_source = PooledFeatures(source)
        model = with_matcher(
            model, stage, sample_features(training_source, examples, _ORDINARY_PHOTOS), run.recipe.seed
        )
    device = run.ranks.device
    fitted_to(model.parts(), device)
    objective = _objective(run, stage, model, examples).to(device)
    train = BatchReader(examples, model, training_source, device.type == "cuda", splits.mix(examples))
    return StageLoop(run, stage, model, objective, train, BatchReader(splits.val, model, source, device.type == "cuda"))


def _source(run: Run, stage: AnyStage, model: Model, splits: Splits) -> Source:
    """A tuned encoder has another key, so it never reads the features of the one before it."""
    if stage.tune_encoder:
        return Pixels(model.config.encoder.image_size)
    source = CachedFeatures.of(model.config.encoders, model.tuned, run.ranks.device, run.recipe.data.int8)
    if model.tuned:
        extract_features(splits, source, run.recipe.data.views, run.ranks)
    return source


def _objective(run: Run, stage: AnyStage, model: Model, examples: Sequence[Example]) -> Objective:
    if isinstance(stage, MatchingStage):
        return Matching(model, stage, examples)
    encoder = _learning_encoder(stage, model)
    if isinstance(stage, PolicyGradientStage):
        reward = build_reward(stage.reward, examples, model.vocabulary)
        return PolicyGradient(model, stage, reward, encoder, build_image_reward(stage.reward, examples, model))
    return CrossEntropy(model.decoder, stage, encoder, [_teacher(run, name, model) for name in stage.teachers])


def _learning_encoder(stage: AnyStage, model: Model) -> Encoder | None:
    if not stage.tune_encoder:
        return None
    if model.config.further_encoders:
        raise RecipeError(
            f"stages.{stage.name}.tune_encoder: a model with several encoders can't tune them. Remove it."
        )
    encoder = build_encoder(model.config.encoder, model.tuned)
    encoder.unfreeze(stage.tune_encoder.blocks)
    return encoder


def _teacher(run: Run, name: str, student: Model) -> Decoder:
    teacher = load_model(run.folder.stage_model(name) if run.progress.best(name) else name)
    keys = [[encoder_key(config, model.tuned) for config in model.config.encoders] for model in (teacher, student)]
    if teacher.vocabulary.tokens != student.vocabulary.tokens or keys[0] != keys[1]:
        raise RecipeError(f"teachers: {name} must have the vocabulary and the encoder of the model that it teaches.")
    return fitted_to(teacher.decoder, run.ranks.device)
