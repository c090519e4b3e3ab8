"""Which weights an encoder gets, and encoders beside the first."""

import shutil
from functools import partial

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

from captioner.networks.config import EncoderSettings
from captioner.networks.encoders import backbones
from captioner.networks.encoders.encoder import WEIGHTS_VARIABLE, build_encoder, describe_encoder
from captioner.networks.encoders.frozen import FrozenEncoder
from captioner.runtime.errors import ModelError
from captioner.runtime.files import cache_folder

CPU = torch.device("cpu")
PIXELS = torch.from_numpy(np.random.default_rng(0).integers(256, size=(1, 160, 160, 3), dtype=np.uint8))


def describe(weights=None, name="test_resnet", grid=None, **settings):
    return describe_encoder(EncoderSettings(name=name, weights=weights and str(weights), **settings), grid)


def cells(grid):
    return grid.flatten(2).transpose(1, 2)


def assert_torch_and_onnx_give(expected, config):
    torch.testing.assert_close(build_encoder(config, {})(PIXELS).grid, expected, atol=1e-4, rtol=1e-4)
    exported = FrozenEncoder(config, {}, CPU)
    torch.testing.assert_close(exported([PIXELS[0].numpy()])[0].grid, expected[0], atol=1e-4, rtol=1e-4)
    assert (cache_folder() / "encoders" / f"{exported.key}.graph").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"layer4.0.conv1.weight": None}, "it lacks layer4.0.conv1.weight"),
        ({"layer4.1.conv1.weight": torch.ones(1)}, "it also has layer4.1.conv1.weight"),
        ({"layer4.0.conv1.weight": torch.ones(1)}, "its layer4.0.conv1.weight has another shape"),
    ],
)
@pytest.mark.parametrize("has_head", [True, False])
def test_a_file_of_other_layers_is_refused(toy_encoder, tmp_path, monkeypatch, change, cause, has_head):
    weights = load_file(toy_encoder) | change | ({} if has_head else {"fc.weight": None, "fc.bias": None})
    save_file({name: weight for name, weight in weights.items() if weight is not None}, tmp_path / "other.safetensors")
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path / "other.safetensors"))
    with pytest.raises(ModelError, match=f"doesn't hold the weights of test_resnet: {cause}"):
        describe()


def test_a_known_file_is_refused_under_another_name_and_an_unknown_one_is_announced(
    toy_encoder, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(toy_encoder))
    config = describe(image_size=32)
    assert f"Taking {toy_encoder} for the weights of test_resnet" in capsys.readouterr().err
    for known in "test_resnet.r160_in1k", "test_resnet.other":
        (tmp_path / f"models--timm--{known}").mkdir()
        (tmp_path / f"models--timm--{known}" / "model.safetensors").symlink_to(toy_encoder)
    assert describe(tmp_path / "models--timm--test_resnet.r160_in1k" / "model.safetensors", image_size=32).grid == 1
    with pytest.raises(ModelError, match=r"holds the weights of test_resnet\.other, not of test_resnet"):
        describe(tmp_path / "models--timm--test_resnet.other" / "model.safetensors")
    monkeypatch.setitem(backbones._KNOWN_FINGERPRINTS, config.fingerprint, "test_resnet.other")
    with pytest.raises(ModelError, match=r"holds the weights of test_resnet\.other"):
        describe()


def test_a_folder_gives_each_encoder_its_own_offline_weights(toy_encoder, tmp_path, monkeypatch):
    shutil.copy(toy_encoder, tmp_path / "test_resnet.safetensors")
    save_file(timm.create_model("test_convnext").state_dict(), tmp_path / "test_convnext.safetensors")
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    for name in "test_resnet", "test_convnext":
        config = describe(name=name, image_size=160)
        assert build_encoder(config, {})(PIXELS).grid.shape == (1, 25, config.channels)
    with pytest.raises(ModelError, match=r"can't be downloaded.*a folder that has it as dinov2-small\.safetensors"):
        describe(name="facebook/dinov2-small", grid=2)


