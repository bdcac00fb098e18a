"""Parts of a spec, as the API server stores them in the objects that they are copied to."""

from crds.model import Model
from crds.skywalking.variables import Variable
from kube.objects import Obj, dig


def filled(fields: Obj) -> Obj:
    """Without the empty fields."""
    return {name: value for name, value in fields.items() if value not in ("", [], {}, None)}


def stored_form(model: Model) -> Obj:
    def pruned(fields: Obj) -> Obj:
        return filled({name: pruned(value) if isinstance(value, dict) else value for name, value in fields.items()})

    return pruned(model.as_given())


def stored_variable(variable: Variable) -> Obj:
    entry = stored_form(variable)
    if field := dig(entry, "valueFrom", "fieldRef"):
        field.setdefault("apiVersion", "v1")
    if amount := dig(entry, "valueFrom", "resourceFieldRef"):
        amount["divisor"] = str(amount.get("divisor", 0))
    return entry
