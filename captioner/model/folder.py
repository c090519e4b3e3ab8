"""A model, and the one folder that holds it. Nothing is pickled."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from captioner.data.vocabulary import VOCABULARY_FILES, Vocabulary, load_vocabulary
from captioner.model.config import FORMAT_VERSION, ModelConfig
from captioner.model.decoder import Decoder
from captioner.model.hub import hub_file
from captioner.model.lexicon import Lexicon
from captioner.model.matcher import Matcher
from captioner.model.migration import current_name
from captioner.runtime.errors import ModelError
from captioner.runtime.files import atomic_folder
from captioner.runtime.settings import explain

BUNDLED_FOLDER = Path(__file__).parent.parent / "pretrained"
BUNDLED_NAMES = ("default", "cross-entropy")


@dataclass(frozen=True)
class Model:
    config: ModelConfig
    vocabulary: Vocabulary
    decoder: Decoder
    tuned: dict[str, Tensor] = field(default_factory=dict)  # the encoder weights that differ from the pretrained ones
    matcher: Matcher | None = None
    lexicon: Lexicon = field(default_factory=Lexicon)

    @classmethod
    def untrained(cls, config: ModelConfig, vocabulary: Vocabulary) -> "Model":
        decoder = Decoder(config.decoder, config.channels, len(vocabulary))
        matcher = Matcher(config.matcher, config.channels, len(vocabulary)) if config.matcher else None
        return cls(config, vocabulary, decoder, matcher=matcher)

    def parts(self) -> nn.ModuleDict:
        """All that has weights of its own, by the name that they are stored under."""
        return nn.ModuleDict({"decoder": self.decoder} | ({"matcher": self.matcher} if self.matcher else {}))


def save_model(model: Model, folder: Path, card: str, *, half: bool = False) -> None:
    weights = _own_weights(model.parts())
    weights |= {f"encoder.{name}": weight for name, weight in model.tuned.items()}
    dtype = torch.float16 if half else torch.float32
    weights = {name: weight.detach().to("cpu", dtype).contiguous() for name, weight in weights.items()}
    with atomic_folder(folder) as temporary:
        (temporary / "config.json").write_text(model.config.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (temporary / "model.safetensors").write_bytes(save(weights))
        (temporary / "README.md").write_text(card, encoding="utf-8")
        (temporary / "lexicon.json").write_text(model.lexicon.model_dump_json() + "\n", encoding="utf-8")
        model.vocabulary.save(temporary)


def load_model(source: str | Path) -> Model:
    """From a bundled model's name, a folder or a Hub id; on the CPU, ready to decode."""
    folder = find_model(source)
    try:
        return _read(folder)
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        reason = f"config.json: {explain(error)}" if isinstance(error, ValidationError) else error
        raise ModelError(f"The model folder {folder} is damaged ({reason}). Copy or train it again.") from None


def find_model(source: str | Path) -> Path:
    if source in BUNDLED_NAMES:
        return BUNDLED_FOLDER / source
    folder = Path(source).expanduser()
    if (folder / "config.json").is_file():
        return folder
    if (folder / "model" / "config.json").is_file():  # a training run
        return folder / "model"
    if folder.exists():
        raise ModelError(f"{folder} is no model folder: it has no config.json. Give a run's `model` folder.")
    remedy = f"Give a model folder, a Hub id, or one of: {', '.join(BUNDLED_NAMES)}."
    if isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) and not folder.parent.exists():
        try:
            return hub_file(source, "model.safetensors", ("config.json", "lexicon.json", *VOCABULARY_FILES)).parent
        except ModelError as error:
            raise ModelError(f"There is no model {source}, here or on the Hub. {error} {remedy}") from None
    raise ModelError(f"There is no model {source}. {remedy}")


def _read(folder: Path) -> Model:
    fields = dict(json.loads((folder / "config.json").read_bytes()))
    if fields.get("format_version", 0) > FORMAT_VERSION:
        raise ModelError(
            f"{folder} has model format {fields['format_version']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade captioner."
        )
    model = Model.untrained(ModelConfig.model_validate(fields), load_vocabulary(folder))
    if (folder / "lexicon.json").exists():
        model = replace(model, lexicon=Lexicon.model_validate_json((folder / "lexicon.json").read_bytes()))
    weights = {current_name(name): weight for name, weight in load((folder / "model.safetensors").read_bytes()).items()}
    with torch.no_grad():
        for name, weight in _own_weights(model.parts()).items():
            stored = weights.pop(name, None)
            if stored is None or stored.shape != weight.shape or not stored.isfinite().all():
                raise ValueError(f"{name} in model.safetensors doesn't fit config.json and the vocabulary")
            weight.copy_(stored)
    if any(not name.startswith("encoder.") for name in weights):
        raise ValueError("model.safetensors holds more than config.json describes")
    model.tuned.update({name.removeprefix("encoder."): weight.float() for name, weight in weights.items()})
    model.parts().eval()
    return model


def _own_weights(module: nn.Module) -> dict[str, Tensor]:
    """Unlike `state_dict`, this names a tied weight once."""
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}
