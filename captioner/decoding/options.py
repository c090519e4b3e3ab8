"""How to decode. Importing this loads neither torch nor pydantic, since the command line reads its defaults here."""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from captioner.runtime.errors import OptionError

if TYPE_CHECKING:
    from captioner.runtime.settings import Settings

MAX_BEAM = 256
MAX_LENGTH = 512
MAX_KEYWORDS = 100
TRANSLATION_BEAM = 5


@dataclass(frozen=True)
class _Limits:
    """Arguments for pydantic's `Field`."""

    description: str
    ge: float | None = None
    gt: float | None = None
    le: float | None = None


_Width = Annotated[int, _Limits(f"from 1 to {MAX_BEAM}", ge=1, le=MAX_BEAM)]
_Length = Annotated[int, _Limits(f"from 1 to {MAX_LENGTH}", ge=1, le=MAX_LENGTH)]


@dataclass(frozen=True)
class DecodeOptions:
    """Lengths count tokens, the prefix included and the end token not."""

    beam: _Width = 3
    top: _Width = 1  # captions to return; the beam widens to at least this
    # GNMT's alpha: rank by logprob / ((5 + length) / 6) ** alpha
    length_penalty: Annotated[float, _Limits("from -10 to 10", ge=-10, le=10)] = 0.0
    min_length: _Length = 1
    # The model's own limit by default
    max_length: Annotated[int | None, _Limits(f"from 1 to {MAX_LENGTH}", ge=1, le=MAX_LENGTH)] = None
    no_repeat_ngram: Annotated[int, _Limits("0 or more", ge=0)] = 0  # no n-gram of this size occurs twice
    prefix: str = ""  # words that the caption must start with
    banned: tuple[str, ...] = ()  # words or phrases that it must not hold
    sample: bool = False  # draw captions at random instead of searching
    temperature: Annotated[float, _Limits("above 0", gt=0)] = 1.0
    top_p: Annotated[float, _Limits("above 0 and at most 1", gt=0, le=1)] = 1.0  # Holtzman et al. 2020
    seed: int | None = None
    sentence: bool = False  # a capital, a full stop, and names in their own case
    keywords: Annotated[int, _Limits(f"from 0 to {MAX_KEYWORDS}", ge=0, le=MAX_KEYWORDS)] = 0  # at most
    neutral: bool = False  # never name a gender
    # The weight of log P(image | caption) in reranking; the model's own by default
    specificity: Annotated[float | None, _Limits("from 0 to 100", ge=0, le=100)] = None
    language: str | None = None  # to translate the caption into, such as "de"
    translator: str | Path | None = None  # the model that does that; by default the bundled one

    def __post_init__(self) -> None:
        if all(getattr(self, field.name) is field.default for field in fields(self)):
            return
        from pydantic import ValidationError

        if isinstance(self.banned, str):
            vars(self)["banned"] = (self.banned,)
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
        from captioner.runtime.settings import did_you_mean

        names = [field.name for field in fields(cls)]
        for name in options.keys() - names:
            raise OptionError(f"There is no option '{name}'{did_you_mean(name, names)}")
        return cls(**options)

    @property
    def samples(self) -> bool:
        """Setting a temperature or a nucleus asks for sampling too."""
        return self.sample or self.temperature != 1 or self.top_p != 1


@cache
def _checker() -> type["Settings"]:
    from pydantic import Field, create_model

    from captioner.runtime.settings import Settings

    checked: dict[str, Any] = {}
    for name, hint in get_type_hints(DecodeOptions, include_extras=True).items():
        limits = vars(hint.__metadata__[0]) if hasattr(hint, "__metadata__") else {}
        checked[name] = hint, Field(**limits)
    return create_model("Checker", __base__=Settings, **checked)
