"""Klang's kubectl commands against the API server, without the controller."""

import base64
import json
import threading

import orjson
import pytest

from controller.installer import cluster as api
from controller.installer.klang.masking import LAST_APPLIED
from controller.installer.klang.values import Error
from kube import manifests
from kube.client import Patch
from kube.objects import is_deleting
from tests.support.features import crd
from tests.support.installer import Run, config_map
from tests.support.space import Space, kubegraft
from tests.support.values import merged
from tests.support.waiting import eventually

PASSWORD = "hunter2-hunter2"
ENCODED = base64.b64encode(PASSWORD.encode()).decode()
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"password": ENCODED}}


@pytest.fixture
def klang(space):
    """Runs a script in which NS is the test's namespace. Manifests may be given as objects."""

    def run(source, **variables):
        texts = {name: each if isinstance(each, str) else manifests.dump_all(each) for name, each in variables.items()}
        return Run(source.replace("NS", space.name), client=space.client, **texts)

    return run


def outcomes(run):
    return [(action.key.name, action.message) for action in run.actions]


def deployment(name, container, **spec):
    pod = {"containers": [{"name": "app", "image": "app:1", **container}], "volumes": spec.pop("volumes", [])}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "web"}}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def env(*names):
    return [{"name": name, "value": name.lower()} for name in names]


def test_apply_merges_as_kubectl_does(space, klang):
    def first(name):
        container = {"env": env("A", "B", "C"), "args": ["x", "y"], "ports": [{"containerPort": 80}]}
        obj = deployment(name, container, volumes=[{"name": "v", "emptyDir": {}}], minReadySeconds=5)
        return merged(obj, {"metadata": {"labels": {"old": "1"}, "finalizers": ["a.io/kept", "a.io/old"]}})

    def second(name):
        container = {"env": env("C", "D", "A"), "args": ["z"], "image": "app:2"}
        volumes = [{"name": "v", "configMap": {"name": "c"}}]
        obj = deployment(name, container, volumes=volumes, strategy={"type": "Recreate"})
        return merged(obj, {"metadata": {"labels": {"new": "1"}, "finalizers": ["a.io/kept"]}})

    containers = [{"name": "app", "env": env("THEIRS")}, {"name": "sidecar", "image": "s"}]
    theirs = {
        "metadata": {"labels": {"theirs": "1"}, "finalizers": ["b.io/theirs"]},
        "spec": {"template": {"spec": {"containers": containers}}},
    }
    # Each takes over from the other, which shows that they share the record of the last apply.
    space.apply(first("ours"))
    klang("x = kubectl apply -n NS m;", m=[first("reference")])
    for name in ("ours", "reference"):
        space.patch(first(name), theirs, kind=Patch.STRATEGIC)
    space.apply(second("reference"))
    run = klang("x = kubectl apply -n NS m m;", m=[second("ours")])

    assert outcomes(run) == [("ours", "configured"), ("ours", "unchanged")]
    ours, reference = (space.get(second(name)) for name in ("ours", "reference"))
    assert ours["spec"] == reference["spec"]
    assert sorted(ours["metadata"]["finalizers"]) == ["a.io/kept", "b.io/theirs"]
    assert ours["metadata"]["labels"] == {"new": "1", "theirs": "1"}
    app, _sidecar = ours["spec"]["template"]["spec"]["containers"]
    assert sorted(variable["name"] for variable in app["env"]) == ["A", "C", "D", "THEIRS"]


def test_a_port_can_be_added_for_a_second_protocol(space, klang):
    def dns(*protocols):
        ports = [{"name": protocol.lower(), "port": 53, "protocol": protocol} for protocol in protocols]
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"}, "spec": {"ports": ports}}

    run = klang("x = kubectl apply -n NS one two two;", one=[dns("TCP")], two=[dns("TCP", "UDP")])
    assert [message for _, message in outcomes(run)] == ["created", "configured", "unchanged"]
    assert [port["protocol"] for port in space.get(dns())["spec"]["ports"]] == ["TCP", "UDP"]


