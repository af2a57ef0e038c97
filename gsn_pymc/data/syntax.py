"""Reading a formula: which columns it uses, and whether it means what it seems to."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import formulaic
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Token
from formulaic.utils.code import sanitize_variable_names

# Formulaic evaluates a formula's calls as Python, so only these few are let through from a file.
# A name on its own is only looked up, so it may hold more than one inside a call.
_ARGUMENT = r"[^\W\d]\w*|`[\w .-]+`"
_NAME = r"[^\W\d][\w.]*|`[^`'\"\\~\n]+`"
PLAIN_TERM = rf"(C|log|exp|center|scale)\(\s*({_ARGUMENT})\s*\)|({_NAME})|[01]"
PLAIN_GRAMMAR = "column names, + - * :, group terms, and C, log, exp, center or scale of a column"


def _joined(term: str) -> str:
    return rf"[-+\s]*(?:{term})\s*(?:[-+:*][-+\s]*(?:{term})\s*)*"


PLAIN_GROUP = (
    rf"\({_joined(PLAIN_TERM)}\|\|?\s*(?P<keys>(?:{_NAME})\s*(?:[:/]\s*(?:{_NAME})\s*)*)\)"
)
_PLAIN = re.compile(_joined(f"{PLAIN_TERM}|{PLAIN_GROUP.replace('?P<keys>', '')}"))


def is_plain(terms: str) -> bool:
    """Say whether one side of a formula keeps to the grammar that runs no code."""
    return bool(_PLAIN.fullmatch(terms))


class Parsed(NamedTuple):
    """One side of a formula, and the columns in it."""

    terms: Any
    columns: list[str]
    # The columns that are factors as they stand, and those that serve as truth values.
    bare: set[str]
    logical: set[str]
    # The terms as text, with any "." and brackets worked out.
    text: str


def parse(formula: str, columns: list[str]) -> tuple[Parsed, Parsed]:
    """Return the response and the covariates of a formula on a table with these columns."""
    context = {"__formulaic_variables_available__": columns}
    sides: Any = formulaic.Formula(formula, _context=context)
    if not hasattr(sides, "lhs") or isinstance(sides.lhs, tuple):
        raise ValueError(f"The formula needs one numeric response left of a '~': {formula!r}.")
    if isinstance(sides.rhs, tuple):
        raise ValueError(
            f"The formula cannot have parts that are divided by '|': {formula!r}. "
            "Add a group term in brackets of its own, as in y ~ x + (1 | g)."
        )
    _refuse_lost_terms(DefaultFormulaParser().get_ast(formula))
    return _side(sides.lhs, columns), _side(sides.rhs, columns)


def _refuse_lost_terms(node: Any) -> None:
    """Refuse arithmetic that the algebra of terms would drop without a word."""
    if not isinstance(node, ASTNode):
        return
    symbol, (first, *others) = node.operator.symbol, node.args or [None]
    is_power = symbol in ("**", "^")
    is_square = symbol in ("*", ":") and [first] == others
    if (is_power or is_square) and len(names := _variables(first)) == 1 and names != {"."}:
        raise ValueError(
            f"In a formula, '{symbol}' crosses terms, and {min(names)} crossed with itself is just "
            f"{min(names)}. For a power, write I({min(names)}**{others[0] if is_power else 2})."
        )
    if symbol == "~" and isinstance(first, ASTNode) and first.operator.symbol == "-":
        raise ValueError("In a formula, '-' removes a term. For a difference, write I(a - b) ~ ...")
    for argument in node.args:
        _refuse_lost_terms(argument)


def _variables(node: Any) -> set[str]:
    if isinstance(node, Token):
        return set() if node.kind is Token.Kind.VALUE else {node.token}
    return set().union(*map(_variables, node.args)) if node.args else {"."}


def _side(terms: Any, columns: list[str]) -> Parsed:
    factors = [factor for term in terms for factor in term.factors]
    bare = {factor.expr for factor in factors if factor.eval_method is Factor.EvalMethod.LOOKUP}
    nodes = [
        node
        for factor in factors
        if factor.eval_method is Factor.EvalMethod.PYTHON
        for node in _nodes(factor.expr)
    ]
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    used = bare | {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
    logical = set()
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(quoted))]):
                used.add(quoted)
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(op=ast.Invert()):
                logical |= {n.id for n in ast.iter_child_nodes(node) if isinstance(n, ast.Name)}
            case ast.Call(ast.Attribute(ast.Name(owner), "where" | "mask"), [ast.Name(flag), *_]):
                logical |= {flag} if owner in columns else set()
    for node in nodes:
        _refuse_logic_for_arithmetic(node, logical)
    return Parsed(terms, sorted(used.intersection(columns)), bare, logical, _text(terms))


def _text(terms: Any) -> str:
    def written(factor: Factor) -> str:
        is_name = factor.eval_method is Factor.EvalMethod.LOOKUP and not factor.expr.isidentifier()
        return f"`{factor.expr}`" if is_name else factor.expr

    return " + ".join(["0", *(":".join(map(written, term.factors)) for term in terms)])


def _nodes(expression: str) -> Iterator[ast.AST]:
    """Walk a Python expression whose names may be in backticks."""
    aliases: dict[str, str] = {}
    for node in ast.walk(ast.parse(sanitize_variable_names(expression, {}, aliases), mode="eval")):
        if isinstance(node, ast.Name):
            node.id = aliases.get(node.id, node.id)
        yield node


def _refuse_logic_for_arithmetic(node: ast.AST, logical: set[str]) -> None:
    def is_truth(side: ast.AST) -> bool:
        return isinstance(side, ast.Compare) or getattr(side, "id", None) in logical

    match node:
        case ast.BinOp(op=ast.BitXor()):
            raise ValueError(
                f"In {ast.unparse(node)}, ^ is Python's exclusive or. For a power, write **."
            )
        case ast.BinOp(left, ast.Add(), right) if is_truth(left) and is_truth(right):
            raise ValueError(
                f"In {ast.unparse(node)}, + between truth values is 'or'. Write | for that, or "
                "multiply one of them by 1 to count them."
            )
