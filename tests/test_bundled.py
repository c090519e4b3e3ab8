"""The models inside the package. They need the default encoder, so they skip where it can't be had."""

import pytest
from PIL import Image

from captioner import Captioner, CaptionerError
from captioner.examples import example_photos
from captioner.model.folder import BUNDLED_FOLDER, load_model

PHOTOS = {photo.stem: photo for photo in example_photos()}


@pytest.fixture(scope="module")
def default():
    try:
        return Captioner.load()
    except CaptionerError as error:
        if "can't be downloaded" not in str(error):
            raise
        pytest.skip("needs the default encoder")


def test_all_fit_in_55_megabytes():
    assert sum(path.stat().st_size for path in BUNDLED_FOLDER.rglob("*")) <= 55e6


def test_the_default_and_its_first_stage_can_form_an_ensemble():
    first, second = map(load_model, ("default", "cross-entropy"))
    assert first.vocabulary.tokens == second.vocabulary.tokens and first.config.encoder == second.config.encoder


def test_the_default_model_names_what_is_in_the_examples(default):
    assert "cat" in default.caption(PHOTOS["cat"]).words
    assert {"cup", "coffee"} & set(default.caption(PHOTOS["coffee"]).words)
    assert "man" in default.caption(PHOTOS["photographer"]).words


@pytest.mark.parametrize("colour", ["white", "black", "skyblue"])
def test_it_doubts_a_blank_picture_but_not_the_cat(default, colour):
    assert default.caption(Image.new("RGB", (640, 480), colour)).doubtful
    assert not default.caption(PHOTOS["cat"]).doubtful
