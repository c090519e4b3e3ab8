"""What comes before a captioner's first update: its encoders, the examples' features and the initial model."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch

from captioner.data.datasets.dataset import Example
from captioner.data.images.decoding import load_pixels
from captioner.decoding.limits import MAX_LENGTH
from captioner.model.config import ConfidenceScale, Guidance, ModelConfig
from captioner.model.folder import Model
from captioner.model.lexicon import learn_lexicon
from captioner.networks.config import EncoderConfig
from captioner.networks.copying import CopyingDecoder
from captioner.networks.encoders.encoder import describe_encoder
from captioner.networks.encoders.frozen import calibrated
from captioner.runtime.errors import DataError, ImageError, RecipeError
from captioner.runtime.progress import say
from captioner.runtime.ranks import Ranks
from captioner.text.verbatim import are_tag_lists, lost_style
from captioner.text.vocabulary import PieceVocabulary, Vocabulary, learn_pieces, learn_words
from captioner.training.recipe import PolicyGradientStage, Recipe
from captioner.training.rewards import needs_text_tower
from captioner.training.tasks.embeddings import borrow_embeddings
from captioner.training.tasks.lines import LineEmbeddings, photos_among
from captioner.training.tasks.mixing import Splits, captions_of
from captioner.training.tasks.sources import CachedFeatures, PooledFeatures, Source, photo_of, sample_features, spread
from captioner.training.tasks.word_table import read_entries, with_table_words

_INT8_IMAGES = 24
_ORDINARY_PHOTOS = 2048  # that a word table is calibrated on
_DOUBTFUL_SHARE = 0.025  # of a new model's captions of its validation photos
_MEASURED_CAPTIONS = 20_000


def wants_verbatim(recipe: Recipe, captions: list[str], base: Vocabulary | None = None) -> bool:
    """Unless the recipe says, tag lists are kept as they are written. Plain wordpieces can't learn to."""
    if recipe.verbatim is not None:
        return recipe.verbatim
    if isinstance(base, PieceVocabulary) or not are_tag_lists(captions):
        return False
    say("The captions are tag lists, so their case and commas are kept (verbatim=false drops them).")
    return True


def learn_vocabulary(recipe: Recipe, texts: list[str]) -> Vocabulary:
    settings, verbatim = recipe.vocabulary, wants_verbatim(recipe, texts)
    if settings.kind == "words":
        return learn_words(texts, settings.min_count, verbatim=verbatim)
    return learn_pieces(texts, settings.size, characters=settings.kind == "characters", verbatim=verbatim)


def describe_encoders(recipe: Recipe, splits: Splits) -> list[EncoderConfig]:
    first = describe_encoder(recipe.encoder)
    if recipe.data.int8:
        images = []
        for example in spread(list(splits.offered), _INT8_IMAGES):  # so a trial and the full run share features
            with suppress(ImageError):  # extraction names it
                images.append(load_pixels(photo_of(example), first.image_size))
        first = calibrated(first, images) if images else first
    return [first, *(describe_encoder(settings, first.grid) for settings in recipe.further_encoders)]


def check_pairing(recipe: Recipe, encoders: Sequence[EncoderConfig]) -> None:
    """Refuse what needs a text tower, if the first encoder has none."""
    rewards = [name for own in recipe.active_stages if isinstance(own, PolicyGradientStage) for name in own.reward]
    keys = [
        *["retrieval"] * bool(recipe.retrieval),
        *(f"data.mix.{name}.kind" for name, settings in recipe.data.mix.items() if settings.kind == "text"),
        *("reward" for name in rewards if needs_text_tower(name)),
    ]
    if keys and not encoders[0].embedding:
        raise RecipeError(
            f"{keys[0]}: this needs an encoder with a text tower, such as resnet50_clip.openai, and "
            f"{encoders[0].name} has none. Change encoder.name, or do without."
        )


def extract_features(splits: Splits, source: Source, views: int, ranks: Ranks) -> Splits:
    """Fill the cache, and leave out the images that can't be read."""
    readable = {"train": source.prepare(splits.train, views, ranks), "val": source.prepare(splits.val, 1, ranks)}
    for name, examples in readable.items():
        if not examples:
            raise DataError(
                f"data.root has no readable {name} image with a caption. Training needs both train and val."
            )
    return Splits(readable["train"], readable["val"], splits.sets)


@torch.no_grad()
def new_model(recipe: Recipe, splits: Splits, source: CachedFeatures) -> Model:
    captions, photos = captions_of(splits.train), photos_among(splits.train)
    vocabulary, entries, retrieval = learn_vocabulary(recipe, captions), [], None
    if recipe.retrieval:
        entries = read_entries(recipe.retrieval)
        vocabulary, retrieval = with_table_words(vocabulary, entries, captions, recipe.retrieval)
    warn_of_lost_style(captions, vocabulary)
    encoder, *further = (own.encoder.config for own in source.caches)
    guidance = recipe.guidance or Guidance()
    config = ModelConfig(
        encoder=encoder,
        further_encoders=tuple(further),
        decoder=recipe.decoder.model_copy(update={"word_predictor": recipe.trains_a_word_predictor}),
        retrieval=retrieval,
        max_length=recipe.data.max_length or usual_max_length(captions, vocabulary),
        guidance=guidance,
        confidence=ConfidenceScale(doubtful_share=_DOUBTFUL_SHARE),
        imagenet_classes=guidance.naming > 0,
    )
    lexicon = learn_lexicon(captions, vocabulary, entries)
    model = Model.untrained(config, vocabulary, lexicon)
    _calibrate(model, source, photos)
    if recipe.vocabulary.embeddings:
        borrow_embeddings(model, recipe.vocabulary.embeddings)
    return model


def _calibrate(model: Model, source: CachedFeatures, photos: list[Example]) -> None:
    """Set all that is measured and not trained."""
    decoder = model.decoder
    decoder.adapter.calibrate(sample_features(source, photos).grid)
    if model.config.embedding:
        embeddings = sample_features(PooledFeatures(source), photos, _ORDINARY_PHOTOS).embedding
        decoder.adapter.calibrate_embedding(embeddings)
    if isinstance(decoder, CopyingDecoder):
        lines, prompts = LineEmbeddings(source), [entry.prompt for entry in model.entries]
        lines.fill(prompts, Ranks(source.device))
        decoder.retriever.calibrate(lines.of(prompts), embeddings)


def warn_of_lost_style(captions: list[str], vocabulary: Vocabulary) -> None:
    if not vocabulary.verbatim and (warning := lost_style(captions)):
        say(f"warning: {warning} Set verbatim=true to keep them.")


def usual_max_length(captions: list[str], vocabulary: Vocabulary, percentile: float = 99) -> int:
    lengths = [len(vocabulary.split(caption)) for caption in captions[:: 1 + len(captions) // _MEASURED_CAPTIONS]]
    return int(np.clip(np.percentile(lengths, percentile, method="higher"), 1, MAX_LENGTH))
