import os

import pytest
import torch
import yaml

from tests import toy
from tests.training.helpers import REWARD, assert_identical, history, python, weights

# 32 images in updates of 31 leave one rank idle, and 31 images split unevenly.
PLAIN = {"batch_size": 31, "accumulate": 2, "rate": 1e-4, "word_loss": 0.5, "select_by": "last"}
NO_DROPOUT = {"decoder": {"width": 32, "dropout": 0}}
EVERY_OBJECTIVE = [
    {"name": "cross-entropy", "scheduled_sampling": 0.5, "average": 0.9},
    *({**REWARD, "name": name, "baseline": name} for name in ("none", "greedy", "leave-one-out", "least-variance")),
    {**REWARD, "name": "adversarial", "reward": "discriminator", "discriminator": {"width": 8, "head_start": 0}},
    {**REWARD, "name": "mixer", "baseline": "learned", "mixer": {"prefix": 3}, "likelihood": 0.1, "tune_encoder": {}},
]


@pytest.fixture(scope="module")
def two_ranks(toy_data, toy_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    stages = [{**stage, "batch_size": 31, "accumulate": 16, "epochs": 1} for stage in EVERY_OBJECTIVE]
    for name, arguments, changes in ("plain", [PLAIN], NO_DROPOUT), ("every", stages, {}):
        fields = toy.recipe_fields(toy_data, toy_encoder, folder / name, *arguments, **changes)
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(fields))
    environment = {**os.environ, "CAPTIONER_CACHE": str(folder / "cache")}
    done = python(*toy.torchrun(2), "-m", "tests.training.two_ranks", folder, env=environment)
    assert done.returncode == 0, done.stderr
    return folder, [torch.load(folder / f"rank-{rank}.pt") for rank in range(2)]


def test_ranks_have_identical_weights_after_every_objectives_update(two_ranks):
    _, (first, second) = two_ranks
    assert len(first["weights"]) == 2 * len(EVERY_OBJECTIVE) + 4 and second["idle"] > 0
    assert_identical(first["weights"], second["weights"])
    assert not torch.equal(*first["weights"][2:4])


def test_two_ranks_match_one_process_on_the_joined_batch(two_ranks, run):
    alone = run({**PLAIN, "accumulate": 1}, **NO_DROPOUT)
    torch.testing.assert_close(weights(two_ranks[0] / "plain"), weights(alone), atol=1e-5, rtol=0)
    for together, expected in zip(history(two_ranks[0] / "plain"), history(alone), strict=True):
        assert together["scores"] == pytest.approx(expected["scores"], abs=1e-5)


def test_each_image_is_extracted_once_and_one_rank_logs(two_ranks):
    folder, (first, second) = two_ranks
    assert len(first["extracted"]) == len(second["extracted"]) == 20
    assert len({*first["extracted"], *second["extracted"]}) == 40
    assert len(list((folder / "plain" / "tensorboard" / "cross-entropy").iterdir())) == 1