@pytest.mark.parametrize(
    ("tuned", "change"),
    [({"extra": torch.ones(1)}, {}), ({"layer4.0.conv1.weight": torch.ones(1)}, {}), ({}, {"stages": 2}),
     ({}, {"grid": 500}), ({}, {"mean": (0.5, 0.5)})],
)  # fmt: skip
def test_tuned_weights_and_settings_that_the_encoder_lacks_are_refused(toy_encoder, tuned, change):
    with pytest.raises(ModelError, match="doesn't fit its encoder"):
        build_encoder(describe(toy_encoder, image_size=64).model_copy(update=change), tuned)


def test_bit_takes_safetensors_although_timm_marks_its_weights_as_npz(tmp_path, monkeypatch):
    name, file = "resnetv2_50x1_bit.goog_in21k_ft_in1k", tmp_path / "bit.safetensors"
    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, channels=(128,) * 4))
    weights = timm.create_model(name).state_dict()
    save_file(weights, file)
    torch.testing.assert_close(backbones.whole_network(name, str(file)).state_dict(), weights)
    assert torch.equal(backbones.pretrained_network(name, str(file)).stem.conv.weight, weights["stem.conv.weight"])


def test_a_further_cnn_is_pooled_to_the_first_ones_grid(toy_encoder):
    alone, further = describe(toy_encoder, image_size=160), describe(toy_encoder, grid=3, image_size=160)
    grid = build_encoder(alone, {})(PIXELS).grid.transpose(1, 2).unflatten(2, (5, 5))
    assert_torch_and_onnx_give(cells(functional.adaptive_avg_pool2d(grid, 3)), further)
    with pytest.raises(ModelError, match=r"further_encoders.*raise its image_size"):
        describe(toy_encoder, grid=6, image_size=160)


def as_transformers_stores_it(vit):
    def both(prefix, layer):
        return {f"{prefix}.weight": layer.weight, f"{prefix}.bias": layer.bias}

    stored = {"embeddings.cls_token": vit.cls_token, "embeddings.position_embeddings": vit.pos_embed}
    stored |= {"embeddings.mask_token": torch.zeros(1, vit.embed_dim)} | both("layernorm", vit.norm)
    stored |= both("embeddings.patch_embeddings.projection", vit.patch_embed.proj)
    for index, block in enumerate(vit.blocks):
        own = {name: weight for name, weight in block.named_parameters() if name.startswith(("norm", "mlp"))}
        own |= {"layer_scale1.lambda1": block.ls1.gamma, "layer_scale2.lambda1": block.ls2.gamma}
        own |= both("attention.output.dense", block.attn.proj)
        for kind, joined in block.attn.qkv.named_parameters():
            parts = zip(("query", "key", "value"), joined.chunk(3), strict=True)
            own |= {f"attention.attention.{part}.{kind}": weight for part, weight in parts}
        stored |= {f"encoder.layer.{index}.{name}": weight for name, weight in own.items()}
    return {name: weight.clone() for name, weight in stored.items()}


@torch.no_grad()
def test_a_transformer_gives_its_pooled_patches_and_its_class_token_but_never_comes_first(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, init_values=1, depth=2))  # as DINOv2 scales
    vit = timm.create_model("test_vit", num_classes=0).eval()
    for weight in vit.parameters():
        weight.normal_(std=0.2)
    name, file = "facebook/dinov2-small", tmp_path / "vit.safetensors"
    save_file(as_transformers_stores_it(vit), file)
    monkeypatch.setitem(backbones._FROM_TRANSFORMERS, name, "test_vit")  # the same layers, but small
    config = describe(file, name, grid=5, image_size=160)
    tokens = vit.forward_features((PIXELS.permute(0, 3, 1, 2) / 255 - config.mean[0]) / config.std[0])
    patches = cells(functional.avg_pool2d(tokens[:, 1:].transpose(1, 2).unflatten(2, (10, 10)), 2))
    assert_torch_and_onnx_give(torch.cat([patches, tokens[:, :1].expand(-1, 25, -1)], dim=2), config)

    smaller = describe(file, name, grid=2, image_size=64)
    assert (smaller.fingerprint, smaller.grid) == (config.fingerprint, 2)
    with pytest.raises(ModelError, match="only be among further_encoders"):
        describe(file, name)
