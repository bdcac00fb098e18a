import orjson
import pytest

from controller.installer.klang import objects
from controller.installer.klang.values import NIL, UNSET, Error
from kube import manifests
from tests.support.installer import Run, config_map

TEA = '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"tea"}}'
WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "prod"}}
STREAM = manifests.dump_all([config_map("tea"), WEB, {"note": "no kind"}])


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("a: {z: 1, b: [x]}", '"a"', "b:\n- x\nz: 1\n"),
        ("a: 0755", '"a"', 493.0),
        ("a: y", '"a"', True),
        ("a: off", '"a"', False),
        ("a: 2026-01-01", '"a"', "2026-01-01"),
        ("1: one", '"1"', "one"),
        ("a: 1\n---\n", '"a"', 1.0),
        ("---\na: 1\n---\na: 2", '"a", 1', 2.0),
        ("# only a comment\n---\na: 2", '"a", 1', 2.0),
        ("a: 1\r\n---\r\na: 2\r\n", '"a", 1', 2.0),
        ("a: 1\n--- # second\na: 2", '"a", 1', 2.0),
        ("a: 1\n--- {a: 2}", '"a", 1', 2.0),
        ("a: 1\n...\na: 2", '"a", 1', 2.0),
        ("a: 1\n...\n---\na: 2", '"a", 1', 2.0),
        ("%YAML 1.1\n---\na: 1", '"a", 0', 1.0),
        ("a: |\n  ---\n  x\n", '"a"', "---\nx\n"),
        ("a: 1", '"a", 1', NIL),
        ("a: 1", '"a", -1', NIL),
        ("a: 1", '""', NIL),
        (7, '"a"', NIL),
    ],
)
def test_selecting_from_yaml(text, arguments, expected):
    assert Run(f"x = yamlSelect(text, {arguments});", text=text)["x"] == expected


@pytest.mark.parametrize(
    "text", ["a: [", "a: 1\n---\na: 2", "a: 1\r---\ra: 2", "a: !!binary e", "a: !!int x", "a: !!float x"]
)
def test_unusable_yaml_gives_an_error(text):
    assert isinstance(Run('x = yamlSelect(text, "a");', text=text)["x"], Error)


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        ("z: 1 # gone\na: [1]", 'yamlEdit(t, "m", "no")', "a:\n- 1\nm: 'no'\nz: 1\n"),
        ("a: 1\n---\na: 2 # stays\n", 'yamlEdit(t, "a", "7", 0)', "a: '7'\n---\na: 2 # stays\n"),
        ("a: 1\r\n--- # x\r\na: 2\r\n", 'yamlEdit(t, "a", 3)', "a: 3\n---\na: 3\n"),
        ("a: 1\n...\na: 2\n", 'yamlEdit(t, "a", 3, 0)', "a: 3\n---\na: 2\n"),
        ("# note\n---\na: 1\n", 'yamlEdit(t, "a", 3)', "# note\n---\na: 3\n"),
        ("a: &x {k: 1}\nb: *x", 'yamlEdit(t, "a.k", 2)', "a:\n  k: 2\nb:\n  k: 1\n"),
        ("a: 1", 'yamlEdit(t, "a", "pg://u:p@db/x?ssl=off")', "a: pg://u:p@db/x?ssl=off\n"),
        ("a: 1\nb: 2\n---\na: 1\nb: 2\n", 'yamlDelete(t, "a")', "b: 2\n---\nb: 2\n"),
        ("a: 1\nb: 2\n---\na: 1\nb: 2\n", 'yamlDelete(t, "a", 1)', "a: 1\nb: 2\n---\nb: 2\n"),
        ("a: 1", 'yamlEdit(t, "a", 2, 5)', "a: 1"),
        ("a: 1\n---\nb: [", 'yamlEdit(t, "a", 2)', "a: 1\n---\nb: ["),
    ],
)
def test_editing_yaml(before, edit, after):
    assert Run(f"{edit};", t=before)["t"] == after


@pytest.mark.parametrize("call", ["jsonEdit", "yamlEdit", "kubeJsonEdit", "kubeYamlEdit"])
@pytest.mark.parametrize("nothing", [NIL, UNSET, Error("failed")], ids=str)
def test_nothing_is_never_written_and_never_edited(call, nothing):
    run = Run(f'{call}(m, "a", nothing); {call}(nothing, "a", 1);', m=TEA, nothing=nothing)
    assert (run["m"], run["nothing"]) == (TEA, nothing)


