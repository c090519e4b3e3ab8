import shutil
from dataclasses import replace

import onnx
import pytest
import torch

from captioner import Captioner, CaptionerError
from captioner.data.images.decoding import load_pixels
from captioner.model.folder import load_model
from captioner.networks.config import EncoderSettings
from captioner.networks.encoders.encoder import describe_encoder
from captioner.networks.encoders.frozen import FrozenEncoder, calibrated, encoder_key
from captioner.networks.encoders.int8 import _pool_by_convolution
from captioner.networks.encoders.onnx_runner import export, open_session
from captioner.networks.features import Features
from tests import toy

CPU = torch.device("cpu")
PIXELS = [load_pixels(toy.picture(*scene), 64) for scene in toy.SCENES]


def grids(config, int8):
    return Features.stack(FrozenEncoder(config, {}, CPU, int8=int8)(PIXELS)).grid


@pytest.fixture(scope="module")
def config(toy_encoder):
    return calibrated(
        describe_encoder(EncoderSettings(name="test_resnet", weights=str(toy_encoder), image_size=64)), PIXELS
    )


def test_int8_is_close_to_fp32_and_the_same_from_any_cache(config, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CAPTIONER_CACHE", str(tmp_path / "cache"))
    exact, quantised = grids(config, int8=False), grids(config, int8=True)
    assert not exact.equal(quantised) and torch.cosine_similarity(exact.flatten(1), quantised.flatten(1)).min() > 0.99
    shutil.rmtree(tmp_path / "cache")
    assert grids(config, int8=True).equal(quantised) and not caplog.records


@pytest.mark.parametrize("side", [8, 7])
def test_pooling_keeps_its_result_where_a_convolution_stands_in_for_it(side):
    network = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.AvgPool2d(2, ceil_mode=True, count_include_pad=False))
    feed = {"values": torch.randn(1, 3, side, side, generator=torch.Generator().manual_seed(0)).numpy()}
    graph = onnx.load_from_string(export(network, feed))
    _pool_by_convolution(graph, [graph.graph.node[1]])
    assert graph.graph.node[1].op_type == ("AveragePool" if side % 2 else "Conv")
    [pooled] = open_session(graph.SerializeToString(), 1).run(None, feed)
    torch.testing.assert_close(torch.from_numpy(pooled), network(torch.from_numpy(feed["values"])))


def test_keys_tell_precisions_and_calibrations_apart(config):
    other = calibrated(config, PIXELS[:1])
    assert len({encoder_key(config, {}), encoder_key(config, {}, int8=True), encoder_key(other, {}, int8=True)}) == 3
    assert encoder_key(other, {}) == encoder_key(config, {})


def test_auto_takes_int8_only_for_a_model_with_a_calibration(config, tiny_model):
    plain = load_model(tiny_model)
    model = replace(plain, config=plain.config.model_copy(update={"encoder": config}))
    keys = {precision: Captioner([model], CPU, precision).encoder_key for precision in ("auto", "int8", "fp32")}
    assert keys["auto"] == keys["int8"] != keys["fp32"] == Captioner([plain], CPU).encoder_key
    with pytest.raises(CaptionerError, match="no int8 calibration"):
        Captioner([plain], CPU, "int8")
    with pytest.raises(CaptionerError, match="Choose auto, fp32 or int8"):
        Captioner([plain], CPU, "fp8")
