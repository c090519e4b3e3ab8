"""YAML as a recipe needs it: bounded in size, with no key twice, and with a date left as the text that was typed."""

from typing import Any

import yaml

MAX_VALUES = 20_000  # counting each alias in full
MAX_DEPTH = 50
_TOO_DEEP = f"it nests more than {MAX_DEPTH} levels deep, or an alias holds itself"


def parse_yaml(text: str) -> Any:
    """Raises ValueError, with the reason, for anything that can't be read."""
    try:
        return yaml.load(text, _Loader)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (yaml.YAMLError, LookupError, TypeError) as error:  # the last two from a tag that doesn't fit its value
        raise ValueError(str(error)) from None


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        _check(node)
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        self.constructed_objects.pop(node, None)  # each alias gets a copy, so that an override changes only one
        return super().construct_object(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def _check(root: yaml.Node) -> None:
    """Walk the document as it will be once aliases are expanded, which a few lines can make enormous."""
    waiting, values = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        inner = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _check_keys(node)
            inner = [part for pair in node.value for part in pair]
        values += len(inner)
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if values > MAX_VALUES:
            raise ValueError(f"it holds more than {MAX_VALUES:,} values once its aliases are expanded")
        waiting += ((part, depth + 1) for part in inner)


def _check_keys(mapping: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            line = key.start_mark.line + 1
            if key.value in lines:
                raise ValueError(
                    f"the key '{key.value}' is given twice (lines {lines[key.value]} and {line}); keep one"
                )
            lines[key.value] = line
