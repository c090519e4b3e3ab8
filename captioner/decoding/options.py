"""How to decode. This module imports no torch, so the command line can use it before a model loads."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, get_type_hints

from pydantic import BeforeValidator, Field, ValidationError, create_model

from captioner.runtime.errors import OptionError
from captioner.runtime.settings import Settings, did_you_mean

MAX_BEAM = 256
MAX_LENGTH = 512
MAX_KEYWORDS = 100

_Width = Annotated[int, Field(ge=1, le=MAX_BEAM, description=f"from 1 to {MAX_BEAM}")]
_Length = Annotated[int, Field(ge=1, le=MAX_LENGTH, description=f"from 1 to {MAX_LENGTH}")]
_Phrases = Annotated[tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]


@dataclass(frozen=True)
class DecodeOptions:
    """Lengths count tokens, the prefix included and the end token not."""

    beam: _Width = 3
    top: _Width = 1  # captions to return; the beam widens to at least this
    # GNMT's alpha: rank by logprob / ((5 + length) / 6) ** alpha
    length_penalty: Annotated[float, Field(ge=-10, le=10, description="from -10 to 10")] = 0.0
    min_length: _Length = 1
    # The model's own limit by default
    max_length: Annotated[int | None, Field(ge=1, le=MAX_LENGTH, description=f"from 1 to {MAX_LENGTH}")] = None
    no_repeat_ngram: Annotated[int, Field(ge=0, description="0 or more")] = 0  # no n-gram of this size occurs twice
    prefix: str = ""  # words that the caption must start with
    banned: _Phrases = ()  # words or phrases that it must not hold
    sample: bool = False  # draw captions at random instead of searching
    temperature: Annotated[float, Field(gt=0, description="above 0")] = 1.0
    top_p: Annotated[float, Field(gt=0, le=1, description="above 0 and at most 1")] = 1.0  # Holtzman et al. 2020
    seed: int | None = None
    sentence: bool = False  # a capital, a full stop, and names in their own case
    keywords: Annotated[int, Field(ge=0, le=MAX_KEYWORDS, description=f"from 0 to {MAX_KEYWORDS}")] = 0  # at most
    neutral: bool = False  # never name a gender
    # The weight of log P(image | caption) in reranking; the model's own by default
    specificity: Annotated[float | None, Field(ge=0, le=100, description="from 0 to 100")] = None

    def __post_init__(self) -> None:
        try:
            checked = _checker().model_validate(vars(self))
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            allowed = _checker().model_fields[name].description
            reason = f"must be {allowed}" if allowed else problem["msg"].removeprefix("Input ")
            raise OptionError(f"{name} is {getattr(self, name)!r:.80}, but {reason}.") from None
        vars(self).update(checked)
        if self.max_length is not None and self.max_length < self.min_length:
            raise OptionError(
                f"max_length is {self.max_length}, but must be from min_length ({self.min_length}) to {MAX_LENGTH}."
            )

    @classmethod
    def of(cls, options: dict[str, Any]) -> "DecodeOptions":
        """From a caller's keywords, any of which may be misspelt."""
        names = [field.name for field in fields(cls)]
        for name in options.keys() - names:
            raise OptionError(f"There is no option '{name}'{did_you_mean(name, names)}")
        return cls(**options)

    @property
    def samples(self) -> bool:
        """Setting a temperature or a nucleus asks for sampling too."""
        return self.sample or self.temperature != 1 or self.top_p != 1


@cache
def _checker() -> type[Settings]:
    hints: dict[str, Any] = get_type_hints(DecodeOptions, include_extras=True)
    return create_model("Checker", __base__=Settings, **hints)
