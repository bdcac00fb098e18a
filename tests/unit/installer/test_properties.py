"""Whatever the text, there is a result or an error with a place."""

import re
from pathlib import Path

import orjson
from hypothesis import given
from hypothesis import strategies as st

from controller.installer import klang
from controller.installer.klang import data
from controller.installer.klang.syntax import ScriptError
from controller.installer.klang.values import NIL, UNSET, Error
from tests.support.installer import Run

LITERALS = sorted(set(re.findall(r'"([^"\s\\]+)"', Path(klang.__file__).with_name("grammar.lark").read_text())))


def joined(parts, separator="", size=12):
    return st.lists(st.sampled_from(parts), max_size=size).map(separator.join)


TOKENS = joined([*LITERALS, "a", "a =", "b;", "cm/x", "0", "-1.5", '"s"', "`r`", "-n", "==", "*", '"', "\n"], " ", 20)
PATHS = joined([*'ab01.|#()[]{}",:*?\\%=!<', "-1", "#(", ")#", "..", "@flatten", "@join", "@reverse", "@pretty"])
YAML = joined(
    [
        *("a: ", "- ", "\n", "  ", "---\n", "...\n", "&x ", "*x ", "<<: ", "[", "]", "{", "}", "1", '"', "\r", "? "),
        *("!!int ", "!!set ", "!!float ", "!!bool ", "!!map ", "!!omap ", "!!timestamp ", "%YAML 1.1\n", "\0", ".inf"),
        *("kind: List\n", "apiVersion: v1\n", "items: ", "metadata: ", "update: ", "0x" + "f" * 20),
    ]
)
KEYS = st.sampled_from(["a", "b", "0", "kind", "apiVersion", "metadata", "name", "items", "update"])
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text(max_size=6)
DATA = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)
JSON = DATA.map(lambda value: orjson.dumps(value).decode())
VALUES = st.one_of(
    st.sampled_from([NIL, UNSET, Error("x"), 0, -1, 2**63 - 1, -(2**63)]),
    st.floats(allow_nan=False, allow_infinity=False),
    SCALARS.filter(lambda value: value is not None),
)
CALLS = """
x = jsonSelect(t, p); x = yamlSelect(t, p); x = yamlSelect(t, p, 1);
x = t; jsonEdit(x, p, v); x = t; jsonDelete(x, p); x = t; yamlEdit(x, p, v); x = t; yamlEdit(x, p, v, 0);
x = t; yamlDelete(x, p); x = t; kubeJsonEdit(x, p, t, "asObject"); x = t; kubeYamlEdit(x, p, v);
x = t; kubeYamlDelete(x, filter=v); x = t; kubeJsonDelete(x, pattern=p);
x = kubectl apply t -u t; x = kubectl delete v p; x = kubectl patch p -p t;
x = base64Decode(base64Encode(v)); x = base64Decode(t); x = randomString(v);
log "end"; x = kubectl get p v;
"""


@given(st.text() | TOKENS)
def test_any_text_runs_or_is_rejected_at_a_place(source):
    try:
        line, column = getattr(Run(source, steps=200, seconds=0.2).failure, "line", 1), 1
    except ScriptError as error:
        line, column, _ = error.problem
    assert 1 <= line <= source.count("\n") + 1
    assert 1 <= column <= len(source.split("\n")[line - 1]) + 1


@given(VALUES, VALUES)
def test_every_operator_takes_any_operands(a, b):
    operators = ["+", "-", "*", "/", "%", "^", "<", "<=", ">", ">=", "&&", "||", "==", "!="]
    run = Run("".join(f"log a {symbol} b;" for symbol in operators) + "log - a;", a=a, b=b)
    assert (len(run.log), run.failure) == (len(operators) + 1, None)
    assert {run.log[-3], run.log[-2]} == {"true", "false"}


@given(JSON | YAML, PATHS, VALUES)
def test_every_call_takes_any_text(t, p, v):
    run = Run(CALLS, t=t, p=p, v=v)
    assert run.log == ["end"] or "limit" in run.failure.cause


@given(st.dictionaries(KEYS, DATA), st.text(min_size=1), st.text(), st.sampled_from(["json", "yaml"]))
def test_what_is_written_is_read_back(document, key, value, kind):
    path = "new.k" + "".join(f"\\{character}" for character in key)
    text = orjson.dumps(document).decode()
    assert Run(f"{kind}Edit(t, p, v); x = {kind}Select(t, p);", t=text, p=path, v=value)["x"] == value


@given(st.lists(st.dictionaries(KEYS, DATA), min_size=1, max_size=3))
def test_documents_survive_yaml(documents):
    assert list(data.documents("---\n".join(map(data.to_yaml, documents)))) == documents
