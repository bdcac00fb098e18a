import pytest

from controller.skywalking.server.storage import Storage, Unresolved, connection

LOGIN = {"user": {"secretName": "login"}}
ES_AT = "SW_STORAGE_ES_HTTP_PROTOCOL", "SW_STORAGE_ES_CLUSTER_NODES"


def connect(kind, **spec):
    storage = Storage.of({"metadata": {"namespace": "apm", "name": "db"}, "spec": {"type": kind, **spec}})
    return connection(storage, "elasticsearch")


def env(kind, **spec):
    return {each["name"]: each.get("value") or each["valueFrom"] for each in connect(kind, **spec).env}


def from_login(key):
    return {"secretKeyRef": {"name": "login", "key": key, "optional": True}}


@pytest.mark.parametrize(
    ("spec", "endpoint"),
    [
        ({"connectType": "internal"}, ("http", "db-elasticsearch:9200")),
        ({"connectType": "internal", "security": {"tls": True}}, ("https", "skywalking-storage:9200")),
        ({"connectType": "external", "address": "https://search"}, ("https", "search")),
        ({"connectType": "external", "address": "http://me:hush@[::1]:9201/x"}, ("http", "[::1]:9201")),
    ],
)
def test_where_elasticsearch_is(spec, endpoint):
    assert tuple(map(env("elasticsearch", **spec).get, ES_AT)) == endpoint


@pytest.mark.parametrize(
    ("address", "targets"), [("", "db-banyandb-grpc.apm:17912"), ("a", "a:17912"), ("a:1, b", "a:1,b:17912")]
)
def test_where_banyandb_is(address, targets):
    assert env("banyandb", address=address) == {"SW_STORAGE": "banyandb", "SW_STORAGE_BANYANDB_TARGETS": targets}


@pytest.mark.parametrize(("kind", "prefix"), [("elasticsearch", "SW_ES"), ("banyandb", "SW_STORAGE_BANYANDB")])
def test_credentials_are_referred_to(kind, prefix):
    found = env(kind, security=LOGIN)
    assert (found[f"{prefix}_USER"], found[f"{prefix}_PASSWORD"]) == (from_login("username"), from_login("password"))


def test_the_secret_name_default_means_elasticsearchs_own_login():
    found = env("elasticsearch", security={"user": {"secretName": "default"}})
    assert (found["SW_ES_USER"], found["SW_ES_PASSWORD"]) == ("elastic", "changeme")


@pytest.mark.parametrize(
    ("kind", "given", "used", "variable", "path"),
    [
        ("elasticsearch", "", "skywalking-storage", "SW_STORAGE_ES_SSL_JKS_PATH", "/skywalking/p12/storage.p12"),
        ("elasticsearch", "mine", "mine", "SW_STORAGE_ES_SSL_JKS_PATH", "/skywalking/p12/storage.p12"),
        ("banyandb", "mine", "mine", "SW_STORAGE_BANYANDB_SSL_TRUST_CA_PATH", "/skywalking/bydb-tls/ca.crt"),
    ],
)
def test_the_certificate_is_mounted_where_the_variable_points(kind, given, used, variable, path):
    security = {"tls": True, "tlsSecretName": given}
    made = connect(kind, security=security)
    (volume,), (mount,) = made.volumes, made.mounts
    assert env(kind, security=security)[variable] == path
    assert (volume["secret"]["secretName"], mount["name"]) == (used, volume["name"])
    assert mount["mountPath"] == path.rpartition("/")[0]


@pytest.mark.parametrize(
    ("kind", "spec", "field"),
    [
        ("mysql", {}, "spec.type"),
        ("elasticsearch", {"connectType": "external", "address": "me:hush@search:9200"}, "spec.address"),
        ("elasticsearch", {"connectType": "external", "address": "http://me:hush@[search"}, "spec.address"),
        ("banyandb", {"address": "grpc://me:hush@db"}, "spec.address"),
        ("banyandb", {"security": {"tls": True}}, "spec.security.tlsSecretName"),
        ("banyandb", {"security": {"user": {"secretName": "a/hush"}}}, "spec.security.user.secretName"),
    ],
)
def test_an_unusable_storage_names_the_field_but_not_the_value(kind, spec, field):
    with pytest.raises(Unresolved, match=field) as raised:
        connect(kind, **spec)
    assert "hush" not in str(raised.value)
