"""YAML in which every scalar stays text."""

from typing import Any

import yaml

from jeva.data.readers.read_log import ReadLog
from jeva.decisions.content import MAX_NESTING
from jeva.errors import JevaError, LimitError


def parse_yaml(text: str, log: ReadLog) -> Any:
    """`007` and `no` are labels here, not a number and a boolean. Only null keeps its meaning."""
    seen: set[int] = set()

    def plain(node: yaml.Node) -> Any:
        if id(node) in seen:  # a few nested aliases can stand for billions of values
            raise yaml.MarkedYAMLError(
                None, None, "aliases are not read; write the value out", node.start_mark
            )
        seen.add(id(node))
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [plain(item) for item in node.value]
        values = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in values:
                raise yaml.MarkedYAMLError(None, None, "this key is repeated, or is not text", key.start_mark)
            values[key.value] = plain(item)
        return values

    try:
        root = yaml.compose(text, yaml.SafeLoader)
        return plain(root) if root else []
    except yaml.MarkedYAMLError as error:
        place = log.place(error.problem_mark.line + 1) if error.problem_mark else log.name
        raise JevaError(f"{place}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise JevaError(f"{log.name}: not valid YAML: {error}") from None
    except RecursionError:
        raise LimitError(f"{log.name} is nested more than {MAX_NESTING} levels deep.") from None