def test_apply_carries_on_past_failures_and_records_the_effective_namespace(space, klang):
    own = merged(config_map("own"), {"metadata": {"namespace": space.name}, "unknownField": 1})
    objects = [
        {"apiVersion": "no.such/v1", "kind": "Thing", "metadata": {"name": "thing"}},
        {"apiVersion": "v1", "kind": "ConfigMap"},
        config_map("../x"),
        own,
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": space.name, "namespace": "ignored"}},
    ]
    run = klang('x = kubectl apply -n "elsewhere" m;', m=objects)
    assert (run["x"], run.failure) == (False, None)
    assert [(*action.key, action.succeeded) for action in run.actions] == [
        ("", space.name, True),
        ("elsewhere", "", False),
        ("elsewhere", "../x", False),
        (space.name, "own", True),
        ("elsewhere", "thing", False),
    ]
    assert "install its CRD" in run.actions[-1].message


def test_what_was_read_can_be_edited_and_applied_twice(space, klang):
    space.create(config_map("tea", cups="1"))
    source = """
        m = kubectl get cm tea -n NS;
        jsonEdit(m, "data.cups", "2"); a = kubectl apply m;
        jsonEdit(m, "data.cups", "3"); b = kubectl apply m -u overrides;
    """
    run = klang(source, overrides=[config_map("tea") | {"update": {"data": {"pot.size": "big"}}}])
    assert (run["a"], run["b"]) == (True, True)
    assert space.get(config_map("tea"))["data"] == {"cups": "3", "pot.size": "big"}


def test_an_object_too_large_for_the_record_is_still_applied(space, klang):
    large = config_map("c", new="x" * 300_000)
    assert klang("x = kubectl apply -n NS a b;", a=[config_map("c", old="1")], b=[large])["x"]
    stored = space.get(large)
    assert stored["data"] == large["data"]
    assert LAST_APPLIED not in stored["metadata"].get("annotations", {})


def test_apply_reads_its_text_as_kubectl_does(space, klang):
    in_a_row = "\n".join(json.dumps(config_map(name) | {"data": {"a": "}{"}}) for name in ("one", "two"))
    block = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: three}\ndata:\n  a: |\n    no final newline"
    flow = "{apiVersion: v1, kind: ConfigMap, metadata: {name: four}, data: {a: '{time} {level}'}}"
    assert klang("x = kubectl apply -n NS a b c;", a=in_a_row, b=block, c=flow)["x"] is True
    stored = [space.get(config_map(name))["data"]["a"] for name in ("one", "two", "three", "four")]
    assert stored == ["}{", "}{", "no final newline\n", "{time} {level}"]


def test_a_crd_is_usable_in_the_run_that_applies_it(space, klang):
    group = f"{space.name}.example.com"
    pots = crd(group, "Pot")
    pot = {"apiVersion": f"{group}/v1", "kind": "Pot", "metadata": {"name": "p"}, "spec": {"a": 1, "l": [1, 2]}}
    source = f"""
        early = kubectl get pots.{group} -n NS;
        a = kubectl apply -n NS both;
        b = kubectl patch -n NS pot.v1.{group} p --type merge -p `{{"spec": {{"theirs": 1}}}}`;
        c = kubectl apply -n NS changed;
    """
    run = klang(source, both=[pot, pots], changed=[pot | {"spec": {"l": [3]}}])
    assert isinstance(run["early"], Error)
    assert space.get(pot)["spec"] == {"l": [3], "theirs": 1}
    space.delete(pots, wait=False)


def test_a_binding_is_recreated_for_a_new_role_unless_the_new_one_is_refused(space, klang):
    def binding(kind, role):
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role}
        head = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding"}
        return head | {"metadata": {"name": "b"}, "roleRef": reference}

    versions = [binding("Role", "one"), binding("Role", "two"), binding("Nonsense", "three")]
    run = klang("x = kubectl apply -n NS m;", m=versions)
    assert [action.succeeded for action in run.actions] == [True, True, False]
    assert space.get(versions[0])["roleRef"]["name"] == "two"


