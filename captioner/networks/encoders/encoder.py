"""The encoder, a CNN or a vision transformer: pixels to a grid of features, and an embedding if it is paired."""

import hashlib
import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from captioner.networks.config import EncoderConfig, EncoderSettings
from captioner.networks.encoders.backbones import (
    WEIGHTS_VARIABLE,
    check_identity,
    local_weights,
    offline_advice,
    offline_weights,
    pretrained_network,
    text_tower_weights,
    whole_network,
)
from captioner.networks.features import Features
from captioner.runtime.errors import ModelError
from captioner.runtime.progress import say


class Encoder(nn.Module):
    """Batch norm stays frozen and nothing learns until `unfreeze` says so."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        cnn: nn.Module,
        mean: tuple[float, ...],
        std: tuple[float, ...],
        stages: int,
        grid: int | None = None,
        paired: bool = False,
    ) -> None:
        super().__init__()
        self.cnn: Any = cnn.requires_grad_(False)
        self.stages, self.grid, self.is_transformer = stages, grid, _is_transformer(cnn)
        self.head = _Head(cnn) if paired else None
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1), persistent=False)
        self.eval()

    def forward(self, pixels: Tensor) -> Features:
        """From uint8 [B, size, size, 3]"""
        images = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std  # channels-last in memory
        last, cells = self._patches(images) if self.is_transformer else self._last_stages(images)
        if self.grid and self.grid != int(cells.shape[-1]):
            cells = _pooled(cells, self.grid)
        grid = cells.permute(0, 2, 3, 1).flatten(1, 2)
        return Features(grid, self.head(last) if self.head else grid[:, 0, :0])

    def _last_stages(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The network's last features, and the cells [B, C, side, side]."""
        if self.stages == 1:
            last = self.cnn.forward_features(images)
            return last, last
        last, earlier = self.cnn.forward_intermediates(images, indices=self.stages)
        pool = partial(functional.avg_pool2d, ceil_mode=True, count_include_pad=False)  # alike in torch and ONNX
        pooled = [pool(stage, 2**depth) for depth, stage in enumerate(earlier[-2::-1], 1)]
        return last, torch.cat([last, *pooled], dim=1)

    def _patches(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The same of a transformer. A cell has its patch's channels, then the class token's, if there is one."""
        tokens = self.cnn.forward_features(images)
        patches = tokens[:, self.cnn.num_prefix_tokens :]
        if self.cnn.cls_token is not None:
            patches = torch.cat([patches, tokens[:, :1].expand_as(patches)], dim=2)
        return tokens, patches.transpose(1, 2).unflatten(2, self.cnn.patch_embed.grid_size)

    def train(self, mode: bool = True) -> "Encoder":
        return super().train(False)

    def unfreeze(self, blocks: int) -> None:
        """Let the convolutions of the last blocks learn."""
        from timm.models import group_parameters

        kernels = {name: weight for name, weight in self.cnn.named_parameters() if weight.ndim > 1}
        groups = group_parameters(self.cnn, self.cnn.group_matcher(coarse=False))
        if self.head:  # it must go on pointing into the text tower's space
            kernels = {name: weight for name, weight in kernels.items() if not name.startswith(("head.", "fc."))}
        names = [kernels.keys() & groups[index] for index in sorted(groups)]
        for name in set().union(*[block for block in names if block][-blocks:]):
            kernels[name].requires_grad_(True)

    def unfrozen_weights(self) -> dict[str, Tensor]:
        return {name: weight.detach() for name, weight in self.cnn.named_parameters() if weight.requires_grad}


class _Head(nn.Module):
    """From a paired network's last features to its embeddings [B, E]."""

    def __init__(self, network: Any) -> None:
        from timm.layers import AttentionPool2d

        super().__init__()
        head = getattr(network, "head", None)
        self._project = partial(_attention_pool, head) if isinstance(head, AttentionPool2d) else network.forward_head

    def forward(self, last: Tensor) -> Tensor:
        return functional.normalize(self._project(last).float())


def _attention_pool(pool: Any, features: Tensor) -> Tensor:
    """CLIP's `pool(features)`. With its one query moved into the cells' space, no cell needs a key or a value."""
    cells = features.flatten(2).transpose(1, 2)
    cells = torch.cat([cells.mean(1, keepdim=True), cells], dim=1) + pool.pos_embed  # [B, 1 + N, C]
    heads = (pool.num_heads, pool.head_dim)
    query = (pool.q(cells[:, 0]) * pool.scale).view(-1, *heads).transpose(0, 1)  # [heads, B, head width]
    probes = (query @ pool.k.weight.view(*heads, -1)).transpose(0, 1)  # [B, heads, C]; the keys' bias cancels out
    attended = (probes @ cells.transpose(1, 2)).softmax(2) @ cells  # [B, heads, C]
    values = attended.transpose(0, 1) @ pool.v.weight.view(*heads, -1).transpose(1, 2)  # [heads, B, head width]
    return pool.proj(values.transpose(0, 1).flatten(1) + pool.v.bias)


def describe_encoder(settings: EncoderSettings, grid: int | None = None) -> EncoderConfig:
    """Find the encoder that a recipe asks for, and measure it. A further encoder is pooled to the first's `grid`."""
    from timm.data import resolve_model_data_config

    name, weights = settings.name, named_weights(settings)
    local_file = weights or offline_weights(name)
    if local_file:
        whole_network(name, local_file)
    paired = bool(text_tower_weights(name, local_file))
    cnn = pretrained_network(name, local_file, paired=paired)
    pretrained = fingerprint(cnn.state_dict())
    if local_file:
        check_identity(name, local_file, pretrained)
    if local_file and not weights:
        say(f"Taking {local_file} for the weights of {name}, as {WEIGHTS_VARIABLE} says.")
    data = resolve_model_data_config(cnn)
    size = settings.image_size or data["input_size"][-1]
    try:
        if _is_transformer(cnn) and (grid is None or settings.stages > 1):
            raise ValueError("a transformer has one stage, and can only be among further_encoders")
        encoder = Encoder(_sized(cnn, size), data["mean"], data["std"], settings.stages, grid, paired)
        cells, channels, embedding = _measure(encoder, size)
        if channels < cnn.num_features or round(cells**0.5) ** 2 != cells:
            raise ValueError("its features are no grid of channels")
    except (AssertionError, AttributeError, RuntimeError, ValueError) as error:
        key, role = ("encoder.name", "a CNN") if grid is None else ("further_encoders:", "an encoder")
        raise ModelError(
            f"{key} '{name}' doesn't work as {role} with {settings.stages} stage(s) at {size} px "
            f"({error}). Choose one such as resnet50.a1_in1k."
        ) from None
    return EncoderConfig(
        name=name,
        weights=weights,
        fingerprint=pretrained,
        image_size=size,
        mean=data["mean"],
        std=data["std"],
        stages=settings.stages,
        grid=round(cells**0.5),
        channels=channels,
        embedding=embedding,
        exact_convolutions=settings.exact_convolutions,
    )


def named_weights(settings: EncoderSettings) -> str | None:
    """A link isn't followed: in the Hub's cache, only the link has the suffix that tells the file's format."""
    return str(Path(settings.weights).expanduser().absolute()) if settings.weights else None


def build_encoder(config: EncoderConfig, tuned: Mapping[str, Tensor]) -> Encoder:
    """The very encoder that a model was trained with: the pretrained weights, then the tuned ones over them."""
    weights, paired = local_weights(config), bool(config.embedding)
    cnn = pretrained_network(config.name, weights, paired=paired)
    if fingerprint(cnn.state_dict()) != config.fingerprint:
        raise ModelError(
            f"The {config.name} weights in {weights or 'the Hugging Face cache'} aren't those that this model was "
            f"trained with. Get a copy of {config.weights or 'the original file'}, and {offline_advice(config.name)}."
        )
    try:
        if unknown := cnn.load_state_dict(tuned, strict=False).unexpected_keys:
            raise ValueError(f"it has no {unknown[0]}")
        encoder = Encoder(_sized(cnn, config.image_size), config.mean, config.std, config.stages, config.grid, paired)
        if _measure(encoder, config.image_size) != (config.grid**2, config.channels, config.embedding):
            raise ValueError("its features have another shape than config.json says")
    except (AssertionError, AttributeError, RuntimeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise ModelError(
            f"The model is damaged: it doesn't fit its encoder {config.name} ({reason}). Copy or train it again."
        ) from None
    return encoder


def fingerprint(weights: Mapping[str, Tensor]) -> str:
    """The same for the same weights, whichever file format they came in."""
    digest = hashlib.sha256()
    for _, tensor in sorted(weights.items()):
        if tensor.is_floating_point():
            digest.update(tensor.detach().float().cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]


def _is_transformer(network: Any) -> bool:
    from timm.models import VisionTransformer

    return isinstance(network, VisionTransformer)


def _sized(network: Any, size: int) -> Any:
    """Resample a transformer's positions. That rounds differently on each machine, so it follows the fingerprint."""
    if _is_transformer(network):
        network.set_input_size((size, size))
    return network


def _measure(encoder: Encoder, size: int) -> tuple[int, int, int]:
    """Cells, channels and the embedding's size."""
    grid, embedding = encoder(torch.zeros(1, size, size, 3, dtype=torch.uint8))
    return grid.shape[1], grid.shape[2], embedding.shape[1]


def _pooled(features: Tensor, grid: int) -> Tensor:
    """[B, C, side, side] -> [B, C, grid, grid]: adaptive average pooling as two products, which ONNX can export."""
    side = int(features.shape[-1])
    if side < grid:
        raise ValueError(f"its grid of {side} is too coarse to pool to {grid}; raise its image_size")
    windows = [range(cell * side // grid, math.ceil((cell + 1) * side / grid)) for cell in range(grid)]
    means = features.new_tensor([[(place in window) / len(window) for place in range(side)] for window in windows])
    return means @ features @ means.T
