"""What a model is made of: the contents of `config.json`."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from captioner.networks.config import DecoderConfig, EncoderConfig, MatcherConfig, RetrievalConfig, TranslationSettings
from captioner.runtime.settings import Settings

FORMAT_VERSION = 3
GUIDANCE_WEIGHTS = ("support", "restraint", "absence", "repetition", "articles", "matcher", "naming", "gender", "age")

NgramOrder = Annotated[int, Field(ge=1, le=5)]


class ConfidenceScale(Settings):
    """What is usual among the model's captions of its validation images."""

    support: tuple[float, ...] = ()  # evenly spaced quantiles
    detail: float = 0  # few images have less
    doubtful_share: Annotated[float, Field(gt=0, lt=1)] = 0.2  # of those captions: the ones with the least support


class Guidance(Settings):
    """How the picture steers beam search. Each weight is in nats, and with all at 0 the likeliest caption wins."""

    support: NonNegativeFloat = 0  # for words that the word predictor expects more here than usually
    restraint: NonNegativeFloat = 0  # against words that it doesn't expect, and things above all
    absence: NonNegativeFloat = 0  # against things of the word table that the picture is far from
    repetition: NonNegativeFloat = 0  # against using a word twice
    articles: NonNegativeFloat = 0  # against "a" where English has "an"
    matcher: NonNegativeFloat = 0  # of log P(image | caption) in reranking, by the text tower if there is one
    naming: NonNegativeFloat = 0  # against leaving out a subject that the CNN's own classes are sure of
    gender: Annotated[float, Field(ge=0, le=1)] = 0  # the share of the evidence below which it says "a person"
    age: Annotated[float, Field(ge=0, le=1)] = 0  # the same for "a child", and above 0 "young" or "asian man" is banned

    # Where those take hold. "Expected" is the share of an image's captions that would hold a word.
    expected_thing: PositiveFloat = 0.2  # `restraint` holds back a thing that is less expected
    expected_word: PositiveFloat = 0.03  # and any other word
    present_score: float = 2.5  # `absence` is charged for each point by which a thing's score is lower
    absent_score: float = -0.5  # down to this
    even_score: float = 6.5  # for confidence: half of the captions would hold an entry with this score
    judge_power: PositiveFloat = 1  # and it counts the judge's cosine to this power
    taught_fit: NonNegativeFloat = 0.1  # reranking adds it to that cosine for each taught name that a caption says
    usual_ending: PositiveFloat = 0.1  # `restraint` charges for an ending that is less likely than this
    breaking_off: NonNegativeFloat = 3  # so many times its surprise
    most_support: NonNegativeFloat = 1  # or a rare word would win on the slightest evidence
    grammar: NonNegativeFloat = 0.15  # uses in a caption: so common a word may be repeated, and needs no support
    both_present: NonNegativeFloat = 0.45  # with both genders or ages so expected, neither is a guess

    @property
    def steers(self) -> bool:
        return any(getattr(self, weight) for weight in GUIDANCE_WEIGHTS)


class ModelConfig(Settings):
    format_version: int = FORMAT_VERSION
    encoder: EncoderConfig
    further_encoders: tuple[EncoderConfig, ...] = ()  # on the first one's grid; their channels follow its own
    decoder: DecoderConfig
    retrieval: RetrievalConfig | None = None  # for a decoder that copies from the lexicon's word table
    matcher: MatcherConfig | None = None
    max_length: Annotated[int, Field(ge=1, le=512)]  # tokens in a caption, without its end token
    guidance: Guidance = Guidance()
    confidence: ConfidenceScale = ConfidenceScale()
    # As in format 2: keywords, search and `guidance.naming` ask the CNN's ImageNet head.
    imagenet_classes: bool = False
    # As in format 2: the new words of each photo that it was fine-tuned on. Other photos go to general.zip's model.
    taught_words: tuple[tuple[str, ...], ...] = ()

    @property
    def encoders(self) -> tuple[EncoderConfig, ...]:
        return self.encoder, *self.further_encoders

    @property
    def channels(self) -> int:
        return sum(encoder.channels for encoder in self.encoders)

    @property
    def embedding(self) -> int:
        return sum(encoder.embedding for encoder in self.encoders)


class TextConfig(Settings):
    """A model whose source is text, or nothing."""

    format_version: int = FORMAT_VERSION
    source: Literal["text", "none"]
    translation: TranslationSettings | None = None
    decoder: DecoderConfig | None = None
    ngram: NgramOrder | None = None  # counts stand in the decoder's place
    max_length: Annotated[int, Field(ge=1, le=512)]

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if (self.source == "text") != bool(self.translation and self.translation.to and self.decoder):
            raise ValueError("a text source needs a decoder, and languages in translation.to")
        if bool(self.decoder) == bool(self.ngram):
            raise ValueError("a model has either a decoder or an ngram order")
        return self