def test_get_takes_every_form(space, klang):
    space.create(config_map("db"), config_map("tea"), SECRET, deployment("web", {}))
    lists = {
        "cm db tea": {"ConfigMap/db", "ConfigMap/tea"},
        "cm/tea Secret/db": {"ConfigMap/tea", "Secret/db"},
        '"configmaps,secret" db': {"ConfigMap/db", "Secret/db"},
        '"secrets,deploy"': {"Secret/db", "Deployment/web"},
        "DEPLOYMENTS.apps": {"Deployment/web"},
        "all": {"Deployment/web"},
        "ns": {f"Namespace/{space.name}"},
    }
    errors = ["cm absent", "cm db absent", "nonsense", "deploy.batch"]
    source = "".join(f"log !kubectl get {words} -n NS;" for words in errors)
    source += "".join(f"v{at} = kubectl get {words} -n NS;" for at, words in enumerate(lists))
    run = klang(source + 'NAME = "tea"; one = kubectl get -n other cm NAME -n NS;')
    for at, expected in enumerate(lists.values()):
        listed = orjson.loads(run[f"v{at}"])
        found = {f"{item['kind']}/{item['metadata']['name']}" for item in listed["items"]}
        assert listed["kind"] == "List"
        assert found == expected or (at >= 5 and found >= expected)
    assert (run.log, run.actions) == (["true"] * len(errors), [])
    assert orjson.loads(run["one"])["metadata"]["name"] == "tea"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("secret/db shop", "write either"),
        ("secret/db/x", "write either"),
        ('secret ".."', "kubectl get: "),
        ("secret failed", "failed is an error"),
        ("secret -l missing", "the selector missing is unset"),
        ("secret -l empty", "the selector empty is empty"),
    ],
)
def test_a_get_that_asks_for_no_object_does_not_pass_for_absence(klang, words, cause):
    source = f'failed = download("u"); missing = "app=" + nme; empty = ""; x = kubectl get {words} -n NS; log "after";'
    run = klang(source)
    assert (cause in run.failure.cause, run.log) == (True, [])


def test_a_script_may_wait_in_a_variable_that_is_spelt_like_the_name(space, klang):
    run = klang("db = kubectl get secret db -n NS; db = kubectl get secret db -n NS;")
    assert (run.failure, run["db"].absent, run.in_status) == (None, True, [])


@pytest.mark.parametrize(
    ("command", "failures"), [("get secert db", []), ("delete secert db", []), ('patch secert db -p "{}"', ["db"])]
)
def test_an_unknown_type_shows_in_status(klang, command, failures):
    run = klang(f"x = kubectl {command};")
    assert "no resource type 'secert'" in run.in_status[0]
    assert [action.key.name for action in run.actions if not action.succeeded] == failures


def test_a_flag_at_the_end_does_not_keep_a_command_from_its_work(space, klang):
    run = klang("x = kubectl apply -n NS m --force; y = kubectl delete -n NS cm tea --force -R;", m=[config_map("tea")])
    assert outcomes(run) == [("tea", "created"), ("tea", "deleted")]


def test_a_long_list_is_read_to_its_end(space, klang):
    space.create(*(config_map(f"c{number}") for number in range(60)))
    run = klang('l = kubectl get cm -n NS; n = jsonSelect(l, `items.#(metadata.name%"c*")#|#`);')
    assert run["n"] == 60


def test_large_objects_are_listed_in_smaller_pages(space, klang):
    space.create(*(config_map(f"c{number}", v="x" * 900_000) for number in range(4)))
    run = klang('l = kubectl get cm -n NS; n = jsonSelect(l, `items.#(metadata.name%"c*")#.metadata.name`);')
    assert run["n"] == '["c0","c1","c2","c3"]'


def test_get_selects_by_label_and_across_namespaces(space, klang):
    def labelled(name):
        return merged(config_map(name), {"metadata": {"labels": {"app": space.name}}})

    space.create(labelled("here"), config_map("plain"))
    Space(space.cluster).create(labelled("there"))
    source = """
        app = "kept"; picks = "app in (NS)";
        a = kubectl get cm -n NS -l app=NS; b = kubectl get cm -A -l picks; c = kubectl get cm -A;
    """
    run = klang(source)
    a, b, c = ({item["metadata"]["name"] for item in orjson.loads(run[name])["items"]} for name in "abc")
    assert (a, b, run["app"]) == ({"here"}, {"here", "there"}, "kept")
    assert c >= {"here", "there", "plain"}
    assert "a read failed" in klang('x = kubectl get cm -l "a b";').failure.cause


@pytest.mark.parametrize("value", ["migrate", "kind: Job\n", '{"kind":"Job"}'])
def test_a_variable_that_is_spelt_like_a_type_is_named(klang, value):
    run = klang('log kubectl delete job "migrate"; log !kubectl get job "migrate";', job=value)
    assert run.log == ["false"]
    for said in (run.in_status[0], run.failure.cause):
        assert 'the variable job holds no type or name; to mean the word itself, write "job"' in said


