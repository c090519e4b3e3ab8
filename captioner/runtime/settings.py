"""Typed, frozen settings that refuse an unknown key by name."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'{did_you_mean(str(key), cls.model_fields)}")
        return values


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """The end of a message about a misspelt name: "; did you mean 'width'?", or a full stop if there are no names."""
    nearest = get_close_matches(name.lower(), list(names), n=1, cutoff=0)
    return f"; did you mean '{nearest[0]}'?" if nearest else "."


def explain(error: ValidationError) -> str:
    """Each problem as `dotted.key: what is wrong`."""
    problems = []
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            message = f"not set; give it as {key}=..."
        problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)
