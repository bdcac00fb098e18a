import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.armada.digests import digest
from controller.armada.helm.drift import differences, excepting
from controller.armada.helm.errors import cause_in, message_for, redact
from controller.armada.helm.reinstall import merge_patch
from controller.armada.helm.values import Values, gather
from controller.runtime.failures import Failure
from crds.armada.spec import ChartData
from kube import manifests

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def gathered(*texts, **data):
    references = [{"kind": "Secret", "name": f"s{index}"} for index in range(len(texts))]
    secrets = {f"s{index}": {"data": {"values.yaml": base64.b64encode(text)}} for index, text in enumerate(texts)}
    return gather(
        ChartData.model_validate({"values_from": references, **data}), lambda each: secrets[each.name]
    ).merged()


@given(st.dictionaries(st.text(), JSON, max_size=3))
def test_values_survive_being_written(values):
    text = Values.of(values).for_helm().decode()
    assert text.endswith("\n")
    assert manifests.load_all(text) == [values]


def test_the_digest_tells_apart_what_helm_does():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2.0, "a": 1})
    assert len({digest({"a": each}) for each in (1, True, "1", None, [1], {})} | {digest({})}) == 7


def test_later_values_win_and_nulls_are_kept():
    values = gathered(
        b"{a: {b: 1, c: 1}, d: [1]}", "a: {b: é}\r\nd: [2]".encode("utf-16"), b"", values={"a": {"c": None}}
    )
    assert values == {"a": {"b": "é", "c": None}, "d": [2]}


@pytest.mark.parametrize("text", [b"a: *hunter2", b"hunter2", b"\xff hunter2", b"a: !!binary hunter2"])
def test_bad_values_are_refused_without_being_quoted(text):
    with pytest.raises(Failure, match=r"data.values_from\[0\]: Secret s0") as raised:
        gathered(text)
    assert "hunter2" not in raised.value.message


@pytest.mark.parametrize(
    ("value", "message", "shown"),
    [
        ("hunter2", 'bad "hunter2"', 'bad "[value]"'),
        ("hunter2", "bad aHVudGVyMg==", "bad [value]"),
        ('a"b\nsecond line', r'"a\"b\nsecond line" or second line', '"[value]" or [value]'),
        ("a-long-token", "xa-long-tokeny", "x[value]y"),
        (123456, "pin 123456", "pin [value]"),
        ("port", "unsupported port", "unsupported [value]"),
        ("a", "a word", "a word"),
    ],
)
def test_values_are_kept_out_of_messages(value, message, shown):
    assert redact(message, {"deep": [{"key": value}]}) == shown


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("pod ucp-keystone-test failed", "pod ucp-keystone-test failed"),
        ('Job.batch "keystone-db" is invalid: bad "keystone"', 'Job.batch "keystone-db" is invalid: bad "[value]"'),
        ("at (keystone/templates/job.yaml:3): keystone", "at (keystone/templates/job.yaml:3): [value]"),
        ("label ucp-keystone-test-keystone", "label ucp-[value]-test-[value]"),
        ('Service "Keystone_keystone" is invalid', 'Service "Keystone_[value]" is invalid'),
    ],
)
def test_names_stay_readable(message, shown):
    assert redact(message, {"service": "keystone"}, ["ucp-keystone-test"]) == shown


def test_values_from_has_a_limit():
    with pytest.raises(Failure, match=r"values_from\[8\]: Secret s8 takes the values past 8 MiB"):
        gathered(*[b"#" * 1_000_000] * 9)
    with pytest.raises(Failure, match="with its aliases written out, takes the values past"):
        gathered(b"a: &a " + b"x" * 900_000 + b"\nb: [" + b"*a, " * 20 + b"]")


def test_a_refused_patch_is_not_quoted():
    error = r'patch: Invalid value: "{\"data\":{\"key\":\"derived\"}}": cannot unmarshal'
    assert message_for(Values(), error) == "patch: Invalid value: cannot unmarshal"


def test_only_helms_error_is_shown():
    assert cause_in("WARNING: x\nError: one\ntwo\nhelm.go:92: [debug] stack\nmore") == "one\ntwo\n"


@pytest.mark.parametrize(
    ("wanted", "live", "paths"),
    [
        ({"a": 1}, {"a": 1, "defaulted": 2}, []),
        ({"a": None, "b": "", "c": [], "d": {"e": False}}, {"a": 1}, []),
        ({"a": {"b": [{"c": 1}]}}, {"a": {"b": [{"c": 2}]}}, ["a.b[0].c"]),
        ({"replicas": 0, "a": [1]}, {"replicas": 2, "a": []}, ["replicas", "a"]),
    ],
)
def test_drift_is_where_the_live_object_disagrees(wanted, live, paths):
    assert list(differences(wanted, live)) == paths


@pytest.mark.parametrize(
    ("ignored", "paths"),
    [
        ([], ["a.b", "a.c[0].d", "e.f/g"]),
        (["a"], ["e.f/g"]),
        (["a.c[0].d", "e.f/g"], ["a.b"]),
        (["a.bc", "a.c[1]"], ["a.b", "a.c[0].d", "e.f/g"]),
    ],
)
def test_ignored_paths_are_no_drift(ignored, paths):
    wanted, live = ({"a": {"b": each, "c": [{"d": each}]}, "e.f/g": each} for each in (1, 2))
    assert list(differences(excepting(wanted, live, ignored), live)) == paths


@given(st.dictionaries(st.text(), JSON, max_size=3))
def test_an_unchanged_object_needs_no_patch(obj):
    assert merge_patch(obj, obj) == {}


def test_a_patch_spares_the_labels_that_helm_has_added():
    before = {"metadata": {"labels": {"a": "1"}}, "spec": {"gone": {"x": 1}, "same": 1, "list": [1]}}
    after = {"metadata": {}, "spec": {"same": 1, "list": [2]}}
    assert merge_patch(before, after) == {"metadata": {"labels": {"a": None}}, "spec": {"gone": None, "list": [2]}}
