"""From a kubectl command as it is written to the verb that carries it out."""

from contextlib import suppress

from controller.installer.klang import objects, syntax
from controller.installer.klang.decoding import Decoder
from controller.installer.klang.host import Cluster, ObjectOutcome, Operation
from controller.installer.klang.kubectl import Verbs
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.masking import Masker
from controller.installer.klang.offloading import compute
from controller.installer.klang.reporter import Reporter
from controller.installer.klang.syntax import Text
from controller.installer.klang.values import (
    SPOILT,
    BadArguments,
    CallFailed,
    Error,
    NotServed,
    Value,
    described,
    is_unknown,
)
from controller.installer.klang.variables import Variables
from kube.objects import Key
from kube.resources import Resource


class Commands:
    def __init__(
        self,
        cluster: Cluster,
        variables: Variables,
        decoder: Decoder,
        masker: Masker,
        report: Reporter,
        budget: Budget,
    ) -> None:
        self._cluster, self._variables, self._decoder = cluster, variables, decoder
        self._report, self._budget = report, budget
        self._verbs = Verbs(cluster, masker, budget, report.acted)

    def run(self, command: syntax.Kubectl) -> Value:
        if command.verb == "apply":
            return all([self._apply(manifest, command) for manifest in command.arguments])  # noqa: C419 - try them all
        try:
            return self._on_resources(command)
        except (BadArguments, NotServed) as failure:
            raise self._judged(command, failure) from None

    def _on_resources(self, command: syntax.Kubectl) -> Value:
        words = list(map(self._word, command.arguments))
        if command.verb == "get":
            namespace = "" if command.all_namespaces else command.namespace
            return self._verbs.get(words, namespace, self._selector(command.selector))
        if command.verb == "delete":
            return self._verbs.delete(words, command.namespace)
        patch = self._decoder.intact(self._variables.text(command.patch))
        return self._verbs.patch(words, command.namespace, command.patch_type, patch)

    def _word(self, word: Text) -> str:
        """A name that holds no text stands for itself, which is how `cm` and `pod` work."""
        if is_unknown(value := self._variables.value(word)):
            raise BadArguments(f"{_spelling(word)} is {described(value)}")
        return self._variables.text(word) or _spelling(word)

    def _selector(self, selector: Text | None) -> str:
        if isinstance(selector, syntax.Variable) and selector.name in self._variables:
            if text := self._variables.text(selector):
                return text
            raise BadArguments(f"the selector {selector.name} is {described(self._variables[selector.name])}")
        return _spelling(selector) if selector else ""

    def _judged(self, command: syntax.Kubectl, failure: BadArguments | NotServed) -> Exception:
        """What becomes of a command that has reached no object."""
        if name := self._variable_in_the_way(command, failure):
            failure = BadArguments(
                f'the variable {name} holds no type or name; to mean the word itself, write "{name}"'
            )
        elif names := " and ".join(word.name for word in self._substituted(command)):
            failure = type(failure)(f"{failure} (going by the variable {names})")
        if isinstance(failure, NotServed) and command.verb != "patch":  # then there is no such object
            return failure
        cause = f"kubectl {command.verb}: {failure}"
        if command.verb == "get":  # the script would take an error for absence
            return Abort(cause)
        kind, *names_given = map(_spelling, command.arguments or (syntax.Constant(""),))
        operation: Operation = "PATCH" if command.verb == "patch" else "DELETE"
        key = Key(command.namespace, " ".join(names_given))
        self._report.acted(ObjectOutcome(operation, Resource("", "", kind, ""), key, False, str(failure)))
        return BadArguments(cause)

    def _substituted(self, command: syntax.Kubectl) -> list[syntax.Variable]:
        return [word for word in command.arguments if isinstance(word, syntax.Variable) and self._variables.text(word)]

    def _variable_in_the_way(self, command: syntax.Kubectl, failure: CallFailed) -> str:
        """The variable that was read where its own spelling was surely meant, if there is one."""
        for word in self._substituted(command):
            if not syntax.may_be_word(self._variables.text(word)):
                return word.name
            if word is command.arguments[0] and isinstance(failure, NotServed):
                with suppress(NotServed):
                    self._cluster.resources_called(word.name)
                    return word.name
        return ""

    def _apply(self, manifest: Text, command: syntax.Kubectl) -> bool:
        name, value = getattr(manifest, "name", "the text"), self._variables.value(manifest)
        with self._budget.memory.scope():
            try:
                if isinstance(value, Error) or value is SPOILT:
                    raise CallFailed(value.cause if isinstance(value, Error) else f"it is {described(value)}")
                # Without its overrides, the manifest would undo what they have set.
                if command.overrides and is_unknown(overrides := self._variables.value(command.overrides)):
                    raise CallFailed(f"what -u gives is {described(overrides)}")
                texts = (self._decoder.intact(self._variables.text(each)) for each in (manifest, command.overrides))
                wanted, remarks = compute(self._budget, objects.encoded, *texts)
            except CallFailed as failure:
                cause = f"cannot apply {name}: {failure}"
                self._report.warn(cause)
                self._report.fail(cause)
                return False
            if not (value and isinstance(value, str)):
                self._report.warn_in_status(f"nothing was applied: {name} is {described(value)}")
            for remark in remarks:
                self._report.warn_in_status(remark)
            return self._verbs.apply(wanted, command.namespace)


def _spelling(word: Text) -> str:
    return word.name if isinstance(word, syntax.Variable) else str(word.value)
