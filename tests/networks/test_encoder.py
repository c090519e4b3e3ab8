import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from captioner.captioning.format2.classes import _classifier_of
from captioner.data.images.decoding import load_pixels
from captioner.networks.config import EncoderSettings
from captioner.networks.encoders import frozen, onnx_runner
from captioner.networks.encoders.encoder import WEIGHTS_VARIABLE, build_encoder, describe_encoder
from captioner.networks.encoders.frozen import FrozenEncoder
from captioner.runtime.errors import ModelError
from captioner.training.feature_cache import FeatureCache
from tests import toy

CPU = torch.device("cpu")
PIXELS = np.random.default_rng(0).integers(256, size=(72, 72, 3), dtype=np.uint8)


def grids(encoder, images=(PIXELS,)):
    return torch.stack([features.grid for features in encoder(list(images))])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTIONER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def config(toy_encoder):
    return describe_encoder(EncoderSettings(name="test_resnet", weights=str(toy_encoder), image_size=72, stages=2))


def test_features_are_timms_own_on_its_own_normalisation(config, toy_encoder):
    cnn = timm.create_model("test_resnet").eval()
    cnn.load_state_dict(load_file(toy_encoder))
    data = timm.data.resolve_model_data_config(cnn)
    images = (torch.from_numpy(PIXELS) / 255 - torch.tensor(data["mean"])) / torch.tensor(data["std"])
    expected = cnn.forward_features(images.permute(2, 0, 1)[None])[0].flatten(1).T
    [fast] = grids(FrozenEncoder(config, {}, CPU))
    assert fast.shape == (config.grid**2, config.channels) and config.channels > expected.shape[1]
    torch.testing.assert_close(fast[:, : expected.shape[1]], expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        fast, build_encoder(config, {})(torch.from_numpy(PIXELS)[None]).grid[0], atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("name", ["test_efficientnet", "test_convnext"])
def test_other_cnns_work_by_name(name, tmp_path):
    save_file(timm.create_model(name).state_dict(), tmp_path / "weights.safetensors")
    config = describe_encoder(EncoderSettings(name=name, weights=str(tmp_path / "weights.safetensors"), image_size=72))
    [fast] = grids(FrozenEncoder(config, {}, CPU))
    torch.testing.assert_close(
        fast, build_encoder(config, {})(torch.from_numpy(PIXELS)[None]).grid[0], atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("cores", [1, 2, 4])
def test_features_keep_their_order_however_the_cores_share_the_images(config, cores, monkeypatch):
    images = np.random.default_rng(1).integers(256, size=(7, 72, 72, 3), dtype=np.uint8)
    expected = build_encoder(config, {})(torch.from_numpy(images)).grid
    monkeypatch.setattr(torch, "get_num_threads", lambda: cores)
    encoder = FrozenEncoder(config, {}, CPU)
    for count in 1, 2, 7:
        torch.testing.assert_close(grids(encoder, images[:count]), expected[:count], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("part", ["*.graph", "*.weights"])
def test_the_export_is_reused_and_survives_damage_and_simultaneous_starts(config, cache, monkeypatch, part):
    graph = frozen.export(build_encoder(config, {}), {"pixels": PIXELS[None]})
    exports = []
    monkeypatch.setattr(frozen, "export", lambda *_: exports.append(1) or graph)
    with ThreadPoolExecutor(3) as pool:
        [expected], *_ = pool.map(lambda _: grids(FrozenEncoder(config, {}, CPU)), range(3))
    [export], before = (cache / "encoders").glob(part), len(exports)
    whole = export.read_bytes()
    for content, again in (whole, 0), (whole[:1000], 1), (whole[:-5000] + b"\xff" * 4 + whole[-4996:], 2), (b"", 3):
        export.write_bytes(content)
        assert torch.equal(grids(FrozenEncoder(config, {}, CPU))[0], expected)
        assert len(exports) == before + again


@pytest.mark.parametrize("place", ["relative", "linked", "Zoë's cache", "caf\udce9"])
def test_the_cached_weights_are_found_wherever_the_cache_is(config, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAPTIONER_CACHE", place)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "linked").symlink_to("elsewhere")
    assert torch.equal(grids(FrozenEncoder(config, {}, CPU)), grids(FrozenEncoder(config, {}, CPU)))


def test_the_cache_can_be_cleared_under_a_loaded_encoder(config, cache):
    expected, unused, used = grids(FrozenEncoder(config, {}, CPU)), *(FrozenEncoder(config, {}, CPU) for _ in range(2))
    unused.load()
    grids(used)
    shutil.rmtree(cache)
    assert torch.equal(grids(used), expected) and torch.equal(grids(unused), expected)


def test_only_the_first_start_says_that_it_exports(config, capsys):
    for expected in True, False:
        FrozenEncoder(config, {}, CPU).load()
        assert ("Preparing test_resnet for the CPU, in fp32" in capsys.readouterr().err) == expected


def test_an_encoder_too_large_for_onnx_runs_in_torch(config, cache, monkeypatch):
    monkeypatch.setattr(onnx_runner, "_LARGEST_GRAPH", 1000)
    [features] = grids(FrozenEncoder(config, {}, CPU))
    torch.testing.assert_close(features, build_encoder(config, {})(torch.from_numpy(PIXELS)[None]).grid[0])
    assert not (cache / "encoders").exists()


def test_an_unwritable_cache_only_costs_time(config, cache):
    cache.write_text("a file, so nothing can be written below it")
    assert grids(FrozenEncoder(config, {}, CPU))[0].shape == (config.grid**2, config.channels)


def test_other_weights_are_refused_and_a_moved_file_can_be_pointed_at(config, toy_encoder, tmp_path, monkeypatch):
    moved = config.model_copy(update={"weights": str(tmp_path / "gone")})
    torch.save(load_file(toy_encoder), tmp_path / "same.pth")
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path / "same.pth"))
    build_encoder(moved, {})
    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "same.pth")
    with pytest.raises(ModelError, match="aren't those that this model was trained with"):
        build_encoder(moved, {})


def test_an_encoder_that_cannot_be_downloaded_says_how_to_use_a_file(monkeypatch, tmp_path):
    monkeypatch.delenv(WEIGHTS_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ModelError, match=f"can't be downloaded.*timm/resnet50.a1_in1k and set {WEIGHTS_VARIABLE}"):
        describe_encoder(EncoderSettings())


def test_what_is_no_cnn_is_refused(tmp_path):
    with pytest.raises(ModelError, match="timm has no model"):
        describe_encoder(EncoderSettings(name="resnet5"))
    save_file(timm.create_model("test_vit").state_dict(), tmp_path / "vit.safetensors")
    with pytest.raises(ModelError, match="doesn't work as a CNN"):
        describe_encoder(EncoderSettings(name="test_vit", weights=str(tmp_path / "vit.safetensors")))


def test_cached_features_are_the_direct_ones_and_follow_their_photo(config, tmp_path):
    photos = [tmp_path / f"{colour}.png" for colour in toy.COLOURS]
    for photo in photos:
        toy.picture(photo.stem, "white").save(photo)
    encoder = FrozenEncoder(config, {}, CPU)
    cache = FeatureCache(encoder)
    assert list(cache.fill(photos[:2], 2)) == [(photo, None) for photo in photos[:2]]
    assert [cache.lacks(photo, 2) for photo in photos] == [False, False, True, True]  # what a stopped run has left

    next(path for path in cache.folder.rglob("*") if path.is_file()).write_bytes(b"damaged")
    pixels = [load_pixels(photo, 72) for photo in photos[:2]]
    direct = grids(encoder, [*pixels, *(np.ascontiguousarray(image[:, ::-1]) for image in pixels)])
    assert torch.equal(cache.read(photos[:2] * 2, [0, 0, 1, 1]).to(CPU).grid, direct.half())

    os.utime(photos[0], ns=(0, 0))
    assert FeatureCache(encoder).lacks(photos[0], 1)
    assert FeatureCache(FrozenEncoder(config.model_copy(update={"image_size": 64}), {}, CPU)).lacks(photos[1], 1)


def test_the_classifier_gives_timms_own_logits_and_is_cached(config, toy_encoder, monkeypatch):
    cnn = timm.create_model("test_resnet").eval()
    cnn.load_state_dict(load_file(toy_encoder))
    encoder, pixels = build_encoder(config, {}), torch.from_numpy(PIXELS)[None]
    weight, bias = _classifier_of(config)
    logits = encoder(pixels).grid.mean(1)[:, : weight.shape[1]] @ weight.T + bias
    torch.testing.assert_close(logits, cnn((pixels.permute(0, 3, 1, 2) - encoder.mean) / encoder.std))
    monkeypatch.delattr(timm, "create_model")
    torch.testing.assert_close(_classifier_of(config), (weight, bias))


@pytest.mark.parametrize(("name", "classes"), [("test_resnet", 0), ("test_resnet", 10), ("test_convnext", 1000)])
def test_a_missing_foreign_or_normalised_head_is_no_classifier(name, classes, tmp_path):
    save_file(timm.create_model(name, num_classes=classes).state_dict(), tmp_path / "weights.safetensors")
    config = describe_encoder(EncoderSettings(name=name, weights=str(tmp_path / "weights.safetensors"), image_size=64))
    assert _classifier_of(config) is None
