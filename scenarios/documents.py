"""Reads a YAML file into a model, and names every slip in it by file and line. Also writes YAML."""

import difflib
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

MOST_BYTES = 4 * 1024 * 1024
MOST_DEPTH = 64
MOST_VALUES = 100_000

M = TypeVar("M", bound=BaseModel)
Location = Sequence[str | int]


class DocumentError(ValueError):
    """A file that cannot be used. The message has a line for each slip."""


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
    """JSON encoders write a character beyond U+FFFF as two escapes, which YAML would keep apart."""
    try:
        return str(constructor.construct_yaml_str(node).encode("utf-16", "surrogatepass").decode("utf-16"))
    except UnicodeDecodeError:
        raise ConstructorError(problem="an escape is half of a surrogate pair", problem_mark=node.start_mark) from None


_Constructor.add_constructor("tag:yaml.org,2002:str", _text)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _text)


def nearest(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f"; did you mean {close[0]!r}?" if close else ""


def load_document(path: Path, model: type[M]) -> M:
    root, content = _parse(path, getattr(model, "as_typed", ()))
    if not isinstance(content, dict):
        raise DocumentError(f"{path}:1: expected keys and values, such as `{_first_required(model)}:`")
    try:
        return model.model_validate(content)
    except ValidationError as error:
        slips = sorted({(_line(root, where), text) for where, text in describe(error, model)})
        raise DocumentError("\n".join(f"{path}:{line}: {text}" for line, text in slips)) from None


def describe(error: ValidationError, model: type[BaseModel]) -> list[tuple[Location, str]]:
    slips: dict[Location, str] = {}
    for detail in error.errors():
        where = (*detail["loc"], *detail.get("ctx", {}).get("where", ()))
        # A union reports once for each of its members, under a label that is no key of the file.
        where = tuple(step for step in where if not (isinstance(step, str) and "[" in step))
        name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in where).lstrip(".")
        explanation = _explain(detail, model)
        slips.setdefault(where, f"{name}: {explanation}" if name else explanation)
    return list(slips.items())


def _explain(detail: ErrorDetails, model: type[BaseModel]) -> str:
    if detail["loc"] == ("format",) and type(detail["input"]) is not int:
        return "expected the number 1, without quotes"
    if detail["loc"] == ("format",):
        return f"format {detail['input']!r} is not one that this release reads; it reads format 1"
    if detail["type"] == "extra_forbidden":
        keys = _keys_at(model, detail["loc"][:-1])
        return "unknown key" + (nearest(str(detail["loc"][-1]), keys) or f"; the keys here are {', '.join(keys)}")
    if detail["input"] is None:
        return "has no value; give one or remove the key"
    if detail["type"] == "literal_error":
        choices = detail["ctx"]["expected"].split("'")[1::2]
        return f"{detail['input']!r} is not one of {', '.join(choices)}{nearest(str(detail['input']), choices)}"
    if detail["type"] == "string_type" and isinstance(detail["input"], int | float | dict):
        return "should be text; put the value in quotes"
    return {"missing": "is required", "model_type": "should be keys and values"}.get(detail["type"], detail["msg"])


def _first_required(model: type[BaseModel]) -> str:
    return next(name for name, field in model.model_fields.items() if field.is_required())


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next((found for inner in get_args(annotation) if (found := _model_in(inner))), None)


def _keys_at(model: type[BaseModel], where: Location) -> list[str]:
    for step in where:
        if isinstance(step, str) and step in model.model_fields:
            model = _model_in(model.model_fields[step].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items() if not field.exclude]


def _parse(path: Path, as_typed: Sequence[str]) -> tuple[Node | None, Any]:
    try:
        with path.open("rb") as file:
            source = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise DocumentError(f"{path}: {error.strerror}") from None
    if len(source) > MOST_BYTES:
        raise DocumentError(f"{path}:1: the file is larger than 4 MiB")
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _Composer
    yaml.Constructor = _Constructor
    try:
        if (root := yaml.compose(source)) is None:
            return None, None
        _measure(root, 1, path, {})
        for key, value in root.value if isinstance(root, MappingNode) else ():
            if key.value in as_typed and not str(value.tag).endswith(":null"):
                _keep_as_typed(value)
        return root, yaml.constructor.construct_document(root)
    except RecursionError:
        raise DocumentError(f"{path}:{yaml.reader.line + 1}: nested deeper than {MOST_DEPTH} levels") from None
    except _TooManyValues:
        raise DocumentError(f"{path}:{yaml.reader.line + 1}: more than {MOST_VALUES:,} keys and values") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, (error.context, error.problem)))
        line = mark.line + 1 if mark else 1
        raise DocumentError(f"{path}:{line}: not valid YAML: {problem}{_invisible_cause(source, line)}") from None
    except ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        if error.encoding == "unicode":
            line = source.decode(errors="replace").count("\n", 0, error.position) + 1
            raise DocumentError(f"{path}:{line}: a control character; write it as an escape in double quotes") from None
        raise DocumentError(f"{path}:{line}: not UTF-8 text ({error.reason}); save the file as UTF-8") from None
    except DocumentError:
        raise
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        raise DocumentError(f"{path}:1: not valid YAML: {error}") from None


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
    """A no-break space after a key is noticed only on the next line."""
    nearby = source.splitlines()[max(line - 2, 0) : line]
    if any(text.lstrip(b" ").startswith(b"\t") for text in nearby):
        return "; indent with spaces, not tabs"
    if any("\N{NO-BREAK SPACE}".encode() in text for text in nearby):
        return "; this line or the one above has a no-break space, which YAML does not count as a space"
    return ""


def _measure(node: Node, depth: int, path: Path, seen: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The size and height of a node with its aliases expanded, without expanding them."""
    size, height = seen.get(id(node), (0, 0))
    if not size and depth <= MOST_DEPTH + 1:
        if isinstance(node, MappingNode | SequenceNode):
            children = [n for pair in node.value for n in pair] if isinstance(node, MappingNode) else node.value
            measures = [_measure(child, depth + 1, path, seen) for child in children]
            size = 1 + sum(m[0] for m in measures)
            height = 1 + max((m[1] for m in measures), default=0)
        else:
            size = 1 + len(node.value)
        seen[id(node)] = size, height
    if not size or depth + height > MOST_DEPTH + 1:
        raise DocumentError(f"{path}:{node.start_mark.line + 1}: nested deeper than {MOST_DEPTH} levels")
    if size > MOST_BYTES:
        raise DocumentError(f"{path}:{node.start_mark.line + 1}: larger than 4 MiB once its aliases are expanded")
    return size, height


def _line(node: Node | None, where: Location) -> int:
    line = 0
    for step in where:
        if isinstance(node, MappingNode) and (pair := next((p for p in node.value if p[0].value == str(step)), None)):
            line = pair[0].start_mark.line
            node = pair[1]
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
