"""Reading a recipe from YAML, with the recipe that it extends and the command line's overrides."""

from collections import Counter
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from captioner.data.reading import Encodings, read_text
from captioner.runtime.errors import DataError, RecipeError
from captioner.runtime.progress import say
from captioner.runtime.settings import Key, did_you_mean, explain
from captioner.training.recipe import Recipe
from captioner.training.recipe_yaml import parse_yaml

_PACKAGE = Path(__file__).parent.parent
RECIPE_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"  # wheel, clone


def load_recipe(source: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """`source` is a YAML file or a bundled recipe's name; each override is `dotted.key=value`."""
    fields = {"data": {}, **_read(_find(str(source), Path()), ())}
    for override in overrides:
        _override(fields, override)
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise RecipeError(f"Recipe {source}: {explain(error, _as_typed)}") from None


def _as_typed(key: Key) -> Key:
    """pydantic puts a stage's objective after its number, where a recipe has no such key."""
    return key[:2] + key[3:] if key[:1] == ("stages",) else key


def _find(source: str, beside: Path) -> Path:
    for path in (beside / Path(source).expanduser(), RECIPE_FOLDER / f"{source.removesuffix('.yaml')}.yaml"):
        if path.is_file():
            return path.resolve()
    names = ", ".join(sorted(path.stem for path in RECIPE_FOLDER.glob("*.yaml")))
    raise RecipeError(f"There is no recipe {source}. Give a YAML file, or one of: {names}.")


def _read(path: Path, extending: tuple[Path, ...]) -> dict[str, Any]:
    if path in extending:
        raise RecipeError(f"Recipe {path} extends itself. Remove one `extends`.")
    encodings = Encodings()
    try:
        fields = parse_yaml(read_text(path, encodings))
    except DataError as error:
        raise RecipeError(f"Recipe: {error}") from None
    except ValueError as error:
        raise RecipeError(f"Recipe {path} isn't valid YAML: {error}") from None
    for note in encodings.notes("save it as UTF-8"):
        say(note)
    if not isinstance(fields, dict):
        raise RecipeError(f"Recipe {path} must hold `key: value` lines, such as `output: runs/first`.")
    base = fields.pop("extends", None)
    return _merge(_read(_find(str(base), path.parent), (*extending, path)), fields) if base else fields


def _merge(base: Any, changes: Any, replaced: Container[str] = ()) -> Any:
    """Mappings merge by key, and stages by name. A stage's reward is replaced, and null takes a key away."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    merged = base | {key: value if key in replaced else _merge(base.get(key), value) for key, value in changes.items()}
    if _are_stages(base.get("stages")) and _are_stages(changes.get("stages")):
        stages = _by_name(base["stages"])
        for name, own in _by_name(changes["stages"]).items():
            stages[name] = _merge(stages.get(name), own, replaced=["reward"])
        merged["stages"] = list(stages.values())
    return {key: value for key, value in merged.items() if not _unsets(base, key, value)}


def _unsets(node: Any, key: str | int, value: Any) -> bool:
    """Null for a key that wasn't set stays, so that a misspelt one is still refused."""
    return value is None and isinstance(node, dict) and node.get(key) is not None


def _by_name(stages: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    names = list(map(_stage_name, stages))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise RecipeError(f"Two stages are called '{repeated[0]}'. Give each its own `name`.")
    return dict(zip(names, stages, strict=True))


def _are_stages(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(stage, dict) for stage in value)


def _stage_name(stage: dict[str, Any]) -> str:
    return str(stage.get("name", stage.get("objective", "cross-entropy")))


def _override(fields: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not (key and equals):
        raise RecipeError(f"'{override}' isn't an override. Write it as dotted.key=value.")
    *parents, last = key.split(".")
    node: Any = fields
    for part in parents:
        slot = _slot(node, part, key)
        if isinstance(node, dict) and not isinstance(node.get(slot), dict | list):
            node[slot] = {}
        node = node[slot]
    try:  # plain values stay text for the recipe to convert, so that a folder can be called `007` or `no`
        value = parse_yaml(text) if text.startswith(("[", "{")) or text == "null" else text
    except ValueError as error:
        raise RecipeError(f"The value of {key} isn't valid YAML: {error}") from None
    slot = _slot(node, last, key)
    if _unsets(node, slot, value):
        del node[slot]
    else:
        node[slot] = value


def _slot(node: Any, part: str, key: str) -> str | int:
    """A stage is named by its place, from 0, or by its name."""
    if isinstance(node, dict):
        return part
    names = [_stage_name(stage) for stage in node] if _are_stages(node) else []
    if part in names:
        return names.index(part)
    if part.isdecimal() and int(part) < len(names):
        return int(part)
    raise RecipeError(f"{key}: there is no stage '{part}'{did_you_mean(part, names)}")
