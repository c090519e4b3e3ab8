from dataclasses import replace
from itertools import count

import pytest

from captioner.ui.photos import Choice
from tests.ui.visitor import SHOWN, scene_files


@pytest.fixture
def rater(visitor, monkeypatch):
    """At a blind rating, whose models say their place in the sidebar of every photo but the first."""
    real, places, numbers = Choice.caption, {}, count(1)

    def telling(choice, photo):
        if choice.model not in places:
            places[choice.model] = next(numbers)
        text = "the same" if photo.name == "0.png" else f"model {places[choice.model]}"
        return replace(real(choice, photo), text=text)

    monkeypatch.setattr(Choice, "caption", telling)
    visitor.upload(scene_files(9))
    for number, photo in enumerate(visitor.photos):
        photo.id = f"seed{number}"
    return visitor.open("Compare").set("toggle", "blind", True)


def vote_for(rater, text):
    side = ["left", "right"][rater.read(".quote").index(text)]
    rater.click(f"vote-{side}")
    return side


def test_both_models_captions_stand_side_by_side(visitor, api, other_api):
    files = scene_files()
    expected = [model.caption(content, **SHOWN).text for _, content in files for model in (api, other_api)]
    assert visitor.upload(files).open("Compare").captions == expected


def test_the_bundled_models_are_compared_before_and_after(start_with, monkeypatch, tiny_model, other_tiny_model):
    folders = {"default": tiny_model, "cross-entropy": other_tiny_model}
    monkeypatch.setattr("captioner.model.folder.find_model", folders.get)
    visitor = start_with()
    assert visitor.app.selectbox(key="model").value == "default"
    assert visitor.open("Compare").read(".name")[:2] == ["cross-entropy", "default"]


def test_one_model_is_told_how_to_get_a_second(start_with, tiny_model):
    assert "--model" in start_with(tiny_model).open("Compare").app.info[0].value


def test_votes_go_to_the_model_whichever_side_it_is_on(rater):
    assert not rater.read(".name, .facts")
    assert rater.read(".quote") == rater.run().read(".quote")
    sides = {vote_for(rater, "model 2") for _ in range(6)}
    vote_for(rater, "model 1")
    rater.click("vote-tie")
    assert sides == {"left", "right"}
    assert rater.read(".tally .quote")[0].startswith("cross-entropy/model wins 86%")
    assert rater.read(".tally span")[:2] == ["6 won, 1 lost, 1 tied", "95% interval 49% to 97% , ties left out"]
    assert not rater.buttons("vote-") and "1 skipped" in rater.app.main.caption[0].value


def test_a_vote_can_be_taken_back(rater):
    ballot = rater.buttons("vote-")[0].key
    assert rater.click("vote-tie").buttons("vote-")[0].key != ballot
    assert rater.click("undo").buttons("vote-")[0].key == ballot
    assert rater.click("vote-tie").click("vote-tie").click("clear").buttons("vote-")[0].key == ballot


def test_the_tally_never_shows_beside_a_ballot(rater):
    assert not rater.click("vote-tie").read(".tally")
    assert rater.set("toggle", "reveal", True).read(".tally") == ["0 won, 0 lost, 1 tied"]
    assert not rater.buttons("vote-")
