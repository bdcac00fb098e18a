"""Running a script."""

import sys

from controller.installer.klang import editing, syntax, values
from controller.installer.klang.commands import Commands
from controller.installer.klang.decoding import Decoder, Garbled
from controller.installer.klang.functions import FUNCTIONS
from controller.installer.klang.host import Cluster, Listener, Machine
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.masking import Masker
from controller.installer.klang.memory import joined_size
from controller.installer.klang.offloading import compute
from controller.installer.klang.reporter import Reporter, RunFailure
from controller.installer.klang.syntax import Body, Expression, Script, Statement
from controller.installer.klang.values import (
    UNSET,
    Absent,
    BadArguments,
    CallFailed,
    Error,
    Nothing,
    NotServed,
    Value,
    described,
)
from controller.installer.klang.variables import Variables
from controller.runtime.failures import Failure
from crds.urls import redacted


class _Exited(Exception):
    pass


class Interpreter:
    """Good for one run."""

    def __init__(self, cluster: Cluster, machine: Machine, listener: Listener, budget: Budget) -> None:
        self._machine, self._budget, self._memory = machine, budget, budget.memory
        self.variables = Variables(budget.memory)
        self._masker, self._decoder = Masker(budget.memory.keep), Decoder(budget.memory)
        self._report = Reporter(listener, self._masker)
        self._commands = Commands(cluster, self.variables, self._decoder, self._masker, self._report, budget)

    def run(self, script: Script) -> RunFailure | None:
        """The first thing that failed the run, if any did. Raises Cancelled."""
        for warning in script.warnings:
            self._report.line = warning.line
            self._report.warn(warning.message)
        try:
            with self._budget.ending_waits():
                self._execute_all(script.body)
        except _Exited:
            pass
        except Abort as abort:
            self._report.fail(str(abort))
        except Failure as failure:
            self._report.fail(failure.message, reason=failure.code)
        except RecursionError:
            self._report.fail("the script and its data are nested too deeply")
        finally:
            self._budget.cpu.leave()
        return self._report.failure

    def _begin(self, line: int) -> None:
        self._report.line = line
        self._memory.end_statement()
        self._memory.settle()
        self._budget.step()
        self._budget.cpu.take()

    def _execute_all(self, body: Body) -> None:
        for statement in body:
            self._begin(statement.line)
            self._execute(statement)

    def _execute(self, statement: Statement) -> None:
        match statement:
            case syntax.Assign():
                self.variables.assign(statement.variable, self._evaluate(statement.value))
            case syntax.Choice():
                bodies = (body for line, condition, body in statement.branches if self._holds(line, condition))
                self._execute_all(next(bodies, statement.otherwise))
            case syntax.Loop():
                while self._holds(statement.line, statement.condition):
                    self._execute_all(statement.body)
            case syntax.Log():
                self._report.log(values.shown(self._evaluate(statement.value)))
            case syntax.Sleep():
                self._budget.pause(statement.seconds)
            case syntax.Step():
                self._report.step(statement.name)
            case syntax.Exit():
                if statement.code:
                    self._report.fail(f"the script exited with {values.shown(statement.code)}", statement.code)
                raise _Exited
            case syntax.Edit():
                try:
                    self._edit(statement)
                except CallFailed as failure:
                    self._report.warn_in_status(f"{statement.call} left {statement.variable} as it was: {failure}")

    def _holds(self, line: int, condition: Expression) -> bool:
        self._begin(line)
        return values.is_true(self._evaluate(condition))

    def _edit(self, edit: syntax.Edit) -> None:
        value = self._evaluate(edit.value) if edit.value else None
        source = self.variables.get(edit.variable, UNSET)
        if not (source and isinstance(source, str)):
            raise CallFailed(f"it is {described(source)}")
        if isinstance(value, Nothing | Error):
            raise CallFailed(f"{getattr(edit.value, 'name', 'the value')} is {described(value)}")
        if isinstance(edit.filter, syntax.Variable) and not isinstance(given := self._evaluate(edit.filter), str):
            self._report.warn_in_status(f"{edit.call} picked every object: {edit.filter.name} is {described(given)}")
        path = self.variables.text(edit.path) if edit.path else None
        picks = self.variables.text(edit.filter) if edit.call.startswith("kube") else None
        arguments = source, edit.format, edit.document, picks, path, value, edit.as_object
        self.variables.assign(edit.variable, compute(self._budget, editing.edited, *arguments))

    def _evaluate(self, expression: Expression) -> Value:
        match expression:
            case syntax.Constant() | syntax.Variable():
                return self.variables.value(expression)
            case syntax.Unary():
                return values.unary(expression.symbol, self._evaluate(expression.operand))
            case syntax.Chain():
                return self._evaluate_chain(expression)
        self._budget.check()
        try:
            return self._call(expression)
        except CallFailed as failure:
            return self._failed(expression, failure)

    def _evaluate_chain(self, chain: syntax.Chain) -> Value:
        outside, left = self._memory.borrowed, self._evaluate(chain.first)
        for symbol, operand in chain.rest:
            self._budget.step()
            # Of all that the chain has made so far only `left` is still there. It counts while it waits.
            size = sys.getsizeof(left)
            self._memory.borrow(outside + size - self._memory.borrowed)
            self.variables.count(size)
            left = self._combine(symbol, left, self._evaluate(operand))
            self.variables.count(-size)
        return left

    def _combine(self, symbol: str, left: Value, right: Value) -> Value:
        if symbol == "+" and (isinstance(left, str) or isinstance(right, str)):
            self._memory.borrow(joined_size([side for side in (left, right) if isinstance(side, str)]))
        self._budget.cpu.take()
        return values.binary(symbol, left, right)

    def _call(self, call: Expression) -> Value:
        text = self.variables.text
        self._budget.cpu.leave()
        match call:
            case syntax.Select():
                source = self.variables.get(call.variable)
                arguments = source if isinstance(source, str) else None, call.format, text(call.path), call.document
                return compute(self._budget, editing.selected, *arguments)
            case syntax.Function():
                return self._function(call.name, self._evaluate(call.argument))
            case syntax.Download():
                url = text(call.url)
                return self._decoder.file(self._machine.download(url, text(call.file)), redacted(url))
            case syntax.Load():
                file = text(call.file)
                return self._decoder.file(self._machine.load(file), repr(file[:200]))
            case syntax.Shell() if script := text(call.script):
                output = self._machine.shell(script)
                return UNSET if output is None else self._decoder.output(output, call.line)
            case syntax.Kubectl():
                return self._commands.run(call)
        return UNSET

    def _function(self, name: str, argument: Value) -> Value:
        if isinstance(argument, str):
            self._memory.borrow(4 * joined_size([self._decoder.intact(argument)]) + 4 * len(argument))
        with self._budget.cpu.turn():
            result = FUNCTIONS[name](argument)
            if isinstance(result, str) and (not isinstance(argument, str) or self._masker.occurs_in(argument)):
                self._masker.add(result)
        return result

    def _failed(self, call: Expression, failure: CallFailed) -> Value:
        """Say so, and give the value that scripts test for."""
        cause, absent = self._report.message(str(failure)), isinstance(failure, Absent)
        # Nothing else in status would show these, and the script may well take them for absence.
        unexplained = isinstance(call, syntax.Download | syntax.Load) and not absent
        may_be_a_slip = isinstance(failure, BadArguments | NotServed)
        (self._report.warn_in_status if unexplained or may_be_a_slip else self._report.warn)(cause)
        if isinstance(failure, Garbled):
            self._report.fail(cause)
        if isinstance(call, syntax.Load):
            return ""
        return False if isinstance(call, syntax.Kubectl) and call.verb == "delete" else Error(cause, absent)
