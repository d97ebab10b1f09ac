"""Code as a syntax tree, in which comments, docstrings and layout make no difference."""

import ast
from typing import Any


def outline(node: Any) -> Any:
    """A syntax tree as nested lists. Unlike `ast.dump`, it is the same in every version of Python that caplib runs on.

    >>> outline(ast.parse("width = 2 * (n)  # a comment")) == outline(ast.parse("'A docstring.'\\nwidth = 2*n"))
    True
    """
    if isinstance(node, list):
        return [outline(child) for child in node if not _says_nothing(child)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # some versions put empty pieces into an f-string
        return ["JoinedStr", outline([piece for piece in node.values if getattr(piece, "value", None) != ""])]
    if isinstance(node, ast.AST):
        fields = [[name, outline(value)] for name, value in ast.iter_fields(node) if value not in (None, [])]
        return [type(node).__name__, *fields]
    return node


def _says_nothing(statement: Any) -> bool:
    """Whether it is a constant that stands alone, as a docstring does."""
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
