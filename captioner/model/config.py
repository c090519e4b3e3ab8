"""What a model is made of: the contents of `config.json`."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from captioner.data.languages import language_code
from captioner.runtime.settings import Settings

FORMAT_VERSION = 2

Probability = Annotated[float, Field(ge=0, lt=1)]
ImageSize = Annotated[int, Field(ge=16, le=2048)]
Stages = Annotated[int, Field(ge=1, le=4)]
Width = Annotated[int, Field(ge=1, le=2**14)]
Language = Annotated[str, AfterValidator(language_code)]
NgramOrder = Annotated[int, Field(ge=1, le=5)]


class EncoderSettings(Settings):
    """The encoder as a recipe asks for it."""

    name: str = "resnet50.a1_in1k"  # any timm CNN
    weights: str | None = None  # a local file to use instead of the Hub's
    image_size: ImageSize | None = None  # timm's by default
    stages: Stages = 1  # how many of the CNN's last stages give features


class EncoderConfig(Settings):
    """The encoder as it was found, with all that is needed to use it without asking timm again."""

    name: str
    weights: str | None
    fingerprint: str  # of the pretrained weights
    image_size: ImageSize
    mean: tuple[float, ...]
    std: tuple[PositiveFloat, ...]
    stages: Stages
    grid: Annotated[int, Field(ge=1, le=512)]  # cells along each side of the feature map
    channels: Annotated[int, Field(ge=1, le=2**16)]
    int8: dict[str, tuple[float, float]] = Field(default={})  # the calibration: each activation's range


class DecoderConfig(Settings):
    width: Width = 384
    layers: Annotated[int, Field(ge=1, le=64)] = 1
    attention: Literal["bilinear", "additive", "none"] = "bilinear"
    tied_embeddings: bool = True
    dropout: Probability = 0.4
    feature_dropout: Probability = 0.0  # drops whole channels of the CNN's features
    word_in_query: bool = False  # attention knows the last word, not only the state before it
    readout: bool = False  # the output layer sees the context too
    word_predictor: bool = True  # training leaves it out unless a stage has a `word_loss`


class MatcherConfig(Settings):
    width: Width = 256
    dropout: Probability = 0.3


class ConfidenceScale(Settings):
    """What is usual among the model's captions of its validation images."""

    support: tuple[float, ...] = ()  # evenly spaced quantiles
    detail: float = 0  # few images have less


class Guidance(Settings):
    """How the picture steers beam search. Each weight is in nats, and with all at 0 the likeliest caption wins."""

    support: NonNegativeFloat = 0  # for words that the word predictor expects more here than usually
    restraint: NonNegativeFloat = 0  # against words that it doesn't expect, and things above all
    repetition: NonNegativeFloat = 0  # against using a word twice
    articles: NonNegativeFloat = 0  # against "a" where English has "an"
    matcher: NonNegativeFloat = 0  # of log P(image | caption), in reranking the beam
    naming: NonNegativeFloat = 0  # against leaving out a subject that the CNN's own classes are sure of
    gender: Annotated[float, Field(ge=0, le=1)] = 0  # the share of the evidence below which it says "a person"


class ModelConfig(Settings):
    format_version: int = FORMAT_VERSION
    encoder: EncoderConfig
    further_encoders: tuple[EncoderConfig, ...] = ()  # on the first one's grid; their channels follow its own
    decoder: DecoderConfig
    matcher: MatcherConfig | None = None
    max_length: Annotated[int, Field(ge=1, le=512)]  # tokens in a caption, without its end token
    guidance: Guidance = Guidance()
    # For each photo that it was fine-tuned on, its new words. Other photos go to the model in general.zip.
    taught_words: tuple[tuple[str, ...], ...] = ()
    confidence: ConfidenceScale = ConfidenceScale()

    @property
    def encoders(self) -> tuple[EncoderConfig, ...]:
        return self.encoder, *self.further_encoders

    @property
    def channels(self) -> int:
        return sum(encoder.channels for encoder in self.encoders)


class TranslationSettings(Settings):
    source: Language = "en"
    to: tuple[Language, ...] = ()  # in a recipe, all that the data has by default
    layers: Annotated[int, Field(ge=1, le=64)] = 2  # of the text encoder; the first reads in both directions
    length_penalty: Annotated[float, Field(ge=-10, le=10)] = 1  # GNMT's alpha
    coverage: Annotated[float, Field(ge=0, le=10)] = 0.2  # GNMT's beta, against leaving a source word unread

    @field_validator("to", mode="before")
    @classmethod
    def _allow_text(cls, languages: Any) -> Any:
        return languages.replace(",", " ").split() if isinstance(languages, str) else languages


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
