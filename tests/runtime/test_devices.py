"""No accelerator is needed: torch is made to report one."""

import os

import numpy as np
import pytest
import torch

from captioner.runtime import devices, ranks
from captioner.runtime.devices import choose_device, decoding_threads, in_halves
from captioner.runtime.errors import OptionError

TOO_MANY = 2**58


def test_auto_leaves_a_card_that_cannot_compute_and_says_why(monkeypatch, capsys):
    def ones(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with...")

    monkeypatch.setitem(devices._PRESENT, "cuda", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)
    assert choose_device() == torch.device("cpu")
    assert "(CUDA error: no kernel image is available). Using the CPU." in capsys.readouterr().err
    with pytest.raises(OptionError, match=r"no kernel image.*choose cpu"):
        choose_device("cuda")
    with pytest.raises(OptionError, match="finds no cuda:1"):
        choose_device(card=1)


def test_several_ranks_leave_mps_for_the_cpu(monkeypatch, capsys):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(ranks, "choose_device", lambda *_, **__: torch.device("mps"))
    for name in "init_process_group", "destroy_process_group", "get_rank", "get_world_size":
        monkeypatch.setattr(torch.distributed, name, lambda *_, **__: 0)
    with ranks.join_ranks("auto") as joined:
        assert joined.device.type == "cpu" and "mps" in capsys.readouterr().err
    with pytest.raises(OptionError, match="without torchrun"), ranks.join_ranks("mps"):
        pass


@pytest.mark.parametrize(("cores", "local_ranks", "threads"), [(16, 1, 16), (16, 4, 4), (2, 8, 1), (256, 1, 32)])
def test_ranks_share_the_cores_for_decoding_whatever_openmp_is_told(monkeypatch, cores, local_ranks, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(local_ranks))
    assert decoding_threads() == threads


def onnx_zeros(count):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnx import parser

    text = '<ir_version: 8, opset_import: ["" : 17]> g (int64[1] n) => (float[N] out) { out = ConstantOfShape(n) }'
    session = onnxruntime.InferenceSession(parser.parse_model(text).SerializeToString())
    return session.run(None, {"n": np.array([count])})


@pytest.mark.parametrize("allocate", [torch.empty, np.empty, onnx_zeros])
def test_a_real_failure_to_allocate_halves_the_batch(allocate):
    def work(items):
        allocate(TOO_MANY if len(items) > 2 else 1)
        return [len(items)] * len(items)

    assert in_halves(work, range(8)) == [2] * 8


def test_other_errors_are_not_tried_again():
    calls = []
    with pytest.raises(RuntimeError, match="negative"):
        in_halves(lambda items: calls.append(items) or torch.empty(-1), range(8))
    assert len(calls) == 1