@pytest.mark.parametrize(
    ("picks", "edited"),
    [
        ("/ConfigMap//tea", [True, False, False]),
        ("apps/Deployment/prod/web", [False, True, False]),
        ("", [True, True, False]),
        ("/ConfigMap/shop/tea", [False, False, False]),
        ("extensions/Deployment/prod/web", [False, False, False]),
    ],
)
def test_a_filter_is_compared_exactly(picks, edited):
    run = Run('kubeYamlEdit(m, "mark", 1, picks);', m=STREAM, picks=picks)
    assert ["mark" in document for document in manifests.load_all(run["m"])] == edited
    assert len(run.in_status) == (0 if any(edited) else 1)


@pytest.mark.parametrize(
    ("arguments", "stored"),
    [
        ('"cups: two", "/ConfigMap//tea", "asObject"', {"cups": "two"}),
        ('{"cups": 2}, "asObject"', {"cups": 2}),
        ('[1], "asObject"', "[1]"),
        ('"a: [", "asObject"', "a: ["),
        ('"cups: two"', "cups: two"),
    ],
)
def test_only_a_mapping_is_stored_as_an_object(arguments, stored):
    assert orjson.loads(Run(f'kubeJsonEdit(m, "data", {arguments});', m=TEA)["m"])["data"] == stored


def test_the_items_of_a_list_are_treated_on_their_own():
    listed = orjson.dumps({"kind": "List", "items": [config_map("a"), config_map("b"), config_map("c")]}).decode()
    source = 'kubeJsonEdit(m, "data.k", "v", "/ConfigMap//b"); kubeJsonDelete(m, filter="/ConfigMap//a");'
    assert orjson.loads(Run(source, m=listed)["m"])["items"] == [config_map("b", k="v"), config_map("c")]


@pytest.mark.parametrize(
    ("arguments", "left"),
    [
        ('filter="/ConfigMap//tea"', [WEB, {"note": "no kind"}]),
        ('filter=""', [{"note": "no kind"}]),
        ('pattern="data", filter="/ConfigMap//tea"', [orjson.loads(TEA), WEB, {"note": "no kind"}]),
        ("pattern=nobody", [config_map("tea"), WEB, {"note": "no kind"}]),
    ],
)
def test_deleting_from_objects(arguments, left):
    assert manifests.load_all(Run(f"kubeYamlDelete(m, {arguments});", m=STREAM)["m"]) == left


@pytest.mark.parametrize("call", ["kubeJsonDelete", "kubeYamlDelete"])
def test_dropping_every_object_leaves_empty_text(call):
    assert Run(f'{call}(m, filter="");', m=TEA)["m"] == ""


SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "web", "namespace": "prod"},
    "spec": {"ports": [{"name": "a", "port": 80}, {"port": 443}]},
}


def overridden(*updates, name="web"):
    head = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": "other"}}
    stream = "not: [yaml\n---\n" + manifests.dump_all(head | {"update": update} for update in updates)
    return objects.to_apply(manifests.dump(SERVICE), stream.replace("\n", "\r\n"), [])[0]


def test_overrides_merge_lists_by_position_and_in_order():
    result = overridden({"spec": {"ports": [{"port": 81}], "type": "A"}}, {"spec": {"type": None}})
    assert result["spec"] == {"ports": [{"name": "a", "port": 81}, {"port": 443}], "type": None}


def test_override_keys_are_literal():
    result = overridden({"metadata": {"annotations": {"a.io/x": "1", r"b\.io/y": "2", "3": "*"}}})
    assert result["metadata"]["annotations"] == {"a.io/x": "1", "b.io/y": "2", "3": "*"}


def test_empty_and_unmatched_overrides_do_nothing():
    assert overridden(None, {}, {"spec": {"ports": [], "selector": {}}}) == SERVICE
    assert overridden({"spec": {"type": "A"}}, name="another") == SERVICE


def test_objects_are_ordered_by_kind():
    kinds = ["Zebra", "Deployment", "Apple", "ConfigMap", "Namespace", "ConfigMap"]
    listed = [{"apiVersion": "v1", "kind": kind, "at": at} for at, kind in enumerate(kinds)]
    text = manifests.dump_all([listed[0], {"apiVersion": "v1", "kind": "List", "items": listed[1:]}])
    assert [obj["at"] for obj in objects.to_apply(text, "", [])] == [4, 3, 5, 1, 2, 0]
