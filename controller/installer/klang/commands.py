"""From a kubectl command as it is written to the verb that carries it out."""

from contextlib import suppress

from controller.installer.klang import objects, syntax
from controller.installer.klang.decoding import Decoder
from controller.installer.klang.host import Cluster
from controller.installer.klang.kubectl import Verbs
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.masking import Masker
from controller.installer.klang.offloading import compute
from controller.installer.klang.reporter import Reporter
from controller.installer.klang.syntax import Text
from controller.installer.klang.values import BadArguments, CallFailed, Error, NotServed, Value, described
from controller.installer.klang.variables import Variables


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
            if name := self._variable_in_the_way(command, failure):
                cause = f'the variable {name} holds no type or name; to mean the word itself, write "{name}"'
                # The script would take the error for absence.
                raise (Abort if command.verb == "get" else BadArguments)(f"kubectl {command.verb}: {cause}") from None
            names = " and ".join(word.name for word in self._substituted(command))
            cause = f"{failure} (going by the variable {names})" if names else str(failure)
            raise (BadArguments if command.verb == "patch" else type(failure))(cause) from None

    def _on_resources(self, command: syntax.Kubectl) -> Value:
        words = list(map(self._word, command.arguments))
        if command.verb == "get":
            selector = self._word(command.selector) if command.selector else ""
            return self._verbs.get(words, "" if command.all_namespaces else command.namespace, selector)
        if command.verb == "delete":
            return self._verbs.delete(words, command.namespace)
        patch = self._decoder.intact(self._variables.text(command.patch))
        return self._verbs.patch(words, command.namespace, command.patch_type, patch)

    def _word(self, word: Text) -> str:
        """A name that holds no text stands for itself, which is how `cm` and `pod` work."""
        return self._variables.text(word) or getattr(word, "name", "")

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
                if isinstance(value, Error):
                    raise CallFailed(value.cause)
                texts = (self._decoder.intact(self._variables.text(each)) for each in (manifest, command.overrides))
                wanted, remarks = compute(self._budget, objects.encoded, *texts)
            except CallFailed as failure:
                cause = f"cannot apply {name}: {failure}"
                self._report.warn(cause)
                self._report.fail(cause)
                return False
            if not (value and isinstance(value, str)):
                self._report.warn_in_status(f"nothing was applied: {name} is {described(value)}")
            overrides = self._variables.value(command.overrides) if command.overrides else None
            if isinstance(overrides, Error) and not overrides.absent:
                self._report.warn_in_status(f"{name} was applied without overrides: -u is an error")
            for remark in remarks:
                self._report.warn_in_status(remark)
            return self._verbs.apply(wanted, command.namespace)
