"""Makes a test keep what its calls return. In `assert "Paris" in ask()`, no variable would ever hold the result."""

import __future__

import ast
import inspect
from types import CodeType

_OTHER_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class _Keeper(ast.NodeTransformer):
    def __init__(self) -> None:
        self._count = 0

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, _OTHER_SCOPES + _COMPREHENSIONS):
            return node
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq):
            # By custom, the right side is what the test expects.
            node.left = self.visit(node.left)  # type: ignore[assignment]
            return node
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            self.generic_visit(node.value)
            return node
        self.generic_visit(node)
        if not isinstance(node, ast.Call | ast.Await):
            return node
        self._count += 1
        return ast.copy_location(ast.NamedExpr(ast.Name(f"returned_{self._count}", ast.Store()), node), node)


def keeping_returns(test: CodeType) -> CodeType:
    """The test compiled again, with a variable for each call. It stays as it is where its source cannot be used."""
    try:
        lines, first = inspect.getsourcelines(test)
        owner = [f"class {test.co_qualname.split('.')[-2]}:\n"] if "." in test.co_qualname else []
        tree = ast.parse("".join(["\n"] * (first - 1 - len(owner)) + owner + lines))
        function = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
        keeper = _Keeper()
        for statement in function.body:
            keeper.visit(statement)
        flags = test.co_flags & __future__.annotations.compiler_flag
        code: CodeType = compile(ast.fix_missing_locations(tree), test.co_filename, "exec", flags, dont_inherit=True)
        for name in test.co_qualname.split(".")[-2:]:
            code = next(each for each in code.co_consts if isinstance(each, CodeType) and each.co_name == name)
    except (OSError, SyntaxError, StopIteration):
        return test
    return code if code.co_freevars == test.co_freevars else test
