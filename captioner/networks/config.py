"""The settings of each network, as a recipe gives them and a model's `config.json` keeps them."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from captioner.runtime.settings import Settings
from captioner.text.languages import language_code

Probability = Annotated[float, Field(ge=0, lt=1)]
ImageSize = Annotated[int, Field(ge=16, le=2048)]
Stages = Annotated[int, Field(ge=1, le=4)]
ExactConvolutions = Annotated[int, Field(ge=0)]  # the first so many, which int8 leaves in floats
Language = Annotated[str, AfterValidator(language_code)]
Width = Annotated[int, Field(ge=1, le=2**14)]


class EncoderSettings(Settings):
    """The encoder as a recipe asks for it."""

    name: str = "resnet50.a1_in1k"  # any timm CNN
    weights: str | None = None  # a local file to use instead of the Hub's
    image_size: ImageSize | None = None  # timm's by default
    stages: Stages = 1  # how many of the CNN's last stages give features
    exact_convolutions: ExactConvolutions = 5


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
    embedding: Annotated[int, Field(ge=0, le=2**16)] = 0  # its size, for an encoder that is paired with a text tower
    exact_convolutions: ExactConvolutions = 5
    int8: dict[str, tuple[float, float]] = Field(default={})  # the calibration: each activation's range
    int8_means: dict[str, str] = Field(default={})  # and its channels' means, as base64 of float16; none in format 2


class DecoderConfig(Settings):
    width: Width = 384
    layers: Annotated[int, Field(ge=1, le=64)] = 1
    attention: Literal["bilinear", "additive", "none"] = "bilinear"
    tied_embeddings: bool = True
    dropout: Probability = 0.4
    feature_dropout: Probability = 0.0  # drops whole channels of the CNN's features
    grid_dropout: Probability = 0.0  # drops a picture's whole grid, and leaves a paired encoder's embedding
    word_in_query: bool = False  # attention knows the last word, not only the state before it
    readout: bool = False  # the output layer sees the context too
    word_predictor: bool = True  # training leaves it out unless a stage has a `word_loss`


class RetrievalSettings(Settings):
    """The word table as a recipe asks for it."""

    words: str | None = None  # a file with a word on each line, in place of the bundled table
    count: Annotated[int, Field(ge=1, le=64)] = 12  # entries retrieved for each picture
    min_count: PositiveInt = 100  # a word of the table that fewer training captions hold can only be copied


class TaughtWord(Settings):
    word: str
    like: str  # the table's word for its photos, which the text tower reads in its place


class RetrievalConfig(Settings):
    count: Annotated[int, Field(ge=1, le=64)]
    copy_only: NonNegativeInt  # so many tokens at the vocabulary's end can only be copied
    hubness: float = 0.8  # the share of an entry's mean cosine with photos that is taken off its own
    sharpness: PositiveFloat = 1.5  # turns entries' scores into log-probabilities
    keyword_hubness: float = 1.0  # the same share for keywords, which no decoder filters
    keyword_score: float = 3.5  # the least that a keyword has
    keyword_margin: float = 3.0  # and the most by which it trails the nearest entry
    keyword_prior: float = 0.1  # orders keywords by this times the log of a word's uses in captions, too
    keyword_support: float = 0  # added to a score, times the root of the share of captions that would hold the word
    keyword_twins: float = 0.72  # the cosine of two entries above which only the first is a keyword
    resemblance: float = 0.34  # the cosine of signatures above which a taught word is offered
    taught: tuple[TaughtWord, ...] = ()  # entries that follow the table's


class MatcherConfig(Settings):
    width: Width = 256
    dropout: Probability = 0.3


class TranslationSettings(Settings):
    source: Language = "en"
    to: tuple[Language, ...] = ()  # in a recipe, all that the data has by default
    layers: Annotated[int, Field(ge=1, le=64)] = 2  # of the text encoder; the first reads in both directions
    length_penalty: Annotated[float, Field(ge=-10, le=10)] = 1  # GNMT's alpha
    coverage: Annotated[float, Field(ge=0, le=10)] = 0.2  # GNMT's beta, against leaving a source word unread
    prefer_glossary: bool = False  # also for words that training had rarely, and not only for those that it lacked

    @field_validator("to", mode="before")
    @classmethod
    def _allow_text(cls, languages: Any) -> Any:
        return languages.replace(",", " ").split() if isinstance(languages, str) else languages
