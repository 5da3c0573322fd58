"""The one parser for calls, such as `gamma(shape=2)`, and for the formulas inside them.

Python's `ast` reads the text, and only the nodes listed here are accepted. Nothing is ever executed.
"""

import ast
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesbatch.core import limits, setting_values
from bayesbatch.core.issues import Code, InputError, refusal
from bayesbatch.core.wording import canonical, listed, quoted, suggestion
from bayesbatch.formulas.expression import CONSTANTS, FUNCTIONS, Expression, constant

LONGEST_FORMULA = 1000
"""Characters in a call or a mixture."""
DEEPEST_FORMULA = 40
"""Levels of operations inside one another."""
LARGEST_NUMBER = limits.LARGEST_NUMBER

_OPERATORS: dict[type[ast.operator], Callable[[Expression, Expression], Expression]] = {
    ast.Add: Expression.__add__,
    ast.Sub: lambda left, right: left + -right,
    ast.Mult: Expression.__mul__,
    ast.Div: Expression.__truediv__,
    ast.Pow: lambda left, right: Expression("^", (left, right)),
}
_SYMBOLS = str.maketrans({"−": "-", "–": "-", "×": "*", "^": "**", "θ": "theta", "π": "pi", "∞": "inf"})
_ADVICE = (
    "Check its brackets and commas, name every argument, write * for each multiplication, "
    "and use a point as the decimal mark."
)
_WORDS = r"(?<![\w.])[a-z]\w*(?:[ -]+[a-z]\w*)+"
_PERCENTAGE = re.compile(r"(?<![\w.])((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?%(?! ?[\w(.])")


@dataclass(frozen=True)
class Formula:
    """A formula's standard text, which parses back to it, and its tree."""

    text: str
    expression: Expression


@dataclass(frozen=True)
class Call:
    """A name and its named arguments. Each method refuses an argument that is not of the kind asked for."""

    name: str
    arguments: Mapping[str, ast.expr]
    where: str

    def refusal(self, message: str, code: Code = Code.BAD_SETTING) -> InputError:
        return refusal(code, self.where, message)

    def expect(self, required: Sequence[str] = (), optional: Sequence[str] = ()) -> None:
        """Refuse an argument that is missing, or that is not one of these."""
        known = [*required, *optional]
        for name in self.arguments:
            if name not in known:
                takes = listed(known) if known else "no arguments"
                raise self.refusal(f"{self.name} has no argument {name}.{suggestion(name, known)} It takes {takes}.")
        if missing := [name for name in required if name not in self.arguments]:
            form = ", ".join(f"{name}=..." for name in required)
            raise self.refusal(f"{self.name} needs {listed(missing)}. Write {self.name}({form}).")

    def formula(self, name: str, variables: Sequence[str] = ()) -> Formula:
        return _formula(self.arguments[name], variables, self.where)

    def number(self, name: str, default: float = np.nan) -> float:
        """An argument that is a number or arithmetic on numbers. It may be infinite."""
        if name not in self.arguments:
            return default
        formula = self.formula(name)
        if np.isnan(found := float(formula.expression.plain_value())):
            raise self.refusal(f"{name}={formula.text} does not work out to a number.", Code.BAD_FORMULA)
        return found

    def positive(self, name: str) -> float:
        if not 1 / LARGEST_NUMBER <= (found := self.number(name)) <= LARGEST_NUMBER:
            size = f", from {1 / LARGEST_NUMBER} to {LARGEST_NUMBER}" if found > 0 else ""
            raise self.refusal(f"{self.name}'s {name} is {number_text(found)}. It must be above 0{size}.")
        return found

    def word(self, name: str, choices: Sequence[str] = ()) -> str:
        """An argument that is a word. With `choices` it must be one of them, and the first is the default."""
        if name not in self.arguments:
            return choices[0] if choices else ""
        found = canonical(ast.unparse(self.arguments[name]).strip("'"))
        if choices and found not in choices:
            hint = suggestion(found, choices)
            raise self.refusal(f"{self.name}'s {name} is {quoted(found)}.{hint} It must be {listed(choices, 'or')}.")
        return found


def number_text(number: float) -> str:
    """The shortest text that parses back to a number."""
    return setting_values.text(float(number) + 0.0)


def parse_call(text: str, where: str) -> Call:
    """`name` or `name(keyword=..., ...)`."""
    return _call(syntax_tree(text, where, partial(_as_python, calls=True)), where)


def parse_mixture(text: str, where: str) -> list[tuple[float, Call]]:
    """`weight*call + weight*call ...`, as weights and calls. A call alone has weight 1."""

    def is_call(node: ast.expr) -> bool:
        name = node.func if isinstance(node, ast.Call) else node
        return isinstance(name, ast.Name) and name.id not in (*FUNCTIONS, *CONSTANTS)

    def terms(node: ast.expr) -> list[tuple[float, Call]]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return terms(node.left) + terms(node.right)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            weight, call = (node.right, node.left) if is_call(node.left) else (node.left, node.right)
            return [(Call("a mixture", {"weight": weight}, where).number("weight"), _call(call, where))]
        return [(1.0, _call(node, where))]

    return terms(syntax_tree(text, where, partial(_as_python, calls=True)))


