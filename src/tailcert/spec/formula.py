"""The formula parser. It substitutes parameters and folds constant subexpressions."""

from collections.abc import Callable
from fractions import Fraction
from typing import TypeVar, cast

from tailcert.expressions.arithmetic import (
    IMPRECISE_MESSAGES,
    MIN_MAGNITUDE,
    ImpreciseError,
    TooLargeError,
    UndefinedError,
    apply_operator,
    count_bits,
    is_true,
)
from tailcert.expressions.traversal import AGGREGATE_OPERATORS
from tailcert.expressions.tree import Formula, Node, Number, Operation, Operator, StepNumber, VariableRef, iter_nodes
from tailcert.numerics.enclosure import Enclosure, get_midpoint
from tailcert.spec.field_errors import (
    DependentFieldError,
    FieldError,
    find_comma_error,
    has_comma_in_number,
    quote_text,
    suggest_name,
)
from tailcert.spec.scope import Scope
from tailcert.spec.tokens import MAX_EXPONENT, Token, parse_number_token, tokenize_formula

MAX_DEPTH = 100
MAX_LAG = 10**6

# Each function with the names of its arguments; `min` and `max` take any number more.
_FUNCTIONS = {
    "min": ("a", "b", "..."), "max": ("a", "b", "..."), "abs": ("x",), "clip": ("x", "low", "high"),
    "sqrt": ("x",), "exp": ("x",), "log": ("x",), "if": ("condition", "a", "b"),
    "past_sum": ("x",), "past_mean": ("x",),
}  # fmt: skip
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER = range(8)
_PRECEDENCE = {
    "or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "^": _POWER,
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), _COMPARISON),
}  # fmt: skip
# Expensive operations are charged as several tokens, so that the token limit bounds the run time.
_IRRATIONAL_COST = 10
_BITS_PER_TOKEN = 64
_MAX_CONSTANT = Fraction(10) ** MAX_EXPONENT
_MIN_CONSTANT = 1 / _MAX_CONSTANT
_ResultT = TypeVar("_ResultT")


def parse_formula(text: str, scope: Scope) -> Formula:
    """Parse `text`, resolving its names in `scope` and charging its tokens to it."""
    parser = _Parser(text, scope)
    formula = parser.parse_formula()
    parser.expect_token("")
    return formula


def parse_call(text: str, scope: Scope, signatures: dict[str, tuple[str, ...]]) -> tuple[str, list[Formula]]:
    """Return the function name and arguments of `text`, such as `normal(0, 2 * s)`, per `signatures`."""
    parser = _Parser(text, scope)
    call = parser.parse_call(parser.consume_token(), signatures, parser.parse_formula)
    parser.expect_token("")
    return call


def _build_depth_error(offset: int) -> FieldError:
    message = f"This formula's operations are nested more than {MAX_DEPTH} deep."
    return FieldError("limit", message, "Split it into variables that each have a `rule`.", offset)


def _build_magnitude_error(offset: int) -> FieldError:
    message = "The magnitude of this number is too large or too small."
    remedy = f"Keep numbers between 1e-{MAX_EXPONENT} and 1e{MAX_EXPONENT}."
    return FieldError("limit", message, remedy, offset)


def _check_limits(tree: Node, offset: int) -> None:
    level = [tree]
    for _ in range(MAX_DEPTH + 1):
        for node in level:
            if isinstance(node, Number) and node.value and not _MIN_CONSTANT <= abs(node.value) <= _MAX_CONSTANT:
                raise _build_magnitude_error(offset)
        level = [operand for node in level if isinstance(node, Operation) for operand in node.operands]
        if not level:
            return
    raise _build_depth_error(offset)


