"""Formulas and conditions on a table's columns, such as `[loss] * [inflation]` or `line = Motor and year >= 2020`.

Column names and text are first swapped for placeholders, which leaves something that the one parser can read.
"""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

from bayesbatch.core.issues import Code, InputError, refusal
from bayesbatch.core.wording import listed, quoted
from bayesbatch.formulas.expression import FUNCTIONS, Expression, constant
from bayesbatch.formulas.parser import arithmetic, python_arithmetic, syntax_tree

_QUOTED = r"""(?:"(?:[^"]|"")*"|'(?:[^']|'')*'|“[^”]*”|‘[^’]*’)"""
_PLAIN = r"""[^\[\]()<>=≠≤≥,"“]"""
_COMPARES = r"(?:<>|!=|<=|>=|==?|[<>≠≤≥]|\b(?:not\s+)?like\b)"
_IN = r"\b(?:not\s+)?in\s*\("
_TOKEN = re.compile(
    rf"""\[(?P<column>(?:[^\[\]]|\[[^\[\]]*\])+)\]
    | (?P<member>{_IN}) (?P<items>(?>{_QUOTED}|[^()"\[])*+) \)
    | (?P<operator>(?>{_COMPARES})) \s*+ (?P<value>{_QUOTED} | {_PLAIN}+?(?=\s+(?:and|or)(?=[\s(\[])|\s*(?:[),]|$)))?
    | (?<![\w.]) (?P<keyword>and|or|not) (?=[\s(\[])
    | (?<![\w.]) (?P<name>[^\W\d](?:(?!\s(?:and|or)\s){_PLAIN})*?) (?=\s*(?:{_COMPARES}|{_IN}))""",
    re.IGNORECASE | re.VERBOSE,
)
_AS_PYTHON = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "like": "is", "not like": "is not"}
_NUMBER = re.compile(r"[+-]?(\d{1,15}(\.\d*)?|\.\d+)(e[+-]?\d+| ?%)?", re.IGNORECASE)
"""A longer run of digits is an identifier, which a double could not tell from its neighbours."""
_SUM = re.compile(r"(?!\d+/\d+/|(\d+/)?[12]\d{3}(/\d+)?$)[\d.]+( ?[*/^+] ?[\d.]+| - [\d.]+)+")
"""Arithmetic on numbers, such as 1/12, that is not a date."""
_ADVICE = (
    'Write it like [months] / 12, or line in (Motor, Home) and age != "<1": with a column\'s name in square brackets '
    "if need be, and quotes around text that holds signs or brackets."
)


@dataclass(frozen=True)
class Term:
    """What a formula takes from a column: its number, or whether its cell passes a test."""

    column: str
    test: str = ""
    """Empty for the number. Otherwise `in`, `like`, `<` or `>` the words and numbers, or `same` as `other`."""
    words: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()
    other: str = ""

    @property
    def columns(self) -> list[str]:
        return [self.column, self.other] if self.other else [self.column]