def parse_formula(text: str, variables: Sequence[str], where: str) -> Formula:
    """A formula that stands alone, as in a cell."""
    return _formula(syntax_tree(text, where, _as_python), variables, where)


def syntax_tree(text: str, where: str, as_python: Callable[[str], str], advice: str = _ADVICE) -> ast.expr:
    """Python's syntax tree for the text, once it is within the limits on length and depth."""
    if len(text) > LONGEST_FORMULA:
        message = f"The formula is too long: it has {len(text):,} characters, and the limit is {LONGEST_FORMULA:,}."
        raise refusal(Code.BAD_FORMULA, where, message)
    too_deep = f"The formula is nested too deeply: the limit is {DEEPEST_FORMULA} levels."
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(as_python(text), mode="eval").body
    except (RecursionError, MemoryError):
        raise refusal(Code.BAD_FORMULA, where, too_deep) from None
    except (SyntaxError, ValueError) as error:
        message = too_deep if "nested" in str(error) else f"{quoted(text)} cannot be read. {advice}"
        raise refusal(Code.BAD_FORMULA, where, message) from None
    level: list[ast.AST] = [tree]
    for _ in range(DEEPEST_FORMULA + 1):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise refusal(Code.BAD_FORMULA, where, too_deep)
    return tree


def python_arithmetic(text: str) -> str:
    """The text with its mathematical signs and its percentages as Python would spell them."""
    return _PERCENTAGE.sub(r"(\1/100)", text.casefold().translate(_SYMBOLS))


def _as_python(text: str, calls: bool = False) -> str:
    """The text as Python would spell it."""
    letters = unicodedata.normalize("NFD", text.casefold().translate(_SYMBOLS))
    text = " ".join("".join(each for each in letters if not unicodedata.combining(each)).split())

    def joined(match: re.Match[str]) -> str:
        # A hyphen joins words in the name of a call or of a keyword. Anywhere else it is a minus.
        outside = calls and text.count("(", 0, match.start()) == text.count(")", 0, match.start())
        if outside or text[match.end() :].lstrip().startswith("="):
            return canonical(match[0])
        return re.sub(r"(?<=\w) (?=\w)", "_", match[0])

    return python_arithmetic(re.sub(_WORDS, joined, text))


def _call(node: ast.expr, where: str) -> Call:
    if isinstance(node, ast.Name):
        return Call(node.id, {}, where)
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        message = f"{quoted(ast.unparse(node))} is not a name with its arguments, such as gamma(shape=2)."
        raise refusal(Code.BAD_FORMULA, where, message)
    arguments = {each.arg: each.value for each in node.keywords if each.arg}
    if node.args or any(each.arg is None for each in node.keywords):
        message = f"Every argument of {node.func.id} needs its name, as in gamma(shape=2), so that none is mistaken."
        raise refusal(Code.BAD_FORMULA, where, message)
    if len(arguments) < len(node.keywords):
        raise refusal(Code.BAD_FORMULA, where, f"{node.func.id} is given the same argument twice. Remove one.")
    return Call(node.func.id, arguments, where)


def arithmetic(node: ast.expr, otherwise: Callable[[ast.expr], Expression]) -> Expression:
    """The expression for numbers, operators and FUNCTIONS. `otherwise` converts or refuses every other node."""
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            size = float(number) if number < 10**308 else np.inf
            node.value = int(size) if size.is_integer() and size < 1e15 else size
            return constant(size)
        case ast.Name(id=name) if name in CONSTANTS:
            return constant(CONSTANTS[name])
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            inner = arithmetic(operand, otherwise)
            return -inner if isinstance(sign, ast.USub) else inner
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](arithmetic(left, otherwise), arithmetic(right, otherwise))
        case ast.Call(func=ast.Name(id=name), args=[operand], keywords=[]) if name in FUNCTIONS:
            return arithmetic(operand, otherwise).inside(name)
    return otherwise(node)


def _formula(tree: ast.expr, variables: Sequence[str], where: str) -> Formula:
    def variable(node: ast.expr) -> Expression:
        if isinstance(node, ast.Name) and node.id in variables:
            return Expression(node.id)
        raise refusal(Code.BAD_FORMULA, where, _not_allowed(node, variables))

    expression = arithmetic(tree, variable)
    return Formula(ast.unparse(tree).replace("**", "^").replace(" ", ""), expression)


def _not_allowed(node: ast.expr, variables: Sequence[str]) -> str:
    """The message for a node that a formula may not hold."""
    named = node.func if isinstance(node, ast.Call) else node
    found = ast.unparse(named)
    if found in FUNCTIONS:
        return f"{found} takes one argument, in brackets: {found}(...)."
    hint = suggestion(found, [*variables, *FUNCTIONS]) if isinstance(named, ast.Name) else ""
    if isinstance(node, ast.Name) and not variables and not hint:
        hint = " Put a number in its place."
    allowed = listed(["numbers", "+ - * / ^", *variables, *CONSTANTS, *FUNCTIONS])
    return f"{quoted(found)} is not allowed here.{hint} This formula may use {allowed}."
