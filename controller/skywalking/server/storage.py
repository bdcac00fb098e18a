"""From an SWCK Storage to the variables and volumes with which OAP reaches it."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from crds.core import is_object_name
from kube.objects import Key, Obj, dig

_DEFAULT_TLS_SECRET = "skywalking-storage"
_BANYANDB_PORT = 17912


class Unresolved(Exception):
    """The text names the field at fault but never its value, since an address may hold a password."""


@dataclass(frozen=True)
class Storage:
    key: Key
    type: str = ""
    external: bool = False
    address: str = ""
    tls: bool = False
    tls_secret: str = ""
    user_secret: str = ""

    @classmethod
    def of(cls, obj: Obj) -> "Storage":
        def text(*path: str) -> str:
            return str(dig(obj, "spec", *path) or "")

        return cls(
            Key.of(obj),
            text("type"),
            text("connectType") == "external",
            text("address"),
            dig(obj, "spec", "security", "tls") is True,
            text("security", "tlsSecretName"),
            text("security", "user", "secretName"),
        )


@dataclass(frozen=True)
class StorageConnection:
    env: list[Obj] = field(default_factory=list)
    volumes: list[Obj] = field(default_factory=list)
    mounts: list[Obj] = field(default_factory=list)

    @property
    def login_secret(self) -> str:
        return next(filter(None, (dig(entry, "valueFrom", "secretKeyRef", "name") for entry in self.env)), "")


def connection(storage: Storage, elasticsearch_name: str) -> StorageConnection:
    """Raises Unresolved."""
    for path, name in (("tlsSecretName", storage.tls_secret), ("user.secretName", storage.user_secret)):
        if name and not is_object_name(name):
            raise Unresolved(f"spec.security.{path} must be the name of a Secret")
    if storage.type == "elasticsearch":
        return _elasticsearch(storage, elasticsearch_name)
    if storage.type == "banyandb":
        return _banyandb(storage)
    raise Unresolved("spec.type must be elasticsearch or banyandb")


def _elasticsearch(storage: Storage, name: str) -> StorageConnection:
    env = _literals(SW_STORAGE=name)
    if storage.user_secret == "default":
        env += _literals(SW_ES_USER="elastic", SW_ES_PASSWORD="changeme")
    elif storage.user_secret:
        env += _from_secret(storage.user_secret, SW_ES_USER="username", SW_ES_PASSWORD="password")
    if storage.tls:
        env += _literals(
            SW_STORAGE_ES_SSL_JKS_PATH="/skywalking/p12/storage.p12", SW_STORAGE_ES_SSL_JKS_PASS="skywalking"
        )
    protocol, nodes = _elasticsearch_endpoint(storage)
    env += _literals(SW_STORAGE_ES_HTTP_PROTOCOL=protocol, SW_STORAGE_ES_CLUSTER_NODES=nodes)
    if not storage.tls:
        return StorageConnection(env)
    volume = _secret_volume("cert", storage.tls_secret or _DEFAULT_TLS_SECRET)
    return StorageConnection(env, [volume], [{"name": "cert", "mountPath": "/skywalking/p12"}])


def _elasticsearch_endpoint(storage: Storage) -> tuple[str, str]:
    if not storage.external:
        return (
            ("https", "skywalking-storage:9200") if storage.tls else ("http", f"{storage.key.name}-elasticsearch:9200")
        )
    unusable = Unresolved("spec.address must be a URL such as https://elasticsearch:9200")
    try:
        url = urlsplit(storage.address)
    except ValueError:
        raise unusable from None
    nodes = url.netloc.rpartition("@")[2]
    if url.scheme not in ("http", "https") or not re.fullmatch(r"\S+", nodes):
        raise unusable
    return url.scheme, nodes


def _banyandb(storage: Storage) -> StorageConnection:
    if "/" in storage.address or "@" in storage.address:
        raise Unresolved("spec.address must be host:port, or several with commas between them")
    hosts = [each.strip() for each in storage.address.split(",") if each.strip()]
    hosts = hosts or [f"{storage.key.name}-banyandb-grpc.{storage.key.namespace}"]
    targets = ",".join(host if ":" in host else f"{host}:{_BANYANDB_PORT}" for host in hosts)
    env = _literals(SW_STORAGE="banyandb", SW_STORAGE_BANYANDB_TARGETS=targets)
    if storage.user_secret:
        env += _from_secret(
            storage.user_secret, SW_STORAGE_BANYANDB_USER="username", SW_STORAGE_BANYANDB_PASSWORD="password"
        )
    if not storage.tls:
        return StorageConnection(env)
    if not storage.tls_secret:
        raise Unresolved("spec.security.tlsSecretName must name the Secret that holds ca.crt")
    env += _literals(SW_STORAGE_BANYANDB_SSL_TRUST_CA_PATH="/skywalking/bydb-tls/ca.crt")
    mount = {"name": "storage-tls", "mountPath": "/skywalking/bydb-tls", "readOnly": True}
    return StorageConnection(env, [_secret_volume("storage-tls", storage.tls_secret)], [mount])


def _literals(**values: str) -> list[Obj]:
    return [{"name": name, "value": value} for name, value in values.items()]


def _from_secret(secret: str, **keys: str) -> list[Obj]:
    return [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": True}}}
        for name, key in keys.items()
    ]


def _secret_volume(name: str, secret: str) -> Obj:
    return {"name": name, "secret": {"secretName": secret, "defaultMode": 0o644}}
