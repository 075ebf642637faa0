"""Reads and writes YAML text, within limits, and names what is wrong with it by line."""

import io
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

MOST_BYTES = 4 * 1024 * 1024
MOST_DEPTH = 64
MOST_VALUES = 100_000
_TOO_DEEP = f"nested deeper than {MOST_DEPTH} levels"


class YamlSlip(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"{line}: {problem}")


class _TooManyValues(Exception):
    pass


class _Composer(Composer):
    """Each value costs about a kilobyte to parse, so 4 MiB of tiny ones would take gigabytes."""

    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += 1
        if self.values > MOST_VALUES:
            raise _TooManyValues
        return super().compose_node(parent, index)


class _Constructor(SafeConstructor):
    """A date stays the text that was typed, because arguments are JSON."""


def _text(constructor: SafeConstructor, node: Node) -> str:
    """A scalar as text. JSON encoders write a character beyond U+FFFF as two escapes, which this joins."""
    try:
        return str(constructor.construct_yaml_str(node).encode("utf-16", "surrogatepass").decode("utf-16"))
    except UnicodeDecodeError:
        raise ConstructorError(problem="an escape is half of a surrogate pair", problem_mark=node.start_mark) from None


_Constructor.add_constructor("tag:yaml.org,2002:str", _text)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _text)


def parse_yaml(source: bytes, as_typed: Sequence[str] = ()) -> tuple[Node | None, Any]:
    """The tree of nodes, which knows their lines, and the plain content. Raises `YamlSlip`."""
    if len(source) > MOST_BYTES:
        raise YamlSlip(1, "the file is larger than 4 MiB")
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _Composer
    yaml.Constructor = _Constructor
    try:
        root = yaml.compose(source)
        if root is None:
            return None, None
        _measure(root, 1, {})
        for key, value in root.value if isinstance(root, MappingNode) else ():
            if key.value in as_typed and not str(value.tag).endswith(":null"):
                _keep_as_typed(value)
        return root, yaml.constructor.construct_document(root)
    except RecursionError:
        raise YamlSlip(yaml.reader.line + 1, _TOO_DEEP) from None
    except _TooManyValues:
        raise YamlSlip(yaml.reader.line + 1, f"more than {MOST_VALUES:,} keys and values") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, (error.context, error.problem)))
        line = mark.line + 1 if mark else 1
        raise YamlSlip(line, f"not valid YAML: {problem}{_invisible_cause(source, line)}") from None
    except ReaderError as error:
        if error.encoding == "unicode":
            line = source.decode(errors="replace").count("\n", 0, error.position) + 1
            raise YamlSlip(line, "a control character; write it as an escape in double quotes") from None
        line = source.count(b"\n", 0, error.position) + 1
        raise YamlSlip(line, f"not UTF-8 text ({error.reason}); save the file as UTF-8") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        raise YamlSlip(1, f"not valid YAML: {error}") from None


def _keep_as_typed(node: Node) -> None:
    """Make text of every number, boolean and null under a node. A missing value stays missing."""
    if isinstance(node, MappingNode):
        for key, value in node.value:
            _keep_as_typed(key)
            _keep_as_typed(value)
    elif isinstance(node, SequenceNode):
        for item in node.value:
            _keep_as_typed(item)
    elif node.value and not str(node.tag).endswith(":merge"):
        node.tag = "tag:yaml.org,2002:str"


def _invisible_cause(source: bytes, line: int) -> str:
    """A hint about a tab or a no-break space. The parser notices the latter only on the next line."""
    nearby = source.splitlines()[max(line - 2, 0) : line]
    if any(text.lstrip(b" ").startswith(b"\t") for text in nearby):
        return "; indent with spaces, not tabs"
    if any("\N{NO-BREAK SPACE}".encode() in text for text in nearby):
        return "; this line or the one above has a no-break space, which YAML does not count as a space"
    return ""


def _measure(node: Node, depth: int, seen: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The size and height that a node would have with its aliases expanded. Each node is measured once."""
    if depth > MOST_DEPTH + 1:
        raise YamlSlip(node.start_mark.line + 1, _TOO_DEEP)
    if id(node) not in seen:
        size = 1 + len(node.value) if isinstance(node, ScalarNode) else 1
        height = 0 if isinstance(node, ScalarNode) else 1
        for child in _children(node):
            child_size, child_height = _measure(child, depth + 1, seen)
            size += child_size
            height = max(height, child_height + 1)
        seen[id(node)] = size, height
    size, height = seen[id(node)]
    if depth + height > MOST_DEPTH + 1:
        raise YamlSlip(node.start_mark.line + 1, _TOO_DEEP)
    if size > MOST_BYTES:
        raise YamlSlip(node.start_mark.line + 1, "larger than 4 MiB once its aliases are expanded")
    return size, height


def _children(node: Node) -> Iterable[Node]:
    if isinstance(node, MappingNode):
        return chain.from_iterable(node.value)
    return node.value if isinstance(node, SequenceNode) else ()


def line_of(node: Node | None, where: Sequence[str | int]) -> int:
    """The line of the key or item at this path, or of the last one on the way that exists."""
    line = 0
    for step in where:
        if isinstance(node, MappingNode):
            for key, value in node.value:
                if key.value == str(step):
                    line = key.start_mark.line
                    node = value
                    break
        elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
    return int(line) + 1


def dump_yaml(keys: dict[str, Any], *, width: int, one_line_under: str = "") -> str:
    """Indented as the built-in scenarios are. Each item of a list under the key `one_line_under` gets one line."""
    if one_line_under:
        keys = _with_one_line_items(keys, one_line_under)
    yaml = YAML()
    yaml.width = width
    yaml.indent(sequence=4, offset=2)
    out = io.StringIO()
    yaml.dump(keys, out)
    return out.getvalue()


def _with_one_line_items(value: Any, under: str, key: str = "") -> Any:
    """A copy, so that no value that occurs twice is written as an alias."""
    if isinstance(value, dict):
        return {inner: _with_one_line_items(item, under, inner) for inner, item in value.items()}
    if not isinstance(value, list):
        return value
    items = [_with_one_line_items(item, under) for item in value]
    if key == under:
        items = [CommentedMap(item) if isinstance(item, dict) else item for item in items]
        for item in items:
            if isinstance(item, CommentedMap):
                item.fa.set_flow_style()
    return items
