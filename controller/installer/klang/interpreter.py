"""Running a script."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from controller.installer.klang import editing, limits, objects, syntax, values
from controller.installer.klang.host import Cluster, Listener, Machine, ObjectOutcome
from controller.installer.klang.kubectl import Commands
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.masking import Masker
from controller.installer.klang.syntax import Body, Expression, Script, Statement, Text
from controller.installer.klang.values import UNSET, CallFailed, Error, Nothing, Value, is_true
from kube.objects import Key

MESSAGE_LENGTH = 512
NAME_LENGTH = 253


@dataclass(frozen=True)
class RunFailure:
    """Why a run failed."""

    line: int
    cause: str
    exit_code: float = 1

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


class _Exited(Exception):
    pass


class Interpreter:
    """Good for one run."""

    def __init__(self, cluster: Cluster, machine: Machine, listener: Listener, budget: Budget) -> None:
        self.variables: dict[str, Value] = {}
        self._machine, self._listener, self._budget = machine, listener, budget
        self._masker = Masker()
        self._kubectl = Commands(cluster, self._masker, budget, self._record)
        self._failure: RunFailure | None = None
        self._line = self._lines_said = self._held = 0

    def run(self, script: Script) -> RunFailure | None:
        """The first thing that failed the run, if any did. Raises Cancelled."""
        for warning in script.warnings:
            self._line = warning.line
            self._warn(warning.message)
        try:
            self._execute_all(script.body)
        except _Exited:
            pass
        except Abort as abort:
            self._fail(str(abort))
        except RecursionError:
            self._fail("the script and its data are nested too deeply")
        return self._failure

    def _execute_all(self, body: Body) -> None:
        for statement in body:
            self._line = statement.line
            self._budget.step()
            self._execute(statement)

    def _execute(self, statement: Statement) -> None:
        match statement:
            case syntax.Assign():
                self._assign(statement.variable, self._evaluate(statement.value))
            case syntax.Choice():
                bodies = (body for line, condition, body in statement.branches if self._holds(line, condition))
                self._execute_all(next(bodies, statement.otherwise))
            case syntax.Loop():
                while self._holds(statement.line, statement.condition):
                    self._execute_all(statement.body)
            case syntax.Log():
                self._say(self._listener.logged, values.shown(self._evaluate(statement.value)))
            case syntax.Sleep():
                self._budget.pause(statement.seconds)
            case syntax.Step():
                self._listener.stepped(self._masker.masked(statement.name, NAME_LENGTH))
            case syntax.Exit():
                if statement.code:
                    self._fail(f"the script exited with {values.shown(statement.code)}", statement.code)
                raise _Exited
            case syntax.Edit():
                try:
                    self._edit(statement)
                except CallFailed as failure:
                    self._warn(f"{statement.call} left {statement.variable} as it was: {failure}")

    def _holds(self, line: int, condition: Expression) -> bool:
        self._line = line
        self._budget.step()
        return is_true(self._evaluate(condition))

    def _edit(self, edit: syntax.Edit) -> None:
        value = self._evaluate(edit.value) if edit.value else None
        source = self.variables.get(edit.variable)
        if not (source and isinstance(source, str)) or isinstance(value, Nothing | Error):
            return
        change: editing.Change = editing.dropping
        if value is not None:
            change = editing.setting(self._text(edit.path), value, self._budget, as_object=edit.as_object)
        elif edit.path:
            change = editing.deleting(self._text(edit.path))
        if edit.call.startswith("kube"):
            change = editing.of_objects(self._text(edit.filter), change)
        self._assign(edit.variable, editing.rewritten(source, edit.format, edit.document, change, self._budget))

    def _evaluate(self, expression: Expression) -> Value:
        match expression:
            case syntax.Constant():
                return expression.value
            case syntax.Variable():
                return self.variables.get(expression.name, UNSET)
            case syntax.Unary():
                return values.unary(expression.symbol, self._evaluate(expression.operand))
            case syntax.Chain():
                return self._evaluate_chain(expression)
        self._budget.check()
        try:
            return self._call(expression)
        except CallFailed as failure:
            cause = self._masker.masked(str(failure), MESSAGE_LENGTH)
            self._warn(cause)
            return False if isinstance(expression, syntax.Kubectl) and expression.verb == "delete" else Error(cause)

    def _evaluate_chain(self, chain: syntax.Chain) -> Value:
        left = self._evaluate(chain.first)
        for symbol, operand in chain.rest:
            self._budget.step()
            size = sys.getsizeof(left)
            self._hold(size)
            left = values.binary(symbol, left, self._evaluate(operand))
            self._hold(-size)
        return left

    def _call(self, call: Expression) -> Value:
        match call:
            case syntax.Select(format="json"):
                return editing.json_select(self.variables.get(call.variable, UNSET), self._text(call.path))
            case syntax.Select():
                source = self.variables.get(call.variable, UNSET)
                return editing.yaml_select(source, self._text(call.path), call.document)
            case syntax.Download():
                return self._machine.download(self._text(call.url), self._text(call.file))
            case syntax.Load():
                try:
                    return self._machine.load(self._text(call.file))
                except CallFailed as failure:
                    self._warn(str(failure))
                    return ""
            case syntax.Shell() if script := self._text(call.script):
                return UNSET if (output := self._machine.shell(script)) is None else output
            case syntax.Kubectl():
                return self._command(call)
        return UNSET

    def _command(self, command: syntax.Kubectl) -> Value:
        if command.verb == "apply":
            return all([self._apply(manifest, command) for manifest in command.arguments])  # noqa: C419 - try them all
        # A name that holds no text stands for itself, which is how `cm` and `pod` work.
        words = [self._text(word) or getattr(word, "name", "") for word in command.arguments]
        if command.verb == "get":
            return self._kubectl.get(words, command.namespace)
        if command.verb == "delete":
            return self._kubectl.delete(words, command.namespace)
        return self._kubectl.patch(words, command.namespace, command.patch_type, self._text(command.patch))

    def _apply(self, manifest: Text, command: syntax.Kubectl) -> bool:
        try:
            if isinstance(value := self._evaluate(manifest), Error):
                raise CallFailed(value.cause)
            wanted = objects.to_apply(self._text(manifest), self._text(command.overrides), self._budget)
        except CallFailed as failure:
            cause = f"cannot apply {getattr(manifest, 'name', 'the text')}: {failure}"
            self._warn(cause)
            self._fail(cause)
            return False
        return self._kubectl.apply(wanted, command.namespace)

    def _text(self, text: Text | None) -> str:
        value = self._evaluate(text) if text else ""
        return value if isinstance(value, str) else ""

    def _assign(self, name: str, value: Value) -> None:
        if isinstance(value, str):
            limits.check_value_size(len(value))
        self._hold(sys.getsizeof(value) - (sys.getsizeof(self.variables[name]) if name in self.variables else 0))
        self.variables[name] = value

    def _hold(self, size: int) -> None:
        self._held += size
        if self._held > limits.ALL_VALUES_BYTES:
            raise Abort(f"all values together are larger than the limit of {limits.spelt(limits.ALL_VALUES_BYTES)}")

    def _record(self, action: ObjectOutcome) -> None:
        # Any of these may come from a manifest that the API server has refused.
        resource, cut = action.resource, slice(NAME_LENGTH)
        action = action._replace(
            resource=replace(
                resource, group=resource.group[cut], version=resource.version[cut], kind=resource.kind[cut]
            ),
            key=Key(action.key.namespace[cut], action.key.name[cut]),
            message=self._masker.masked(action.message, MESSAGE_LENGTH),
        )
        self._listener.acted(action)
        self._budget.step()

    def _fail(self, cause: str, exit_code: float = 1) -> None:
        self._failure = self._failure or RunFailure(self._line, self._masker.masked(cause, MESSAGE_LENGTH), exit_code)

    def _warn(self, text: str) -> None:
        self._say(self._listener.warned, text)

    def _say(self, tell: Callable[[int, str], None], text: str) -> None:
        self._lines_said += 1
        if self._lines_said <= limits.LOG_LINES:
            tell(self._line, self._masker.masked(text, limits.LOG_LINE_LENGTH))
        elif self._lines_said == limits.LOG_LINES + 1:
            self._listener.warned(self._line, f"the rest of the log is dropped, after {limits.LOG_LINES} lines")