def test_a_variable_may_hold_a_type_that_is_not_served(klang):
    run = klang('wanted = "teapots"; x = kubectl get wanted;')
    assert run.failure is None
    assert run["x"] == Error("the server has no resource type 'teapots' (going by the variable wanted)")


def test_patch_takes_every_type(space, klang):
    space.create(config_map("tea", a="1"))
    source = """
        a = kubectl patch cm/tea -n NS -p `{"data": {"b": "2"}}`;
        b = kubectl patch cm tea -n NS --type merge -p "data: {a: null}";
        c = kubectl patch cm tea -n NS --type "application/json-patch+json" -p add;
        log jsonSelect(c, "data");
        log !kubectl patch cm tea -n NS --type other -p add;
        log !kubectl patch cm absent -n NS --type json -p add;
        log !kubectl patch cm tea -n NS;
        log !kubectl patch cm -n NS -p add;
    """
    run = klang(source, add='[{"op": "add", "path": "/data/c", "value": "3"}]')
    assert run.log == ['{"b":"2","c":"3"}', *["true"] * 4]
    assert [action.succeeded for action in run.actions] == [True] * 3 + [False] * 4


def test_secret_values_reach_the_script_but_not_what_it_says(space, klang):
    space.apply(SECRET)
    source = """
        s = kubectl get secret db -n NS; password = jsonSelect(s, "data.password");
        log "it is " + password; log s;
        patched = kubectl patch secret db -n NS -p `{"metadata": {"labels": {"a": "b"}}}`;
        x = kubectl patch secret db -n NS -p `{"data": {"other": "tiny!"}}`;
    """
    run = klang(source)
    assert (run["password"], run.log[0]) == (ENCODED, "it is ***")
    assert orjson.loads(run["patched"])["data"] == {"password": "++++++++"}
    said = repr((run.log, run.warnings, run.actions, run["patched"]))
    assert not [value for value in (ENCODED, PASSWORD, "tiny!") if value in said]
    assert not run.actions[-1].succeeded


def test_delete_combines_its_outcomes(space, klang):
    space.create(config_map("a"), config_map("b"), config_map("c"))
    run = klang("log kubectl delete cm absent a -n NS; log kubectl delete cm/b -n NS; log kubectl delete cm -n NS;")
    assert run.log == ["false", "true", "false"]
    assert outcomes(run)[:3] == [("absent", "not found"), ("a", "deleted"), ("b", "deleted")]
    assert [action.succeeded for action in run.actions] == [True, True, True, False]
    assert [bool(space.find(config_map(name))) for name in "abc"] == [False, False, True]


def test_an_apply_after_a_delete_is_not_lost(space, klang):
    held = merged(config_map("job", run="1"), {"metadata": {"finalizers": ["example.com/hold"]}})
    space.create(held)

    def release():
        eventually(lambda: is_deleting(space.get(held)))
        space.patch(held, {"metadata": {"finalizers": None}})

    threading.Thread(target=release).start()
    run = klang("a = kubectl delete cm job -n NS; b = kubectl apply -n NS m;", m=[config_map("job", run="2")])
    assert outcomes(run) == [("job", "deleted"), ("job", "created")]
    assert space.get(held)["data"] == {"run": "2"}


def test_the_wait_for_a_deletion_is_limited(space, klang, monkeypatch):
    monkeypatch.setattr(api, "DELETION_SECONDS", 0)
    space.create(merged(config_map("held"), {"metadata": {"finalizers": ["example.com/hold"]}}))
    run = klang("x = kubectl delete cm held -n NS;")
    assert (run["x"], run.failure) == (False, None)
    assert "see its finalizers" in run.actions[0].message


def test_the_command_line_runs_and_rehearses(space):
    space.create(config_map("old"))
    source = f"a = kubectl apply -n {space.name} `{manifests.dump(config_map('new'))}`;"
    source += f"log a && kubectl delete cm old -n {space.name};"
    for flags, present in ((["--dry-run"], [True, False]), ([], [False, True])):
        done = kubegraft(space.env, "klang", "run", *flags, "-", stdin=source)
        assert done.stdout == "true\n"
        assert f"ConfigMap {space.name}/new: created" in done.stderr
        assert [bool(space.find(config_map(name))) for name in ("old", "new")] == present
