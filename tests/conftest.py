import os
from pathlib import Path

import pytest
from hypothesis import settings

# Before torch loads. Tiny models gain nothing from threads, and results then don't depend on the number of cores.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers(config):
    """For a few chosen files, starting workers would take longer than it saves."""
    return 0 if all(".py" in argument for argument in config.args) else None


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPTIONER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """Real COCO and Flickr8k data, which isn't part of the project."""
    folder = Path(os.environ.get("CAPTIONER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs real data: set CAPTIONER_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    from tests import toy

    return toy.write_dataset(tmp_path_factory.mktemp("toy") / "data")


@pytest.fixture(scope="session")
def toy_encoder(tmp_path_factory):
    from tests import toy

    return toy.write_encoder(tmp_path_factory.mktemp("encoder") / "model.safetensors")


@pytest.fixture(scope="session")
def toy_run(toy_data, toy_encoder, tmp_path_factory):
    """A finished run of both stages. It captions `toy.picture`s correctly."""
    from captioner.training.train import train
    from tests import toy

    output = tmp_path_factory.mktemp("run")
    stages = [
        {"epochs": 24, "schedule": "cosine", "word_loss": 0.5, "select_by": "last"},
        {"objective": "policy-gradient", "rate": 1e-3},
    ]
    train(toy.recipe(toy_data, toy_encoder, output, *stages, validation={"every": 8}))
    return output


@pytest.fixture(scope="session")
def tiny_model(toy_run):
    return toy_run / "model"


@pytest.fixture(scope="session")
def other_tiny_model(toy_run):
    return toy_run / "stages" / "cross-entropy" / "model"


@pytest.fixture(scope="session")
def matching_model(tiny_model, toy_data, tmp_path_factory):
    """`tiny_model` with a matcher."""
    from captioner.training.recipe import Recipe
    from captioner.training.train import train

    stage = {"objective": "matching", "epochs": 20, "batch_size": 16, "rate": 1e-2, "matcher": {"width": 16}}
    fields = {"data": {"root": str(toy_data)}, "stages": [stage], "validation": {"every": 99}, "device": "cpu"}
    return train(Recipe(output=str(tmp_path_factory.mktemp("matching")), start_from=str(tiny_model), **fields))


@pytest.fixture(scope="session")
def translator_run(tmp_path_factory):
    """A finished run of the recipe `translate` on `toy_text`."""
    from captioner.training.train import train
    from tests import toy_text

    folder = tmp_path_factory.mktemp("translator")
    return train(toy_text.translate_recipe(toy_text.write_parallel(folder / "text"), folder / "run")).parent
