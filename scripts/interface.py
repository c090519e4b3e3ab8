"""List a checkout's public names and signatures, which tests/test_released_interface.py then holds later code to.

python -m scripts.interface CHECKOUT > tests/fixtures/released-interface.txt
"""

import ast
from collections.abc import Iterator
from pathlib import Path

import typer


def public_names(checkout: Path) -> Iterator[str]:
    """Lines such as `captioner.data.text:read_text(path)`. A default that is no constant is written `...`."""
    for path in sorted((checkout / "captioner").rglob("*.py")):
        module = ".".join(path.relative_to(checkout).with_suffix("").parts).removesuffix(".__init__")
        if not module.endswith("__main__"):
            lines = _lines(ast.parse(path.read_bytes()).body)
            yield from (f"{module}:{line}" for line in dict.fromkeys(lines) if not line.startswith("_"))


def _lines(body: list[ast.stmt]) -> Iterator[str]:
    for node in body:
        match node:
            case ast.FunctionDef():
                is_property = any("property" in ast.unparse(decorator) for decorator in node.decorator_list)
                yield node.name if is_property else f"{node.name}({_parameters(node.args)})"
            case ast.ClassDef():
                yield node.name + _fields_as_parameters(node)
                members = (line for line in _lines(node.body) if line[0] != "_" or line.startswith("__"))
                yield from (f"{node.name}.{line}".replace(".__init__", "") for line in members)
            case ast.Assign(targets=[ast.Name(id="__all__")]):
                yield from ast.literal_eval(node.value)
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
                yield from (name.id for name in ast.walk(target) if isinstance(name, ast.Name))


def _parameters(arguments: ast.arguments) -> str:
    for parameter in ast.walk(arguments):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    arguments.args = [parameter for parameter in arguments.args if parameter.arg not in ("self", "cls")]
    arguments.defaults = list(map(_constant, arguments.defaults))
    arguments.kw_defaults = [default and _constant(default) for default in arguments.kw_defaults]
    return ast.unparse(arguments)


def _fields_as_parameters(node: ast.ClassDef) -> str:
    """Of a named tuple or a dataclass."""
    kinds = " ".join(map(ast.unparse, [*node.bases, *node.decorator_list]))
    if "NamedTuple" not in kinds and "dataclass" not in kinds:
        return ""
    return f"({', '.join(_as_parameter(field) for field in node.body if isinstance(field, ast.AnnAssign))})"


def _as_parameter(field: ast.AnnAssign) -> str:
    name, text = ast.unparse(field.target), ast.unparse(field.value) if field.value else ""
    if field.value is None or (text.startswith("field(") and "default" not in text):
        return name
    return f"{name}={ast.unparse(_constant(field.value))}"


def _constant(value: ast.expr) -> ast.expr:
    return value if isinstance(value, ast.Constant) else ast.Constant(...)


def main(checkout: Path) -> None:
    print(*public_names(checkout), sep="\n")


if __name__ == "__main__":
    typer.run(main)
