import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from captioner.runtime.errors import RecipeError
from captioner.training.recipe import Recipe
from captioner.training.recipe_files import RECIPE_FOLDER, load_recipe
from captioner.training.run.run_folder import recipe_fields


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPE_FOLDER.glob("*.yaml")))
def test_each_bundled_recipe_needs_only_its_data_and_reads_back_from_a_run(name):
    recipe = load_recipe(name, ["data.root=somewhere"])
    assert recipe.output == f"runs/{name}"
    assert all(stage.baseline == "greedy" for stage in recipe.stages if stage.name == "self-critical")
    assert Recipe.model_validate(recipe_fields(recipe)).model_dump() == recipe.model_dump()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ouput=x", "unknown key 'ouput'; did you mean 'output'"),
        ("decoder.Width=3", "decoder: unknown key 'Width'; did you mean 'width'"),
        ("stages.1.basline=none", r"stages\.1: unknown key 'basline'; did you mean 'baseline'"),
        ("stages.1.baseline=best", r"stages\.1\.baseline: .*'leave-one-out'"),
        ("stages.mixr.epochs=1", "no stage 'mixr'; did you mean 'mixer'"),
        ("stages.0.select_by=SPICE", "choose Bleu_1, .*CHAIRs"),
        ("stages.1={objective: matching, epochs: -1}", r": stages\.1\.epochs: "),
        ("stages.1={objective: matching, matcher: {width: x}}", r": stages\.1\.matcher\.width: "),
        ("stages.1.objective=guess", r": stages\.1: .*'matching'"),
        ("decoder.size=3", "unknown key 'size'; choose from width, layers"),
        ("stages.7.epochs=1", "no stage '7'"),
        ("stages.0.rate=fast", r"stages\.0\.rate: .*number"),
        ("stages.0.rate=nan", r"stages\.0\.rate: "),
        ("stages.0.start_from=mixer", "must be one of initial"),
        ("stages.0.name=../up", r"stages\.0\.name"),
        ("stages=[]", "nothing to train"),
        ("start_from=default", "brings its own"),
        ("epochs", "dotted.key=value"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(RecipeError, match=message):
        load_recipe("mixer", ["data.root=x", override])


def test_missing_data_and_a_missing_recipe_say_what_to_give():
    with pytest.raises(RecipeError, match=r"data\.root: not set"):
        load_recipe("coco")
    with pytest.raises(RecipeError, match=r"one of: adversarial, base, coco, coco-subset"):
        load_recipe("cocoa")


def test_overrides_reach_stages_by_place_or_name_and_keep_text_as_text():
    overrides = ["data.root=007", "output=no", "stages.0.rate=1e-3", "stages.mixer.baseline=none"]
    recipe = load_recipe("mixer", [*overrides, "stages.mixer.reward={cider: 1, bleu-4: 2}", "stages.1.mixer=null"])
    assert (recipe.data.root, recipe.output, recipe.stages[0].rate) == ("007", "no", 1e-3)
    assert (recipe.stages[1].baseline, recipe.stages[1].reward, recipe.stages[1].mixer) == (
        "none",
        {"cider": 1, "bleu-4": 2},
        None,
    )


def test_null_unsets_a_key_in_an_override_and_in_a_recipe_that_extends(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: base\ndata: {mix: null}\nencoder: {exact_convolutions: null}")
    overridden = load_recipe("base", ["data.root=x", "data.mix=null", "encoder.exact_convolutions=null"])
    assert overridden == load_recipe(tmp_path / "mine.yaml", ["data.root=x"])
    assert (overridden.data.mix, overridden.encoder.exact_convolutions, overridden.data.int8) == ({}, 5, 1)
    with pytest.raises(RecipeError, match="stage_count"):
        load_recipe("base", ["data.root=x", "encoder.stage_count=null"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_extends_another_stage_by_stage(tmp_path, encoding):
    (tmp_path / "base.yaml").write_text("extends: self-critical\nstages: [{name: self-critical, reward: {cider: 1}}]")
    stages = "stages:\r\n- {name: self-critical, reward: {bleu-4: 1}}\r\n- {name: more}"
    text = f"extends: base.yaml\r\ndata: {{root: é}}\r\n{stages}"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    recipe = load_recipe(tmp_path / "mine.yaml")
    assert [stage.name for stage in recipe.stages] == ["cross-entropy", "self-critical", "more"]
    assert (recipe.data.root, recipe.stages[1].baseline, recipe.stages[1].reward) == ("é", "greedy", {"bleu-4": 1})


@pytest.mark.parametrize("text", ["", "- a", "a: [", "\ta: 1", "extends: mine.yaml", "stages: 3", "1: 2", "data:"])
def test_a_broken_file_is_named(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(RecipeError, match=r"mine\.yaml"):
        load_recipe(tmp_path / "mine.yaml")


ALIASES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ALIASES, "20,000 values"),
        ("data: &a {root: *a}", "holds itself"),
        ("data: " + "[" * 5000 + "]" * 5000, "levels deep"),
        ("output: a\nseed: 1\noutput: b", r"'output' is given twice \(lines 1 and 3\)"),
        ("stages: [{rate: 1, rate: 2}]", "'rate' is given twice"),
        ("extends: mixer\nstages: [{name: a, rate: 1}, {name: a, rate: 2}]", "Two stages are called 'a'"),
        ("seed: !!int x", "isn't valid YAML"),
        ("seed: !!bool x", "isn't valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_yaml_that_is_endless_or_ambiguous_is_refused(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(RecipeError, match=message):
        load_recipe(tmp_path / "mine.yaml")


def test_a_stage_that_is_called_reward_is_merged_like_any_other(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: default\nstages: [{name: reward, epochs: 7, reward: bleu-4}]")
    own, bundled = (load_recipe(name, ["data.root=coco"]).stages[1] for name in (tmp_path / "mine.yaml", "default"))
    assert own == bundled.model_copy(update={"epochs": 7, "reward": {"bleu-4": 1}})


def test_dates_stay_text_and_an_alias_is_a_copy(tmp_path):
    stages = "stages: [&a {name: a, objective: policy-gradient, reward: {cider: 1}}, {<<: *a, name: b}]"
    (tmp_path / "mine.yaml").write_text(f"output: 2026-02-30\ndata: {{root: 2026-02-03}}\n{stages}")
    recipe = load_recipe(tmp_path / "mine.yaml", ["stages.b.reward.cider=2"])
    assert (recipe.output, recipe.data.root) == ("2026-02-30", "2026-02-03")
    assert [stage.reward for stage in recipe.stages] == [{"cider": 1}, {"cider": 2}]


PARTS = st.sampled_from(["stages", "0", "1", "mixer", "data", "root", "reward", "name", "objective", "epochs", ""])
VALUES = st.sampled_from(["1", "null", "[]", "[1]", "{}", "{a: [}", "[{}]", "x", "-1", ""])


@settings(max_examples=150)
@given(st.lists(st.tuples(st.lists(PARTS, min_size=1, max_size=4), VALUES), max_size=2))
def test_any_override_gives_a_recipe_or_our_own_error(overrides):
    try:
        recipe = load_recipe("mixer", ["data.root=x", *(f"{'.'.join(parts)}={value}" for parts, value in overrides)])
    except RecipeError as error:
        assert str(error)
    else:
        assert recipe.active_stages


def test_a_data_set_that_is_called_reward_is_merged_like_any_other(tmp_path):
    (tmp_path / "first.yaml").write_text("extends: cross-entropy\ndata: {root: x, mix: {reward: {root: y}}}")
    (tmp_path / "mine.yaml").write_text("extends: first.yaml\ndata: {mix: {reward: {weight: 2}}}")
    mixed = load_recipe(tmp_path / "mine.yaml").data.mix["reward"]
    assert (mixed.root, mixed.weight) == ("y", 2)