@dataclass(frozen=True)
class ColumnFormula:
    """A formula as it was typed, its expression, and the term that each variable of the expression stands for."""

    text: str
    expression: Expression
    terms: Mapping[str, Term]

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it uses, each once."""
        return list(dict.fromkeys(name for term in self.terms.values() for name in term.columns))

    @property
    def is_one_column(self) -> bool:
        """Whether it is just `[name]`."""
        return not self.expression.operands and not self.terms[self.expression.operation].test


def parse_column_formula(text: str, where: str, *, condition: bool = False) -> ColumnFormula:
    """The formula that some text spells. With `condition`, it must be true or false of each row."""
    translator = _Translator(text, where)
    tree = syntax_tree(text, where, translator.as_python, _ADVICE)
    expression = translator.condition(tree) if condition else translator.number(tree)
    if not translator.variables:
        raise translator.refusal("It uses no column.")
    return ColumnFormula(text, expression, {name: term for term, name in translator.variables.items()})


class _Translator:
    """Turns one formula into Python's spelling, and then its syntax tree into an expression."""

    def __init__(self, text: str, where: str) -> None:
        self._text, self._where = text, where
        self._columns: dict[str, str] = {}
        self._values: dict[str, list[str | float]] = {}
        self.variables: dict[Term, str] = {}

    def refusal(self, reason: str) -> InputError:
        return refusal(Code.BAD_FORMULA, self._where, f"{quoted(self._text)} cannot be used. {reason}")

    def as_python(self, text: str) -> str:
        python = python_arithmetic(_TOKEN.sub(self._swap, " ".join(text.split())))
        # Python would drop what follows a #, and read 1_0 or 0x1f as a number.
        if re.search(r"#|\b\d+[_xob]", python):
            raise SyntaxError
        return python.strip()

    def _swap(self, token: re.Match[str]) -> str:
        if name := token["column"] or token["name"]:
            self._columns[placeholder := f"_column{len(self._columns)}"] = name.strip()
            return f" {placeholder} "
        if token["keyword"]:
            return token[0]
        if token["member"]:
            operator, values = token["member"].rstrip("( "), re.findall(rf"{_QUOTED}|[^,\s][^,]*", token["items"])
        else:
            operator = _AS_PYTHON.get(token["operator"].lower(), token["operator"])
            values = [token["value"]]
            if not token["value"] or (operator[0] in "<>" and _SUM.fullmatch(token["value"])):
                return f" {operator} {token['value'] or ''}"
        as_text = operator.startswith("is")
        self._values[placeholder := f"_value{len(self._values)}"] = [_value(each.strip(), as_text) for each in values]
        return f" {operator} {placeholder} "

    def number(self, node: ast.expr) -> Expression:
        return arithmetic(node, self._beyond_arithmetic)

    def condition(self, node: ast.expr) -> Expression:
        match node:
            case ast.BoolOp(op=operator, values=parts):
                return _folded("and" if isinstance(operator, ast.And) else "or", list(map(self.condition, parts)))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self.condition(operand).inside("not")
            case ast.Compare(left=left, ops=operators, comparators=rest):
                links = zip(operators, pairwise([left, *rest]), strict=True)
                return _folded("and", [self._comparison(operator, *sides) for operator, sides in links])
        raise self.refusal(
            "Each part of a condition must compare a column, as in line = Motor or line in (Motor, Home). "
            'Put quotes around text that holds a comma, "and" or "or", and write numbers without commas.'
        )

    def _beyond_arithmetic(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name(id=name) if name in self._columns:
                return self._variable(Term(self._columns[name]))
            case ast.Name(id=name) if name in self._values:
                if not isinstance(value := self._values[name][0], float):
                    raise self.refusal(f"{quoted(value)} is text. If it is a column, put it in [square brackets].")
                return constant(value)
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_] as parts, keywords=[]):
                operands = list(map(self.number, parts))
                if sum(not each.variables() for each in operands) > 1:
                    raise self.refusal(f"{name} is given more than one number. Write a number without commas.")
                return _folded(name, operands)
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return self.condition(node)
            case ast.Name(id=name):
                raise self.refusal(f"If {name} is a column, write it as [{name}].")
        allowed = listed(["[columns]", "numbers without commas", "+ - * / ^", "min", "max", *FUNCTIONS])
        raise self.refusal(f"A formula may use {allowed}. Join conditions with the words and, or and not.")

    def _comparison(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Expression:
        opposites = {ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is, ast.GtE: ast.Lt, ast.LtE: ast.Gt}
        if opposite := opposites.get(type(operator)):
            return self._comparison(opposite(), left, right).inside("not")
        column, other = (self._columns.get(getattr(side, "id", "")) for side in (left, right))
        values = self._values.get(getattr(right, "id", ""), [])
        words = tuple(each for each in values if isinstance(each, str))
        numbers = tuple(each for each in values if isinstance(each, float))
        match operator:
            case ast.Eq() if column and other:
                return self._variable(Term(column, "same", other=other))
            case ast.Eq() | ast.In() if column and values:
                return self._variable(Term(column, "in", words, numbers))
            case ast.Is() if column and words:
                return self._variable(Term(column, "like", words))
            case ast.Lt() | ast.Gt() if column and values:
                return self._variable(Term(column, "<" if isinstance(operator, ast.Lt) else ">", words, numbers))
            case ast.In() | ast.Is():
                raise self.refusal('in and like test one column, as in line in (Motor, Home) or code like "E06*".')
            case ast.Gt():
                left, right = right, left
        return Expression("=" if isinstance(operator, ast.Eq) else "<", (self.number(left), self.number(right)))

    def _variable(self, term: Term) -> Expression:
        return Expression(self.variables.setdefault(term, f"term{len(self.variables)}"))


def _value(typed: str, as_text: bool) -> str | float:
    """What stands on the right of a comparison: a number, or text without its quotes."""
    if re.fullmatch(_QUOTED, typed):
        return typed[1:-1].replace(typed[0] * 2, typed[0]).strip()
    plain = typed.replace("−", "-")
    return float(re.sub(" ?%", "e-2", plain)) if _NUMBER.fullmatch(plain) and not as_text else typed


def _folded(operation: str, operands: Sequence[Expression]) -> Expression:
    return reduce(lambda left, right: Expression(operation, (left, right)), operands)
