"""Mistakes that parse, but can be seen without a run. Where a script may well be right, this says nothing."""

import re
from collections.abc import Iterator
from functools import lru_cache

from controller.installer.klang import data, editing, syntax
from controller.installer.klang.limits import Abort
from controller.installer.klang.syntax import Constant, Expression, Problem, Script, Variable, nodes
from controller.installer.klang.values import CallFailed

# Types that are also natural names for variables.
_TYPE = re.compile(
    r"(configmap|cronjob|daemonset|deployment|job|namespace|node|pod|role|rolebinding|clusterrole|clusterrolebinding"
    r"|secret|service|serviceaccount|statefulset|crd)s?|ingress|cm|deploy|ds|ing|ns|po|pv|pvc|sa|sts|svc",
    re.IGNORECASE,
)
# An edit at such a path may change which filters pick an object.
_IDENTITY = re.compile(r"(apiVersion|kind|items)\b.*|metadata(\.name(space)?)?")


def warnings_for(script: Script) -> list[Problem]:
    """In the order of the text, with those of the parser."""
    return sorted({*script.warnings, *_Checker(script).problems()})


class _Checker:
    def __init__(self, script: Script) -> None:
        self._nodes = list(nodes(script.body))
        self._assignments: dict[str, list[syntax.Assign]] = {}
        self._tested: set[str] = set()
        self._renamed: set[str] = set()
        for node in self._nodes:
            match node:
                case syntax.Assign():
                    self._assignments.setdefault(node.variable, []).append(node)
                case syntax.Choice():
                    self._tested |= _names([condition for _, condition, _ in node.branches])
                case syntax.Loop():
                    self._tested |= _names(node.condition)
                case syntax.Edit(path=path) if path and ((text := _literal(path)) is None or _IDENTITY.fullmatch(text)):
                    self._renamed.add(node.variable)

    def problems(self) -> Iterator[Problem]:
        for node in self._nodes:
            if isinstance(node, syntax.Edit):
                yield from self._of_edit(node)
            elif isinstance(node, syntax.Kubectl):
                yield from self._of_command(node)

    def _of_edit(self, edit: syntax.Edit) -> Iterator[Problem]:
        target = Variable(edit.variable, edit.line, edit.column)
        for expression in (target, edit.path, edit.value):
            yield from self._unassigned(expression, f"{edit.call} does nothing")
        yield from self._unassigned(edit.filter, f"{edit.call} picks every object")
        if not (wanted := _literal(edit.filter)):
            return
        if wanted.count("/") != 3:
            yield Problem(edit.line, edit.column, "this filter matches nothing; write group/Kind/namespace/name")
        elif (present := self._objects_in(edit.variable)) is not None and wanted not in present:
            yield Problem(edit.line, edit.column, editing.no_match(wanted, present))

    def _of_command(self, command: syntax.Kubectl) -> Iterator[Problem]:
        yield from self._unassigned(command.patch, "there is no patch")
        for position, word in enumerate(command.arguments):
            if command.verb == "apply":
                yield from self._unassigned(word, "nothing is applied")
            elif isinstance(word, Variable) and self._is_in_the_way(word, as_type=position == 0):
                advice = f'{word.name} is a variable, so its value is used here; to mean the word, write "{word.name}"'
                yield Problem(word.line, word.column, advice)
        slashes = {"/" in (_literal(word) or "") for word in command.arguments if self._is_spelt_out(word)}
        if command.verb != "apply" and len(slashes) == 2:
            yield Problem(*command.place, "write either `type name...` or `type/name...`")
        if (bare := command.bare_namespace) and any(
            (text := _literal(value)) and text != bare.name and syntax.may_be_word(text) for value in self._before(bare)
        ):
            yield Problem(bare.line, bare.column, f"-n takes no variable, so this is the namespace called {bare.name}")

    def _is_spelt_out(self, word: syntax.Text) -> bool:
        return not (isinstance(word, Variable) and word.name in self._assignments)

    def _unassigned(self, expression: Expression | None, effect: str) -> Iterator[Problem]:
        """A variable that the script tests is a setting that it can do without."""
        for variable in _needed(expression):
            if variable.name not in self._assignments and variable.name not in self._tested:
                yield Problem(variable.line, variable.column, f"{variable.name} is never assigned, so {effect}")

    def _is_in_the_way(self, word: Variable, *, as_type: bool) -> bool:
        """Whether a variable holds, by now, what cannot have been meant as this type or name."""
        values = self._before(word)
        if as_type and _TYPE.fullmatch(word.name):
            return any(_is_text(value) and not _TYPE.fullmatch(_literal(value) or "") for value in values)
        return bool(values) and all(map(_is_document, values))

    def _before(self, variable: Variable) -> list[Expression]:
        """What statements above have assigned to it."""
        return [
            each.value
            for each in self._assignments.get(variable.name, ())
            if (each.line, each.column) < (variable.line, variable.column)
            and not any(node is variable for node in nodes(each.value))
        ]

    def _objects_in(self, name: str) -> list[str] | None:
        """None unless the script itself spells out all that the variable may hold."""
        texts = [_literal(each.value) for each in self._assignments.get(name, ())]
        if not texts or None in texts or name in self._renamed:
            return None
        try:
            return [identity for text in texts for identity in _identities(text)]
        except (CallFailed, Abort):
            return None


@lru_cache(maxsize=16)
def _identities(manifest: str) -> list[str]:
    return [identity for document in data.documents(manifest) for identity in editing.identities(document)]


def _names(tree: object) -> set[str]:
    return {node.name for node in nodes(tree) if isinstance(node, Variable)}


def _needed(expression: Expression | None) -> Iterator[Variable]:
    """The variables without which an expression is unset."""
    match expression:
        case Variable():
            yield expression
        case syntax.Function():
            yield from _needed(expression.argument)
        case syntax.Chain() if all(symbol == "+" for symbol, _ in expression.rest):
            for operand in (expression.first, *(operand for _, operand in expression.rest)):
                yield from _needed(operand)


def _literal(expression: Expression | None) -> str | None:
    return expression.value if isinstance(expression, Constant) and isinstance(expression.value, str) else None


def _is_text(value: Expression) -> bool:
    return bool(_literal(value)) or _is_document(value) or isinstance(value, syntax.Download | syntax.Load)


def _is_document(value: Expression) -> bool:
    if isinstance(value, syntax.Kubectl):
        return value.verb in ("get", "patch")
    return bool(text := _literal(value) or "") and not syntax.may_be_word(text)
