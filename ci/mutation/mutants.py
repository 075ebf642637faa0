"""Makes the mutants of a module, and puts one of them into a running process.

The operators are mutmut's, and two more that delete a clause. Functions and module-level tables are mutated.
Wording is not: nor are types, decorators and class attributes, which are spent once the module is imported.
"""

import ast
import gc
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType

import libcst as cst
from libcst import matchers
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider
from mutmut.mutation.mutators import mutation_operators

# A word in another case dies of the same test as the word with letters added.
OPERATORS = [
    (kind, change) for kind, name, change in mutation_operators if name not in ("string.lower", "string.upper")
]
TYPE_ALIAS = matchers.Assign(value=matchers.Subscript(value=matchers.Name("Literal")))
Definition = ast.FunctionDef | ast.Assign | ast.AnnAssign


@dataclass(frozen=True)
class Mutant:
    path: Path
    line: int
    owner: str
    """The qualified name of the function or table."""
    lines: range | None
    """A test that runs none of these cannot notice it. Any test may notice a table or a default."""
    change: str
    source: str
    id: str
    """It outlasts edits to other lines."""


class Module:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.source = path.read_text(encoding="utf-8")
        self.loaded = import_module(".".join(("cutproof", *path.with_suffix("").parts)).removesuffix(".__init__"))
        self.functions = {
            function.__code__.co_qualname: function
            for function in gc.get_objects()
            if type(function) is FunctionType and function.__code__.co_filename == self.loaded.__file__
        }

    def mutants(self) -> Iterator[Mutant]:
        wrapper = MetadataWrapper(cst.parse_module(self.source))
        positions = wrapper.resolve(PositionProvider)
        tree = ast.parse(self.source)
        owners = {line: entry for entry in _definitions(tree) for line in _lines(entry[1])}
        statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
        seen = Counter[str]()
        for node, replacement in _changes(wrapper.module):
            span = positions[node]
            if span.start.line not in owners:
                continue
            owner, definition = owners[span.start.line]
            before, old, after = _split(self.source, span)
            new = wrapper.module.code_for_node(replacement)
            if isinstance(replacement, cst.BaseExpression) and "\n" in new:
                new = f"({new})"
            elif isinstance(replacement, cst.BaseCompoundStatement):
                new = textwrap.indent(new, " " * span.start.column).strip()
            change = _difference(old, new)
            name = f"{self.path}:{owner}: {self.source.splitlines()[span.start.line - 1].strip()}: {change}"
            seen[name] += 1
            statement = min((_lines(each) for each in statements if span.start.line in _lines(each)), key=len)
            in_a_body = isinstance(definition, ast.FunctionDef) and span.start.line >= definition.body[0].lineno
            lines = statement if in_a_body else None
            yield Mutant(self.path, span.start.line, owner, lines, change, before + new + after, f"{name} {seen[name]}")

    def apply(self, mutant: Mutant, tree: ast.Module) -> None:
        """In place, so that whoever has imported or registered the function gets the mutant too."""
        definition = dict(_definitions(tree))[mutant.owner]
        names = vars(self.loaded)
        if isinstance(definition, ast.FunctionDef):
            function = self.functions[mutant.owner]
            function.__code__ = _code_named(compile(tree, self.loaded.__file__, "exec"), mutant.owner)
            signature = ast.Expression(ast.Lambda(definition.args, ast.Constant(None)))
            defaults = eval(compile(ast.fix_missing_locations(signature), "<mutant>", "eval"), names)
            function.__defaults__ = defaults.__defaults__
            function.__kwdefaults__ = defaults.__kwdefaults__
            return
        self._assign(mutant.owner, tree)

    def _assign(self, table: str, tree: ast.Module) -> None:
        """Also the tables that are made from this one."""
        definitions = dict(_definitions(tree))
        names = vars(self.loaded)
        original = names[table]
        exec(compile(ast.Module([definitions[table]], []), "<mutant>", "exec"), names)
        for name, importer in list(sys.modules.items()):
            if name.startswith("cutproof.") and vars(importer).get(table) is original:
                setattr(importer, table, names[table])
        for name, other in definitions.items():
            if isinstance(other, ast.Assign | ast.AnnAssign) and other.value and _mentions(other.value, table):
                self._assign(name, tree)


def _mentions(expression: ast.expr, name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(expression))


def _definitions(tree: ast.Module) -> Iterator[tuple[str, Definition]]:
    for node in tree.body:
        match node:
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                yield name, node
            case ast.AnnAssign(target=ast.Name(id=name)):
                yield name, node
            case ast.ClassDef():
                yield from ((f"{node.name}.{each.name}", each) for each in node.body if type(each) is ast.FunctionDef)


def _changes(node: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
    is_wording = isinstance(node, cst.SimpleString) and " " in node.value and "r" not in node.prefix
    if is_wording or matchers.matches(node, TYPE_ALIAS) or isinstance(node, cst.Annotation | cst.Decorator):
        return
    for kind, change in OPERATORS:
        if isinstance(node, kind):
            yield from ((node, replacement) for replacement in change(node))
    if isinstance(node, cst.If | cst.CompIf):
        yield node.test, cst.Name("False" if isinstance(node, cst.If) else "True")
    if isinstance(node, cst.BooleanOperation):
        yield node, node.left
        yield node, node.right
    for child in node.children:
        yield from _changes(child)


def _lines(node: ast.stmt) -> range:
    return range(node.lineno, node.end_lineno + 1)


def _split(source: str, span: CodeRange) -> tuple[str, str, str]:
    lines = source.split("\n")
    start, end = (sum(len(line) + 1 for line in lines[: at.line - 1]) + at.column for at in (span.start, span.end))
    return source[:start], source[start:end], source[end:]


def _difference(old: str, new: str) -> str:
    """The words that differ, with a few around them."""
    was, now = old.split(), new.split()
    while len(was) > 3 and len(now) > 3 and was[:3] == now[:3]:
        del was[0], now[0]
    while len(was) > 3 and len(now) > 3 and was[-3:] == now[-3:]:
        del was[-1], now[-1]
    return f"{' '.join(was)}  ->  {' '.join(now)}"


def _code_named(code: CodeType, name: str) -> CodeType:
    for part in name.split("."):
        code = next(each for each in code.co_consts if isinstance(each, CodeType) and each.co_name == part)
    return code
