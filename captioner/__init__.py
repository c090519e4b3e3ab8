"""Image captioning. Names are imported on first use, so that scoring and `--help` never load torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from captioner.decoding.options import DecodeOptions
    from captioner.inference.captioner import Captioner
    from captioner.inference.language_model import LanguageModel
    from captioner.inference.results import Caption
    from captioner.inference.search import Searcher
    from captioner.inference.translator import Translator
    from captioner.runtime.errors import CaptionerError, ImageError

__all__ = [
    "Caption",
    "Captioner",
    "CaptionerError",
    "DecodeOptions",
    "ImageError",
    "LanguageModel",
    "Searcher",
    "Translator",
]

_MODULES = {
    "Caption": "inference.results",
    "Captioner": "inference.captioner",
    "CaptionerError": "runtime.errors",
    "DecodeOptions": "decoding.options",
    "ImageError": "runtime.errors",
    "LanguageModel": "inference.language_model",
    "Searcher": "inference.search",
    "Translator": "inference.translator",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'captioner' has no attribute {name!r}")
    return getattr(import_module(f"captioner.{_MODULES[name]}"), name)
