"""Parsing an expression into a tree of bounded size, and questions that need only the tree."""

import ast
import functools
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from gvf import limits

# Python 3.11's parser keeps its recursion depth in a global.
_PARSER_LOCK = threading.Lock()


class ExpressionError(Exception):
    """The reason alone: the compiler adds the field and the text."""


@functools.lru_cache(maxsize=32)
def parse(text: str) -> ast.expr:
    """The tree is shared, and not to be changed."""
    if len(text) > limits.EXPRESSION_LENGTH:
        raise ExpressionError(f"longer than the limit of {limits.EXPRESSION_LENGTH:,} characters")
    too_deep = ExpressionError(
        f"nested deeper than the limit of {limits.EXPRESSION_DEPTH} levels; for a long sum use sum(a, b, …)"
    )
    try:
        with _PARSER_LOCK:
            # A YAML block keeps its line breaks, which are only spacing here.
            tree = ast.parse(" ".join(text.strip().splitlines()), mode="eval").body
    except (SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", error)
        raise ExpressionError(f'not an expression ({reason}); write an odd name as obs["name"]') from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = [tree]
    for _ in range(limits.EXPRESSION_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return tree
    raise too_deep


def names_in(text: str) -> set[str]:
    """Every word in the text that could be a signal's name."""
    try:
        nodes = list(ast.walk(parse(text)))
    except ExpressionError:
        return {text}
    others: set[ast.AST] = {node.func for node in nodes if isinstance(node, ast.Call)} | {*_gvf_names(nodes)}
    others.update(_action_names(nodes))
    words = (getattr(node, field, None) for node in nodes if node not in others for field in ("id", "attr", "value"))
    return {text, *(word for word in words if isinstance(word, str))}


def calls_in(text: str) -> set[str]:
    """The names of the functions that the text calls."""
    try:
        calls = [node.func for node in ast.walk(parse(text)) if isinstance(node, ast.Call)]
    except ExpressionError:
        return set()
    return {call.id for call in calls if isinstance(call, ast.Name)}


def predictions_in(text: str) -> list[str]:
    """The GVFs that the text names in `prediction("name")`."""
    try:
        nodes = ast.walk(parse(text)) if "prediction" in text else ()
    except ExpressionError:
        return []
    return [str(name.value) for name in _gvf_names(nodes)]


def _gvf_names(nodes: Iterable[ast.AST]) -> Iterator[ast.Constant]:
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id="prediction"), args=[ast.Constant(value=str()) as name, *_]):
                yield name


def _action_names(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """A signal may share its name with an action, as a valve's position does with its command."""
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id="action")):
                yield node
            case ast.Subscript(value=ast.Name(id="action"), slice=ast.Constant() as name):
                yield name


def elements_in(text: str, name: str) -> set[int] | None:
    """The positions of a vector that the text picks one by one, as in `stamp[0]`. None if it picks none so."""
    try:
        picks = [node for node in ast.walk(parse(text)) if isinstance(node, ast.Subscript)]
    except ExpressionError:
        return None
    positions = set()
    for pick in picks:
        match pick.value:
            case ast.Name(id=word) | ast.Subscript(slice=ast.Constant(value=word)) if word == name:
                if (position := whole_number(pick.slice)) is not None:
                    positions.add(position)
    return positions or None


def whole_number(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
            return -number
    return None


def literal(expression: object) -> float | None:
    """The number that an expression is, however it is spelled."""
    try:
        tree = parse(str(expression))
    except ExpressionError:
        return None
    return tree.value if isinstance(tree, ast.Constant) and isinstance(tree.value, int | float) else None


def same_meaning(a: Any, b: Any) -> bool:
    """Whether two expressions, or two collections of them, differ only in spelling, as 1 and "1.0" do."""
    if a == b:
        return True
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_meaning(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_meaning, a, b))
    try:
        return _outline(str(a)) == _outline(str(b))
    except ExpressionError:
        return False


def _outline(text: str) -> list[object]:
    """The tree as a flat list, in which numbers compare by value."""
    outline: list[object] = []
    for node in ast.walk(parse(text)):
        outline.append(type(node))
        for _, value in ast.iter_fields(node):
            outline.append(len(value) if isinstance(value, list) else "node" if isinstance(value, ast.AST) else value)
    return outline
