"""Programs written against a release keep working: its import paths, names, arguments and their defaults."""

import inspect
from inspect import Parameter
from pathlib import Path
from pkgutil import resolve_name

import pytest

RELEASED = (Path(__file__).parent / "fixtures" / "released-interface.txt").read_text().splitlines()
# Parts of the inner workings that differ from the release. None is in the manual. Add nothing here.
DIFFERENT = {
    "captioner.decoding.beam:Candidates",  # `logprobs` can be read, but is given by place or as `totals`
    "captioner.decoding.sampling:Decoded",  # the same
    "captioner.model.attention:Memory",  # a fifth field, `mask`
    "captioner.training.preparation:Splits",  # a third field, `sets`
    "captioner.ui.intake:Album",  # it no longer follows Streamlit's uploader
    "captioner.ui.intake:Album.add",
    "captioner.ui.intake:Album.keep_only",
    "captioner.ui.intake:Album.uploads",
}


def signature_of(parameters):
    return inspect.signature(eval(f"lambda {parameters}: None"))


def broken_calls(released, current, *, by_name=False):
    """The ways in which a call that fitted `released` fails or means something else."""
    old = [one for one in released.parameters.values() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    new = {name: one for name, one in current.parameters.items() if name not in ("self", "cls")}
    in_order = [name for name, one in new.items() if one.kind == Parameter.POSITIONAL_OR_KEYWORD]
    for place, one in enumerate(old):
        if one.name not in new:
            yield f"{one.name} is gone"
        elif one.kind == Parameter.POSITIONAL_OR_KEYWORD and in_order[place : place + 1] != [one.name] and not by_name:
            yield f"{one.name} has moved"
        elif one.default not in (Parameter.empty, ...) and new[one.name].default != one.default:
            yield f"{one.name} has another default"
    required = {one.name for one in old if one.default is Parameter.empty}
    for name, one in new.items():
        if one.default is Parameter.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield from [] if name in required else [f"{name} is now required"]


def problems_of(line):
    name, bracket, parameters = line.partition("(")
    owner, _, attribute = name.rpartition(".")
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError):
        classes = getattr(resolve_name(owner), "__mro__", ()) if ":" in owner and not bracket else ()
        return [] if any(attribute in inspect.get_annotations(one) for one in classes) else ["it is gone"]
    if not bracket:
        return []
    released, current = signature_of(parameters[:-1]), inspect.signature(found)
    if hasattr(found, "_fields") and len(found._fields) != len(released.parameters):
        return ["it unpacks into another number of values"]
    is_a_command = "typer.models" in str(current)  # its parameters are flags
    return list(broken_calls(released, current, by_name=is_a_command))


def test_released_names_and_calls_still_work():
    broken = {line.partition("(")[0]: problems for line in RELEASED if (problems := problems_of(line))}
    assert broken.keys() == DIFFERENT, str({name: broken.get(name, "mended") for name in broken.keys() ^ DIFFERENT})


@pytest.mark.parametrize(
    ("current", "problems"),
    [
        ("a, b=1, d=0, *, c=2", []),
        ("a, d=0, b=1, c=2", ["b has moved"]),
        ("a, b=5", ["b has another default", "c is gone"]),
        ("a, b=1, *, c=2, d", ["d is now required"]),
    ],
)
def test_the_check_notices_each_kind_of_break(current, problems):
    assert list(broken_calls(signature_of("a, b=1, *, c=2"), signature_of(current))) == problems
