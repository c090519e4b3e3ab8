"""The CNN: pixels to a grid of features."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn import functional

from captioner.model.config import EncoderConfig, EncoderSettings
from captioner.model.hub import hub_file
from captioner.runtime.errors import ModelError
from captioner.runtime.files import cache_folder, read_cache_entry, write_cache_entry

WEIGHTS_VARIABLE = "CAPTIONER_ENCODER_WEIGHTS"


class Encoder(nn.Module):
    """Batch norm stays frozen and nothing learns until `unfreeze` says so."""

    mean: Tensor
    std: Tensor

    def __init__(self, cnn: nn.Module, mean: tuple[float, ...], std: tuple[float, ...], stages: int) -> None:
        super().__init__()
        self.cnn: Any = cnn.requires_grad_(False)
        self.stages = stages
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1), persistent=False)
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        """uint8 [B, size, size, 3] -> [B, cells, channels]"""
        images = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std  # channels-last in memory
        if self.stages == 1:
            grid = self.cnn.forward_features(images)
        else:
            last, earlier = self.cnn.forward_intermediates(images, indices=self.stages)
            pool = partial(functional.avg_pool2d, ceil_mode=True, count_include_pad=False)  # alike in torch and ONNX
            grid = torch.cat([last, *(pool(stage, 2**depth) for depth, stage in enumerate(earlier[-2::-1], 1))], dim=1)
        return grid.permute(0, 2, 3, 1).flatten(1, 2)

    def train(self, mode: bool = True) -> "Encoder":
        return super().train(False)

    def unfreeze(self, blocks: int) -> None:
        """Let the convolutions of the last blocks learn."""
        from timm.models import group_parameters

        kernels = {name: weight for name, weight in self.cnn.named_parameters() if weight.ndim > 1}
        groups = group_parameters(self.cnn, self.cnn.group_matcher(coarse=False))
        names = [kernels.keys() & groups[index] for index in sorted(groups)]
        for name in set().union(*[block for block in names if block][-blocks:]):
            kernels[name].requires_grad_(True)

    def unfrozen_weights(self) -> dict[str, Tensor]:
        return {name: weight.detach() for name, weight in self.cnn.named_parameters() if weight.requires_grad}


def describe_encoder(settings: EncoderSettings, grid: int | None = None) -> EncoderConfig:
    """Find the encoder that a recipe asks for, and measure it."""
    from timm.data import resolve_model_data_config

    weights = str(Path(settings.weights).expanduser().resolve()) if settings.weights else None
    cnn = _pretrained_cnn(settings.name, weights or os.environ.get(WEIGHTS_VARIABLE))
    data = resolve_model_data_config(cnn)
    size = settings.image_size or data["input_size"][-1]
    encoder = Encoder(cnn, data["mean"], data["std"], settings.stages)
    try:
        _, cells, channels = encoder(torch.zeros(1, size, size, 3, dtype=torch.uint8)).shape
        if channels < cnn.num_features or round(cells**0.5) ** 2 != cells:
            raise ValueError("its features are no grid of channels")
    except (AssertionError, AttributeError, RuntimeError, ValueError) as error:
        raise ModelError(
            f"encoder.name '{settings.name}' doesn't work as a CNN with {settings.stages} stage(s) at {size} px "
            f"({error}). Choose one such as resnet50.a1_in1k."
        ) from None
    return EncoderConfig(
        name=settings.name,
        weights=weights,
        fingerprint=fingerprint(cnn.state_dict()),
        image_size=size,
        mean=data["mean"],
        std=data["std"],
        stages=settings.stages,
        grid=round(cells**0.5),
        channels=channels,
    )


def build_encoder(config: EncoderConfig, tuned: Mapping[str, Tensor]) -> Encoder:
    """The very encoder that a model was trained with: the pretrained weights, then the tuned ones over them."""
    weights = _local_weights(config)
    cnn = _pretrained_cnn(config.name, weights)
    if fingerprint(cnn.state_dict()) != config.fingerprint:
        raise ModelError(
            f"The {config.name} weights in {weights or 'the Hugging Face cache'} aren't those that this model was "
            f"trained with. Set {WEIGHTS_VARIABLE} to a copy of {config.weights or 'the original file'}."
        )
    cnn.load_state_dict(tuned, strict=False)
    return Encoder(cnn, config.mean, config.std, config.stages)


def classifier_of(config: EncoderConfig) -> tuple[Tensor, Tensor] | None:
    """The weight [1000, C] and bias of the CNN's ImageNet-1k head, if that is linear in the last stage's mean.

    The last stage is the features' first C channels. The answer is cached, so that a later start needn't import timm.
    """
    path = cache_folder() / "classifiers" / hashlib.sha256((config.name + config.fingerprint).encode()).hexdigest()[:24]
    if entry := read_cache_entry(path):
        head = load(entry)
    elif head := _linear_head(config):
        with suppress(OSError):
            write_cache_entry(path, save(head))
    return (head["weight"], head["bias"]) if head else None


@torch.no_grad()
def _linear_head(config: EncoderConfig) -> dict[str, Tensor]:
    build_encoder(config, {})  # refuses other weights
    try:
        cnn = _pretrained_cnn(config.name, _local_weights(config), classes=None).eval()
    except ModelError:  # the file has no head, or another task's
        return {}
    head = cnn.get_classifier()
    if not isinstance(head, nn.Linear) or head.bias is None or head.weight.shape != (1000, cnn.num_features):
        return {}
    probe = torch.rand(1, cnn.num_features, config.grid, config.grid, generator=torch.Generator().manual_seed(0))
    is_plain = torch.allclose(cnn.forward_head(probe, pre_logits=True), probe.mean((2, 3)), atol=1e-5)
    return dict(head.state_dict()) if is_plain else {}


def _local_weights(config: EncoderConfig) -> str | None:
    return config.weights if config.weights and Path(config.weights).is_file() else os.environ.get(WEIGHTS_VARIABLE)


def fingerprint(weights: Mapping[str, Tensor]) -> str:
    """The same for the same weights, whichever file format they came in."""
    digest = hashlib.sha256()
    for _, tensor in sorted(weights.items()):
        if tensor.is_floating_point():
            digest.update(tensor.detach().float().cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]


def _pretrained_cnn(name: str, weights: str | None, classes: int | None = 0) -> Any:
    import timm

    if not timm.is_model(name):
        raise ModelError(f"timm has no model '{name}'. Choose a CNN from timm.list_pretrained().")
    file = weights or _download(name)
    try:
        return timm.create_model(name, pretrained=True, num_classes=classes, pretrained_cfg_overlay={"file": file})
    except Exception as error:  # safetensors, pickle and torch each have their own
        reason = str(error).partition("\n")[0]
        raise ModelError(f"{file} can't be read as {name} weights ({reason}). Download it again.") from None


def _download(name: str) -> str:
    import timm

    try:
        repository = timm.models.get_pretrained_cfg(name, allow_unregistered=False).hf_hub_id  # type: ignore[union-attr]
    except RuntimeError as error:
        raise ModelError(f"timm has no weights called '{name}': {error}") from None
    if not repository:
        raise ModelError(f"timm has no weights for {name} on the Hub. Give a local file as encoder.weights.")
    try:
        return str(hub_file(repository, "model.safetensors"))
    except ModelError as error:
        raise ModelError(
            f"The encoder {name} can't be downloaded. {error} To work offline, copy model.safetensors from "
            f"https://huggingface.co/{repository} and set {WEIGHTS_VARIABLE} to its path."
        ) from None
