"""What is fuzzed. Each target takes any bytes, and raises only if it has found a bug."""

import asyncio
import base64
from types import SimpleNamespace
from unittest import mock

import jsonpatch
import orjson

from controller.installer.klang.interpreter import Interpreter
from controller.installer.klang.limits import Budget
from controller.installer.klang.parser import parse
from controller.installer.klang.syntax import ScriptError
from kube import manifests
from kubegraft.bundle import EXAMPLES
from tests.support.awkward_yaml import CASES
from tests.support.generated import checked
from tests.support.installer import Nowhere
from tests.support.lightrun import agent, container, workload
from tests.support.reviews import review
from webhook.injection.admission import Write
from webhook.injection.decision import decide
from webhook.lookups import NoAnswer
from webhook.review import MalformedReview, Review, Reviewer

_EVERYTHING = checked(agent(workloadName=None, workloadType=None, workloadSelector={}))
_DOCUMENT = '{"a":{"b.c":[1,2.5,null,{"n":"rex","ok":true}]},"pets":[{"n":"tom","age":9},{"n":"rex"}],"":"é"}'
_PATH_CALLS = parse("x = jsonSelect(t, p); jsonEdit(t, p, 1); jsonDelete(t, p); y = jsonSelect(t, p);")


def _run(script, budget, **variables):
    silence = SimpleNamespace(**dict.fromkeys(("logged", "warned", "stepped", "acted"), lambda *_: None))
    interpreter = Interpreter(Nowhere(), Nowhere(), silence, budget)
    interpreter.variables.update(variables)
    return interpreter.run(script)


def klang(data):
    source = data.decode(errors="replace")
    try:
        failure = _run(parse(source), Budget(0.05, steps=300))
        line = failure.line if failure else 1
    except ScriptError as error:
        line = error.problem.line
    assert 1 <= line <= source.count("\n") + 1


def paths(data):
    path, _, document = data.decode(errors="replace").partition("\n")
    failure = _run(_PATH_CALLS, Budget(20), t=document or _DOCUMENT, p=path)
    assert failure is None or "limit" in failure.cause


def yaml(data):
    try:
        documents = manifests.load_all(manifests.decode(data))
    except manifests.ManifestError:
        return
    assert manifests.load_all(manifests.dump({"all": documents})) == [{"all": documents}]


def reviews(data):
    def agents(*_):
        return [_EVERYTHING]

    async def no_answers(questions, *_):
        return [NoAnswer.FAILED] * len(questions)

    try:
        parsed = Review.parse(data)
    except MalformedReview:
        return
    cache = SimpleNamespace(kind=type(_EVERYTHING), covers=lambda _: True, lookup=agents)
    reviewer = Reviewer([cache], SimpleNamespace(ask=no_answers))
    admit, decisions = Write.admit, []

    def noting(write, candidates):
        decisions.append(admit(write, candidates))
        return decisions[-1]

    for enabled in (True, False):
        with mock.patch.object(Write, "admit", noting):
            body = reviewer.answer(parsed, lambda: 0, enabled=enabled)
            response = orjson.loads(body if isinstance(body, bytes) else asyncio.run(body))["response"]
        assert response["allowed"]
        if "patch" in response:
            patched = jsonpatch.apply_patch(parsed.workload, orjson.loads(base64.b64decode(response["patch"])))
            assert patched == decisions[-1].workload


def _review_seeds():
    plain = workload(container(options="-Xmx1g", envFrom=[{}]), securityContext={"runAsUser": 0})
    injected = decide(plain, [_EVERYTHING]).workload
    return [
        review(plain, "a"),
        review(workload(kind="CronJob", resources={"limits": {"cpu": "1"}}), "a"),
        review(injected, "a"),
        review(plain, "a", operation="UPDATE", oldObject=injected),
    ]


_SCRIPTS = [
    (EXAMPLES / "installer.klang").read_bytes(),
    b'a = 7 / 2 ^ -1 % 3; while a < 9 && !nil { a = a + 1; } if a == "x" log a; else exit 0; sleep 0;',
    b'j = {"a": [1]}; jsonEdit(j, `a.-1`, true); kubeJsonDelete(j, filter="/A//b", pattern="a"); x = load("f");',
    b'r = kubectl patch -n a cm/b --type json -p j; s = shellScript "x"; d = download("u"); yamlDelete(d, "a", 0);',
]
_PATHS = [
    rb"a.b\.c.3.n",
    b"pets.#(age>5)#.n|@reverse",
    b'pets.#(n%"r*").age',
    b'{p*s.0,"k":[a,..0]}',
    b"a.:7.-1\na: [1]",
]

TARGETS = {
    "klang": (klang, _SCRIPTS),
    "paths": (paths, _PATHS),
    "yaml": (yaml, [text.encode() for text, _ in CASES]),
    "reviews": (reviews, _review_seeds()),
}
