"""Storage variables under the names that each release of OAP reads."""

import pytest

from controller.skywalking.configs.overrides import Overrides
from controller.skywalking.server.storage import Storage, StorageConnection, connection
from controller.skywalking.server.template import pod_template
from controller.skywalking.server.variables import for_release, warnings
from kube.objects import Key
from tests.support.oapserver import spec_of, variables

KEY = Key("apm", "sw")
BANYANDB = connection(Storage(KEY, "banyandb", address="a:1,b:2"), "")
SECURED = connection(Storage(KEY, "banyandb", tls=True, tls_secret="ca", user_secret="login"), "")
SEARCH = connection(Storage(KEY, "elasticsearch", tls=True), "elasticsearch")
HOST = {"SW_STORAGE_BANYANDB_HOST": "a", "SW_STORAGE_BANYANDB_PORT": "1"}
KEYSTORE = {
    "SW_SW_STORAGE_ES_SSL_JKS_PATH": "/skywalking/p12/storage.p12",
    "SW_SW_STORAGE_ES_SSL_JKS_PASS": "skywalking",
}


def added(given, running=None, **spec):
    return {each["name"]: each["value"] for each in for_release(given, spec_of(**spec), running).env[len(given.env) :]}


def deployed(given, **spec):
    return {"spec": {"template": pod_template(KEY, spec_of(**spec), given, Overrides())}}


def ignored(given, running=None, **spec):
    found = warnings(spec_of(**spec), for_release(given, spec_of(**spec), running))
    return [each.message.split("does not read ")[1].partition(";")[0] for each in found]


@pytest.mark.parametrize(
    ("given", "spec", "expected"),
    [
        (BANYANDB, {"version": "9.6.0"}, HOST),
        (BANYANDB, {"version": "9.7.0"}, {}),
        (BANYANDB, {"version": "latest"}, {}),
        (BANYANDB, {"version": "9.6.0", "config": variables(SW_STORAGE_BANYANDB_HOST="mine")}, {}),
        (SEARCH, {"version": "7.0.0"}, KEYSTORE),
        (SEARCH, {"version": "8.0.0"}, {}),
    ],
)
def test_an_old_release_gets_the_old_names(given, spec, expected):
    assert added(given, **spec) == expected
    assert ignored(given, **spec) == []


def test_they_are_never_the_only_reason_for_a_restart():
    as_released = deployed(BANYANDB, version="9.5.0")
    assert added(BANYANDB, as_released, version="9.5.0") == {}
    assert ignored(BANYANDB, as_released, version="9.5.0") == ["SW_STORAGE_BANYANDB_TARGETS"]
    assert added(BANYANDB, as_released, version="9.6.0") == HOST
    with_them = deployed(for_release(BANYANDB, spec_of(version="9.5.0"), None), version="9.5.0")
    assert added(BANYANDB, with_them, version="9.5.0") == HOST


@pytest.mark.parametrize(
    ("given", "spec", "names"),
    [
        (SECURED, {"version": "10.0.0"}, ["SSL_TRUST_CA_PATH", "USER", "PASSWORD"]),
        (SECURED, {"version": "10.2.0"}, ["USER", "PASSWORD"]),
        (SECURED, {"version": "10.3.0"}, []),
        (
            StorageConnection(),
            {"version": "9.5.0", "config": variables(SW_STORAGE_BANYANDB_TARGETS="a:1")},
            ["TARGETS"],
        ),
    ],
)
def test_a_warning_names_what_has_no_other_name(given, spec, names):
    assert ignored(given, **spec) == [f"SW_STORAGE_BANYANDB_{name}" for name in names]