class _Parser:
    def __init__(self, text: str, scope: Scope) -> None:
        self.text = text
        self.scope = scope
        scope.charge_tokens(1)
        self.token_stack = tokenize_formula(text)[::-1]
        scope.charge_tokens(len(self.token_stack) - 2)
        self.depth = 0

    @property
    def next_token(self) -> Token:
        return self.token_stack[-1]

    def consume_token(self) -> Token:
        return self.next_token if self.next_token.kind == "end" else self.token_stack.pop()

    def accept_token(self, text: str) -> bool:
        return self.next_token.text == text and bool(self.consume_token())

    def expect_token(self, text: str) -> None:
        if not self.accept_token(text):
            raise self.build_syntax_error(f"`{text}`" if text else "an operator")

    def build_syntax_error(self, expected: str) -> FieldError:
        token = self.next_token
        context = self.text[max(token.offset - 1, 0) : token.offset + 2]
        if token.text == "," and find_comma_error(context) and (error := find_comma_error(self.text)):
            return error
        actual = "the end of the formula" if token.kind == "end" else quote_text(token.text)
        remedy = "Check the brackets and operators."
        if token.kind in ("name", "number") or token.text == "(":
            remedy = "Write `*` between factors, and numbers with no spaces or units, as in 2 * Y and 1_000."
        return FieldError("syntax", f"Expected {expected}, but found {actual}.", remedy, token.offset)

    def parse_formula(self) -> Formula:
        start = self.next_token.offset
        tree = self.parse_expression()
        _check_limits(tree, start)
        return Formula(" ".join(self.text[start : self.next_token.offset].split()), tree)

    def parse_expression(self, min_precedence: int = _OR) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _build_depth_error(self.next_token.offset)
        tree = self.parse_operators(self.parse_operand(), min_precedence)
        self.depth -= 1
        return tree

    def parse_operators(self, left: Node, min_precedence: int) -> Node:
        previous_operand: Node | None = None
        while (precedence := _PRECEDENCE.get(self.next_token.text, -1)) >= min_precedence:
            token = self.consume_token()
            right = self.parse_expression(_SIGN if precedence == _POWER else precedence + 1)
            if precedence == _COMPARISON and previous_operand is not None:
                # a < b < c reads b twice, so nesting it doubles the tree.
                self.scope.charge_tokens(sum(1 for _ in iter_nodes(previous_operand)))
                comparison = self.build_operation(token.text, token, previous_operand, right)
                left = self.build_operation("and", token, left, comparison)
            else:
                left = self.build_operation(token.text, token, left, right)
            previous_operand = right if precedence == _COMPARISON else None
        return left

    def parse_operand(self) -> Node:
        token = self.next_token
        if token.kind == "number":
            return Number(parse_number_token(self.consume_token()))
        if token.kind == "name":
            self.consume_token()
            if self.next_token.text != "(" or token.text in self.scope.parameters:
                return self.resolve_name(token)
            function, operands = self.parse_call(token, _FUNCTIONS, self.parse_expression)
            return self.build_operation(function, token, *operands)
        if self.accept_token("("):
            inner = self.parse_expression()
            self.expect_token(")")
            return inner
        if self.accept_token("+"):
            return self.parse_expression(_SIGN)
        if self.accept_token("-"):
            return self.build_operation("neg", token, self.parse_expression(_SIGN))
        if self.accept_token("not"):
            return self.build_operation("not", token, self.parse_expression(_NOT))
        raise self.build_syntax_error("a number, a name or `(`")

    def resolve_name(self, token: Token) -> Node:
        if token.text == "k":
            return StepNumber()
        if token.text in self.scope.variables:
            return VariableRef(token.text, self.parse_lag() if self.accept_token("[") else 0)
        if token.text in self.scope.parameters:
            value = self.scope.parameters[token.text]
            if value is None:
                raise DependentFieldError
            self.scope.charge_tokens(count_bits(value) // _BITS_PER_TOKEN)
            return self.scope.rounded_parameters.get(token.text, Number(value))
        known_names = [*self.scope.parameters, *sorted(self.scope.variables)]
        self.scope.charge_tokens(len(known_names))
        remedy = suggest_name(
            token.text, known_names, "Define it under `parameters` or `variables`, or write a number."
        )
        if token.text.lower() == "inf":
            remedy = "Only an end of a `range` can be infinite. For no limit, leave the key out."
        message = f"{quote_text(token.text)} is not a parameter or a variable."
        raise FieldError("invalid", message, remedy, token.offset)

    def parse_lag(self) -> int:
        start = self.next_token.offset
        if self.accept_token("k") and self.next_token.text in ("+", "-", "]"):
            step_offset = self.parse_operators(Number(Fraction(0)), _SUM)
            if isinstance(step_offset, Number) and step_offset.value.denominator == 1:
                if abs(step_offset.value) > MAX_LAG:
                    message = f"The lag exceeds the limit of {MAX_LAG:,} steps."
                    raise FieldError("limit", message, "Reduce it.", start)
                self.expect_token("]")
                return -int(step_offset.value)
        message = "A step index must be `k` minus an integer."
        remedy = "Write `Y[k-1]` for the previous step, or use `past_sum(Y)`."
        raise FieldError("syntax", message, remedy, start)

    def parse_call(
        self, token: Token, signatures: dict[str, tuple[str, ...]], parse_argument: Callable[[], _ResultT]
    ) -> tuple[str, list[_ResultT]]:
        name = "log" if token.text == "ln" else token.text.lower()
        if name not in signatures:
            remedy = suggest_name(name, signatures, "Use one of them, and write `*` between factors.")
            message = f"{quote_text(token.text)} is not one of: {', '.join(signatures)}."
            raise FieldError("invalid", message, remedy, token.offset)
        self.expect_token("(")
        arguments = [parse_argument()]
        while self.accept_token(","):
            arguments.append(parse_argument())
        source_text = self.text[token.offset : self.next_token.offset]
        self.expect_token(")")
        expected = signatures[name]
        is_variadic = expected[-1] == "..."
        may_split_number = has_comma_in_number(source_text) if is_variadic else len(arguments) > len(expected)
        if may_split_number and (error := find_comma_error(source_text, in_list=is_variadic)):
            error.offset = token.offset + (error.offset or 0)
            raise error
        if len(arguments) < 2 if is_variadic else len(arguments) != len(expected):
            message = f"`{name}` has the wrong number of arguments ({len(arguments)})."
            raise FieldError("syntax", message, f"Write `{name}({', '.join(expected)})`.", token.offset)
        return name, arguments

    def build_operation(self, name: str, token: Token, *operands: Node) -> Node:
        operator = cast(Operator, name)
        values = [operand.real_value for operand in operands if isinstance(operand, Number)]
        try:
            if operator == "if" and isinstance(operands[0], Number):
                return operands[1 if is_true(values[0]) else 2]
            if len(values) < len(operands) or operator in AGGREGATE_OPERATORS:
                return Operation(operator, operands)
            value = apply_operator(operator, values)
        except ImpreciseError:
            raise FieldError("limit", *IMPRECISE_MESSAGES, token.offset) from None
        except UndefinedError as error:
            raise FieldError("invalid", f"This is {error}.", "Check its operands.", token.offset) from None
        except TooLargeError:
            raise _build_magnitude_error(token.offset) from None
        self.scope.charge_tokens(count_bits(get_midpoint(value)) // _BITS_PER_TOKEN)
        if not isinstance(value, Enclosure):
            return Number(value)
        if 0 < abs(value.midpoint) < MIN_MAGNITUDE:
            raise _build_magnitude_error(token.offset)
        self.scope.charge_tokens(_IRRATIONAL_COST)
        return Number(value.midpoint, value, Operation(operator, operands))
