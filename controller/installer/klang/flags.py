"""The kubectl flags that the lexer takes for a subtraction. Only among a command's arguments are they flags."""

import re
from collections.abc import Iterable, Iterator

from lark import Token

from controller.installer.klang.builder import error_at, place
from controller.installer.klang.syntax import Problem

_ARGUMENTS = frozenset({"NAME", "STRING", "RAW", "WORD", "FLAG", "GET", "APPLY", "PATCH", "DELETE"})
_ALL_NAMESPACES = re.compile(r"(-A|--all-namespaces)(?![-\w=])")
_SELECTOR = re.compile(r"(?:(?:-l|--selector)(?:=|(?![-\w])[ \t]*)|-l(?=[-\w./]+!?=))(?P<bare>[\w!][-\w./=!,]*)?", re.A)
_OTHER = re.compile(r"--?[A-Za-z][-\w]{0,40}")
# Flags that do parse as a subtraction, at the end of a command. In the others, the lexer finds -n, -p or -u.
_PLAIN = r"--?(?![npu])[A-Za-z]\w{0,40}"
_TRAILING = re.compile(rf"{_PLAIN}(?=( +{_PLAIN}){{0,9}}[ \t]*([;{{}})#\r\n]|\Z))")


def with_flags(tokens: Iterable[Token], source: str, warnings: list[Problem]) -> Iterator[Token]:
    in_command, is_get, resume_at = False, False, 0
    for token in tokens:
        start = token.start_pos or 0
        if start < resume_at:
            continue
        if not (in_command and token.type == "MINUS"):
            in_command = token.type == "KUBECTL" or (in_command and token.type in _ARGUMENTS)
            is_get = in_command and (token.type == "GET" or (is_get and token.type != "KUBECTL"))
            yield token
        elif not is_get and (found := _TRAILING.match(source, start)):
            # Such a script does its work. After a `get`, it would take the unset for absence.
            warnings.append(Problem(*place(token), f"{found[0]} has no effect here, but makes the result unset"))
            in_command = False
            yield token
        elif found := _ALL_NAMESPACES.match(source, start):
            resume_at = found.end()
            yield _token("SWITCH", "-A", token, 0, found.end() - start)
        elif found := _SELECTOR.match(source, start):
            resume_at = found.end()
            yield token.update("FLAG", "-l")
            if bare := found["bare"]:
                kind = "NAME" if bare.isidentifier() else "WORD"
                yield _token(kind, bare, token, found.start("bare") - start, len(bare))
        elif found := _OTHER.match(source, start):
            raise error_at(token, f"Klang's kubectl has no {found[0]}; its flags are -n, -l, -A, -u, -p and --type")
        else:
            in_command = False
            yield token


def _token(kind: str, text: str, beside: Token, offset: int, length: int) -> Token:
    column = (beside.column or 1) + offset
    return Token(kind, text, line=beside.line, column=column, end_line=beside.line, end_column=column + length)
