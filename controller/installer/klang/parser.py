"""From text to a script, or to an error with its place."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedToken

from controller.installer.klang import limits
from controller.installer.klang.builder import Builder, error_at, place
from controller.installer.klang.flags import with_flags
from controller.installer.klang.functions import FUNCTIONS
from controller.installer.klang.syntax import Body, Problem, Script, ScriptError, Statement, walk

_END = "$END"
_OPENINGS = frozenset({"LPAR", "LSQB", "LBRACE"})
_CLOSINGS = frozenset({"RPAR", "RSQB", "RBRACE"})
# What is worth naming when it is expected. Operators are left out: one can follow almost anything.
_EXPECTED = {
    "NAME": "a name",
    "STRING": "a string",
    "NUMBER": "a number",
    "GET": "get, apply, patch or delete",
    "FILTER": "filter= or pattern=",
    "SEMICOLON": "';'",
    "LPAR": "'('",
    "RPAR": "')'",
    "COMMA": "','",
    "COLON": "':'",
    "EQUAL": "'='",
    "RSQB": "']'",
    "LBRACE": "'{'",
    "RBRACE": "'}'",
}
# Each stray quote makes the lexer search the rest of its line.
_MOST_STRAYS = 100
_NO_BREAK_SPACE = "this is a no-break space; replace it with a plain one"
_TOO_DEEP = f"this is nested deeper than the limit of {limits.NESTING}"


def parse(source: str) -> Script:
    """Raises ScriptError. Its message never quotes a string of the script, which may be a password."""
    if len(source.encode(errors="replace")) > limits.SCRIPT_BYTES:
        raise ScriptError(1, 1, f"the script is larger than the limit of {limits.spelt(limits.SCRIPT_BYTES)}")
    reader = _Reader()
    for token in _tokens(source.removeprefix("\ufeff"), reader.warnings):
        reader.take(token)
    script = Script(reader.body, tuple(reader.warnings))
    statement = Statement(1, 1)
    for node, depth in walk(script.body):
        statement = node if isinstance(node, Statement) else statement
        if depth > limits.NESTING:
            raise ScriptError(statement.line, statement.column, _TOO_DEEP)
    return script


@cache
def _grammar() -> Lark:
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", start=["script", "unusable"], transformer=Builder())


def _tokens(source: str, warnings: list[Problem]) -> Iterator[Token]:
    end = Token(_END, "", line=source.count("\n") + 1, column=len(source) - source.rfind("\n"))
    for token, following in pairwise(chain(with_flags(_grammar().lex(source), source, warnings), [end])):
        match token.type, following.type:
            case "NAME", "EQUAL":
                yield token.update(type="TARGET")
            case "NAME", "LPAR" if token.value in FUNCTIONS:
                yield token.update(type="FUNCTION")
            case "NAME", "STRAY" if following == "\xa0":  # or the name would get the blame
                raise error_at(following, _NO_BREAK_SPACE)
            case _:
                yield token
    yield end


class _Reader:
    """Feeds tokens to the parser, forgiving the slips that released scripts contain."""

    def __init__(self) -> None:
        self.body: Body = ()
        self.warnings: list[Problem] = []
        parser: Any = _grammar().parse_interactive(start="script")  # lark has no types for this one
        self._parser = parser
        self._after_statement = {*parser.choices(), "RBRACE", "ELSE"}
        self._previous = Token("", "")
        self._open: list[Token] = []
        self._strays = 0

    def take(self, token: Token) -> None:
        choices = self._parser.choices()
        between_statements = "TARGET" in choices and "SEMICOLON" not in choices
        if between_statements and token.type == "SEMICOLON":
            return
        if between_statements and token.type == "STRAY":
            self._strays += 1
            if self._strays > _MOST_STRAYS:
                raise error_at(token, f"more than {_MOST_STRAYS} characters are not Klang; is this the right file?")
            self.warnings.append(Problem(*place(token), f"skipped the stray character {token.value!r}"))
            return
        if not self._feed(token) and not self._feed_after_semicolon(token):
            raise self._error(token, between_statements)
        self._previous = token
        if token.type in _OPENINGS:
            self._open.append(token)
            if len(self._open) > limits.NESTING:
                raise error_at(token, _TOO_DEEP)
        elif token.type in _CLOSINGS:
            self._open.pop()

    def _feed(self, token: Token) -> bool:
        try:
            self.body = self._parser.feed_token(token)
        except UnexpectedToken:
            return False
        return True

    def _feed_after_semicolon(self, token: Token) -> bool:
        if token.type not in self._after_statement or not self._feed(Token("SEMICOLON", ";")):
            return False
        self.warnings.append(Problem(self._previous.end_line or 1, self._previous.end_column or 1, "missing ';'"))
        return self._feed(token)

    def _error(self, token: Token, between_statements: bool) -> ScriptError:
        if token.type == _END and self._open:
            return error_at(self._open[-1], f"this '{self._open[-1]}' is never closed")
        if token.type == _END:
            return error_at(self._previous, "the script ends in the middle of this statement")
        return error_at(token, _advice(token, between_statements) or f"unexpected {_named(token)}{self._expected()}")

    def _expected(self) -> str:
        choices = self._parser.choices()
        if "KUBECTL" in choices:
            return "; expected a value"
        names = [name for kind, name in _EXPECTED.items() if kind in choices]
        # Longer lists come from states that the parser shares between rules, and would mislead.
        return f"; expected {' or '.join(names)}" if 0 < len(names) <= 3 else ""


def _advice(token: Token, between_statements: bool) -> str:
    match token.type:
        case "STRAY" if token in "\"'":
            return "this string is not closed on its line, or has a tab or an unknown escape; backticks take any text"
        case "STRAY" if token == "`":
            return "this raw string is never closed"
        case "STRAY" if token == "\xa0":
            return _NO_BREAK_SPACE
        case "WORD":
            return f"{_named(token)} is one word, which only kubectl takes; put spaces around operators, or quote it"
        case "TARGET":
            return "an assignment cannot stand here; to compare, write =="
        case "KUBECTL" | "DOWNLOAD" | "SHELL" | "JSON_SELECT" | "YAML_SELECT" | "FUNCTION" if between_statements:
            return f"{token} gives a value, which must be used; write result = {token} ..."
        case "NAME" if between_statements:
            return f"{_named(token)} does not start a statement; expected '=' after it"
    return ""


def _named(token: Token) -> str:
    return "string" if token.type in ("STRING", "RAW") else repr(token[:40])
