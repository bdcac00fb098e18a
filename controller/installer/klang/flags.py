"""The kubectl flags that the lexer takes for a subtraction. Only among a command's arguments are they flags."""

import re
from collections.abc import Iterable, Iterator

from lark import Token

from controller.installer.klang.builder import error_at

_ARGUMENTS = frozenset({"NAME", "STRING", "RAW", "WORD", "FLAG", "GET", "APPLY", "PATCH", "DELETE"})
_ALL_NAMESPACES = re.compile(r"(-A|--all-namespaces)(?![-\w=])")
_SELECTOR = re.compile(r"(?:(?:-l|--selector)(?:=|(?![-\w])[ \t]*)|-l(?=[-\w./]+!?=))(?P<bare>[\w!][-\w./=!,]*)?", re.A)
_OTHER = re.compile(r"--?[A-Za-z][-\w]{0,40}")


def with_flags(tokens: Iterable[Token], source: str) -> Iterator[Token]:
    in_command, resume_at = False, 0
    for token in tokens:
        start = token.start_pos or 0
        if start < resume_at:
            continue
        if not (in_command and token.type == "MINUS"):
            in_command = token.type == "KUBECTL" or (in_command and token.type in _ARGUMENTS)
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
