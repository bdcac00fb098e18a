"""Which cluster to call, as whom and by what route, decided as kubectl decides it.

The official client reads the files and runs credential plugins. What it leaves out, or does
otherwise than kubectl, is put right here: a command must never act on another cluster, or with
more rights, than kubectl would in the same shell.
"""

import os
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from kube.errors import NoConfiguration
from kube.objects import Obj
from kube.tls import client_context

POOL_SIZE = 32

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Impersonation:
    """Whom to act as, in place of whoever the credentials belong to."""

    user: str
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: tuple[tuple[str, str], ...] = ()

    @classmethod
    def stated_by(cls, user: Obj) -> "Impersonation | None":
        """From an entry of a kubeconfig's `users`."""
        extra = tuple((key, value) for key, values in (user.get("as-user-extra") or {}).items() for value in values)
        stated = cls(user.get("as") or "", user.get("as-uid") or "", tuple(user.get("as-groups") or ()), extra)
        if stated.user:
            return stated
        if stated != cls(""):
            raise ValueError("as-uid, as-groups and as-user-extra need a user in `as`")
        return None

    def headers(self) -> Iterator[tuple[str, str]]:
        yield "Impersonate-User", _as_header(self.user)
        if self.uid:
            yield "Impersonate-Uid", _as_header(self.uid)
        for group in self.groups:
            yield "Impersonate-Group", _as_header(group)
        for key, value in self.extra:
            yield f"Impersonate-Extra-{quote(key, safe='')}", _as_header(value)


class Access(NamedTuple):
    configuration: Any
    pool: urllib3.PoolManager
    namespace: str
    acting_as: Impersonation | None


def load(kubeconfig: str = "", context: str = "") -> Access:
    """From the first that there is: the file given, KUBECONFIG, ~/.kube/config, the pod's own account."""
    configuration = Configuration()
    path = kubeconfig or os.environ.get("KUBECONFIG", "")
    default = Path("~/.kube/config").expanduser()
    try:
        if path or context or default.exists() or "KUBERNETES_SERVICE_HOST" not in os.environ:
            path = path or str(default)
            namespace, acting_as = _read_files(path, context, configuration)
        else:
            load_incluster_config(configuration)
            namespace, acting_as = _POD_NAMESPACE.read_text().strip(), None
        return Access(configuration, _pool(configuration), namespace, acting_as)
    except (ConfigException, OSError, ValueError, TypeError, AttributeError, yaml.YAMLError) as error:
        # A YAML error quotes the offending line, which may hold a token.
        cause = "it is not valid YAML" if isinstance(error, yaml.YAMLError) else str(error).rstrip(".")
        raise NoConfiguration(
            f"cannot use {path or 'the service account'}: {cause}; set KUBECONFIG or pass --kubeconfig"
        ) from None


def proxy_of(pool: urllib3.PoolManager) -> str:
    """The proxy that it goes through, as a kubeconfig would state it. Empty if there is none."""
    socks = str(getattr(pool, "proxy_url", "")).replace("socks5h:", "socks5:", 1)
    return pool.proxy.url if pool.proxy else socks


def _read_files(paths: str, context_name: str, configuration: Any) -> tuple[str, Impersonation | None]:
    """Fill in the configuration, and return the context's namespace and whom it acts as."""
    files = [Path(path).expanduser() for path in paths.split(os.pathsep) if path]
    merger = KubeConfigMerger(os.pathsep.join(str(each) for each in files if not _is_empty(each)))
    if merger.config is None:
        raise ValueError("there is no such file, or it is empty")
    # For kubectl the first file to name a context wins. For the official client, the last does.
    named = (config.get("current-context") for config in merger.config_files.values())
    context_name = context_name or next(filter(None, named), "")
    if not context_name:
        raise ValueError("it has no current-context")
    KubeConfigLoader(merger.config, context_name, config_base_path=None).load_and_set(configuration)

    def entry(kind: str, name: str | None) -> Obj:
        found = merger.config[f"{kind}s"].get_with_name(name, safe=True)
        return dict(found.safe_get(kind) or {}) if found else {}

    context = entry("context", context_name)
    if entry("cluster", context["cluster"]).get("proxy-url"):
        configuration.no_proxy = ""  # NO_PROXY makes exceptions only to the environment's proxy
    return str(context.get("namespace") or "default"), Impersonation.stated_by(entry("user", context.get("user")))


def _is_empty(file: Path) -> bool:
    return file.is_file() and not file.stat().st_size


def _pool(configuration: Any) -> urllib3.PoolManager:
    configuration.keep_alive = True
    configuration.connection_pool_maxsize = POOL_SIZE
    try:
        if configuration.proxy:
            _prepare_proxy(configuration)
        manager: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
    except urllib3.exceptions.LocationValueError:  # its text would show the proxy's password
        raise ValueError("the proxy must be a URL that starts with http://, https:// or socks5://") from None
    secure = manager.pool_classes_by_scheme["https"]
    manager.pool_classes_by_scheme = {**manager.pool_classes_by_scheme, "https": _trusting_as_kubectl(secure)}
    return manager


def _prepare_proxy(configuration: Any) -> None:
    url = urllib3.util.parse_url(configuration.proxy if "://" in configuration.proxy else f"//{configuration.proxy}")
    if url.scheme == "socks5":
        # The proxy looks the server's name up, as for kubectl. Often it alone can.
        url = url._replace(scheme="socks5h")
    elif url.auth and url.scheme != "socks5h":
        configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(url.auth))
    configuration.proxy = url._replace(scheme=url.scheme or "http").url


def _trusting_as_kubectl(pool_class: Any) -> Any:
    """Each connection gets a context of its own, into which it loads the files as they are by then."""

    def new_connection(pool: Any) -> Any:
        connection = pool_class._new_conn(pool)
        connection.ssl_context = client_context(verify=pool.cert_reqs != ssl.CERT_NONE)
        if not pool.ca_certs:
            connection.ssl_context.load_default_certs()
        return connection

    return type(pool_class.__name__, (pool_class,), {"_new_conn": new_connection})


def _as_header(text: str) -> str:
    """http.client writes Latin-1, and the server reads UTF-8."""
    return str(text).encode().decode("latin-1")
