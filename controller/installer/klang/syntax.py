"""The tree of a parsed script."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

from controller.installer.klang.values import Value

Format = Literal["json", "yaml"]

_LONGEST_WORD = 600


class Problem(NamedTuple):
    """Something wrong with a script's text. Lines and columns count from 1."""

    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}: {self.message}"


class ScriptError(Exception):
    """The script is rejected before anything runs."""

    def __init__(self, line: int, column: int, message: str) -> None:
        self.problem = Problem(line, column, message)
        super().__init__(str(self.problem))


@dataclass(frozen=True, slots=True)
class Node:
    """A script can have a node for every character. Slots halve their size."""


@dataclass(frozen=True, slots=True)
class Constant(Node):
    value: Value


@dataclass(frozen=True, slots=True)
class Variable(Node):
    name: str
    line: int
    column: int


Text = Constant | Variable


@dataclass(frozen=True, slots=True)
class Unary(Node):
    symbol: str
    operand: "Expression"


@dataclass(frozen=True, slots=True)
class Chain(Node):
    """Operators applied from left to right. Flat, so that a long concatenation is not a deep one."""

    first: "Expression"
    rest: list[tuple[str, "Expression"]]


@dataclass(frozen=True, slots=True)
class Select(Node):
    format: Format
    variable: str
    path: Text
    document: float | None


@dataclass(frozen=True, slots=True)
class Function(Node):
    name: str
    argument: "Expression"


@dataclass(frozen=True, slots=True)
class Download(Node):
    url: Text
    file: Text | None


@dataclass(frozen=True, slots=True)
class Load(Node):
    file: Text


@dataclass(frozen=True, slots=True)
class Shell(Node):
    line: int
    script: Text


@dataclass(frozen=True, slots=True)
class Kubectl(Node):
    place: tuple[int, int]
    verb: str
    arguments: tuple[Text, ...]
    namespace: str
    patch_type: str
    patch: Text | None
    overrides: Text | None
    selector: Text | None
    all_namespaces: bool
    bare_namespace: Variable | None
    """The namespace again, if it is written as a variable would be."""


Expression = Constant | Variable | Unary | Chain | Select | Function | Download | Load | Shell | Kubectl


@dataclass(frozen=True, slots=True)
class Statement(Node):
    line: int
    column: int


Body = tuple[Statement, ...]


@dataclass(frozen=True, slots=True)
class Assign(Statement):
    variable: str
    value: Expression


@dataclass(frozen=True, slots=True)
class Choice(Statement):
    """An `if` with all its `else if`s, each as its line, condition and body."""

    branches: list[tuple[int, Expression, Body]]
    otherwise: Body


@dataclass(frozen=True, slots=True)
class Loop(Statement):
    condition: Expression
    body: Body


@dataclass(frozen=True, slots=True)
class Log(Statement):
    value: Expression


@dataclass(frozen=True, slots=True)
class Sleep(Statement):
    seconds: float


@dataclass(frozen=True, slots=True)
class Exit(Statement):
    code: float


@dataclass(frozen=True, slots=True)
class Step(Statement):
    name: str


@dataclass(frozen=True, slots=True)
class Edit(Statement):
    """Any of the eight calls that rewrite a variable. Without a value, it deletes."""

    call: str
    variable: str
    path: Text | None
    value: Expression | None = None
    document: float | None = None
    filter: Text | None = None
    as_object: bool = False

    @property
    def format(self) -> Format:
        return "json" if "json" in self.call.lower() else "yaml"


@dataclass(frozen=True, slots=True)
class Script:
    body: Body
    warnings: tuple[Problem, ...]

    @property
    def first_shell_line(self) -> int | None:
        return next((node.line for node in nodes(self.body) if isinstance(node, Shell)), None)

    @property
    def uses_kubectl(self) -> bool:
        return any(isinstance(node, Kubectl) for node in nodes(self.body))

    @property
    def uses_download(self) -> bool:
        return any(isinstance(node, Download) for node in nodes(self.body))


def walk(tree: object) -> Iterator[tuple[Node, int]]:
    """Every node with its depth, in the order of the text."""
    pending: list[tuple[object, int]] = [(tree, 1)]
    while pending:
        item, depth = pending.pop()
        if isinstance(item, Node):
            yield item, depth
            pending.append(([getattr(item, field.name) for field in fields(item)], depth + 1))
        elif isinstance(item, tuple | list):
            pending.extend((child, depth) for child in reversed(item))


def nodes(tree: object) -> Iterator[Node]:
    return (node for node, _ in walk(tree))


def may_be_word(text: str) -> bool:
    """Whether text can be a type or a name of a kubectl command, and is not a document, say."""
    return len(text) <= _LONGEST_WORD and not re.search(r"\n|^[{\[]", text)
