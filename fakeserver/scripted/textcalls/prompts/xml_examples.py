"""The calls that a prompt shows as tags, each with the way in which its tags are spelt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from cutproof.fakeserver.scripted.tools import roles
from cutproof.fakeserver.scripted.tools.words import plain

_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[A-Za-z_$][\w:.$-]*)(?P<rest>[ =][^<>\n]*)?>")
_ATTRIBUTE = re.compile(r"""([\w:-]+)=(?:"([^"]*)"|'([^']*)')""")
_DEEPEST = 8
_ANY_CALL = re.compile(r"tool|call|invoke|function|action", re.I)
_HOLDS_THE_NAME = ("name", "tool_name", "tool", "function_name")
_HOLDS_THE_PARAMETERS = ("parameters", "params", "arguments", "args")
_MARKS_UP_THE_PROMPT = re.compile(r"example|usage|format|instruction|rule|tools|functions|response|system|guide", re.I)


@dataclass(slots=True)
class _Element:
    name: str
    rest: str
    """What follows the name in the opening tag."""
    start: int
    inner_start: int
    source: str = ""
    """All of it, with its tags."""
    text: str = ""
    children: list["_Element"] = field(default_factory=list)

    @property
    def label(self) -> str:
        """The x of `<invoke name="x">` or of `<function=x>`."""
        return self.rest[1:].strip("\"' ") if self.rest.startswith("=") else self.attributes.get("name", "")

    @property
    def attributes(self) -> dict[str, str]:
        return {name: double or single for name, double, single in _ATTRIBUTE.findall(self.rest)}

    def opening(self, hole: str) -> str:
        if not self.label:
            return f"<{hole}>"
        return f"<{self.name}={hole}>" if self.rest.startswith("=") else f'<{self.name} name="{hole}">'

    def closing(self, hole: str) -> str:
        return f"</{self.name if self.label else hole}>"


@dataclass(frozen=True, slots=True)
class Tags:
    """`{tool}` and `{key}` stand for the names of the tool and of a parameter."""

    call: tuple[str, str] = ("<{tool}>", "</{tool}>")
    parameter: tuple[str, str] = ("<{key}>", "</{key}>")
    wrapper: tuple[str, str] = ("", "")
    between: str = "\n"
    path_attribute: str = ""
    """Where the path is an attribute and the content is the body: the opening tag from its name to the path."""


@dataclass(frozen=True, slots=True)
class XmlExample:
    tool: str
    arguments: dict[str, str]
    tags: Tags | None
    """None where the tags define a tool, and show no call."""

    @property
    def is_invoke(self) -> bool:
        """Whether the tool's name stands in an attribute or a child, and is no tag of its own."""
        return self.tags is not None and self.tags.call[0] != "<{tool}>"


def xml_examples(text: str) -> Iterator[XmlExample]:
    return _examples(_elements(text), parent=None)


def _elements(text: str) -> list[_Element]:
    """The outermost elements. Prose leaves tags unclosed, so a closing tag pairs with the nearest opening one."""
    unclosed: list[_Element] = []
    closed: list[_Element] = []
    for tag in _TAG.finditer(text):
        if not tag["closes"]:
            unclosed.append(_Element(tag["name"], tag["rest"] or "", tag.start(), tag.end()))
        elif any(element.name == tag["name"] for element in unclosed):
            element = unclosed.pop()
            while element.name != tag["name"]:
                element = unclosed.pop()
            element.source = text[element.start : tag.end()]
            element.text = text[element.inner_start : tag.start()]
            while closed and closed[-1].start > element.start:
                element.children.insert(0, closed.pop())
            closed.append(element)
    return closed


def _examples(elements: list[_Element], parent: _Element | None, depth: int = 0) -> Iterator[XmlExample]:
    for element in elements:
        if example := _definition(element) or _call(element):
            if example.tags and parent and not _MARKS_UP_THE_PROMPT.search(parent.name):
                wrapper = (f"<{parent.name}{parent.rest}>", f"</{parent.name}>")
                example = replace(example, tags=replace(example.tags, wrapper=wrapper))
            yield example
        elif depth < _DEEPEST:
            yield from _examples(element.children, element if _holds_only_tags(element) else None, depth + 1)


def _holds_only_tags(element: _Element) -> bool:
    """Whether no prose stands between its children."""
    rest = element.text
    for child in element.children:
        rest = rest.replace(child.source, "")
    return not re.search(r"[^\W\d]{2} [^\W\d]{2}", rest)


def _child(element: _Element, names: tuple[str, ...]) -> _Element | None:
    return next((child for child in element.children if child.name in names), None)


def _definition(element: _Element) -> XmlExample | None:
    """The tool that the element defines by a name, a description and parameters."""
    named = _child(element, _HOLDS_THE_NAME)
    listed = _child(element, _HOLDS_THE_PARAMETERS)
    if not (_child(element, ("description",)) and (element.label or named) and (listed or element.label)):
        return None
    arguments = {}
    for parameter in (listed or element).children:
        inner_name = _child(parameter, _HOLDS_THE_NAME)
        if key := parameter.label or (inner_name.text.strip() if inner_name else ""):
            arguments[key] = parameter.text + parameter.rest
    return XmlExample(named.text.strip() if named else element.label, arguments, None)


def _call(element: _Element) -> XmlExample | None:
    if _MARKS_UP_THE_PROMPT.search(element.name):
        return None
    between = "\n" if "\n" in element.text else ""
    if not element.children:
        return _with_attributes(element, between)
    tool = element.label or element.name
    opening = element.opening("{tool}")
    closing = element.closing("{tool}")
    parameters = element.children
    named = parameters[0]
    if not element.label and _ANY_CALL.search(element.name) and named.name in _HOLDS_THE_NAME:
        tool = named.text.strip()
        opening = f"<{element.name}>{between}<{named.name}>{{tool}}</{named.name}>"
        closing = f"</{element.name}>"
        parameters = parameters[1:]
    if opening != "<{tool}>" and len(parameters) == 1 and parameters[0].name in _HOLDS_THE_PARAMETERS:
        holder = parameters[0]
        opening += f"{between}<{holder.name}>"
        closing = f"</{holder.name}>{between}{closing}"
        parameters = holder.children
    is_wrapper = any(one.children or (one.attributes and not one.label) for one in parameters)
    if not parameters or is_wrapper or not _holds_only_tags(element):
        return None
    tags = Tags((opening, closing), (parameters[0].opening("{key}"), parameters[0].closing("{key}")), between=between)
    return XmlExample(tool, {one.label or one.name: one.text for one in parameters}, tags)


def _with_attributes(element: _Element, between: str) -> XmlExample | None:
    """A call such as `<write path="a.txt">…</write>`, or `<file name="a.txt">…</file>`."""
    attributes = element.attributes
    path = next((key for key in attributes if roles.PATH.fullmatch(plain(key))), None)
    if not path and "name" in attributes and re.search("file|write|save", element.name, re.I):
        path = "name"
    if not path:
        return None
    fixed = "".join(f' {key}="{value}"' for key, value in attributes.items() if key != path)
    tags = Tags(between=between, path_attribute=f'{fixed} {path}="')
    return XmlExample(element.name, {"path": "", "content": ""}, tags)
