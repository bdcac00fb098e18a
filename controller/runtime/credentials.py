"""What a Secret offers for a download: a login, a private CA and a client certificate."""

import base64
import ssl
import tempfile
from dataclasses import dataclass, field

import orjson

from kube.objects import Obj, dig
from kube.tls import client_context

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


class BadCredentials(ValueError):
    """The text names the Secret and its key, and never quotes it."""


@dataclass(frozen=True)
class Credentials:
    name: str = ""
    data: dict[str, bytes] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, secret: Obj) -> "Credentials":
        data = {key: base64.b64decode(value) for key, value in (secret.get("data") or {}).items()}
        credentials = cls(secret["metadata"]["name"], data)
        for key, partner in (("tls.crt", "tls.key"), ("tls.key", "tls.crt")):
            if data.get(key) and not data.get(partner):
                raise credentials._bad(f"it has {key}, so it needs {partner} too")
        has_login = data.keys() >= {"username", "password"} or data.keys() & {"token", ".dockerconfigjson"}
        half_a_login = not has_login and data.keys() & {"username", "password"}
        if half_a_login or not (has_login or credentials._has_tls):
            raise credentials._bad(
                "it needs the keys username and password, token, .dockerconfigjson, ca.crt, or tls.crt and tls.key"
            )
        return credentials

    def authorization(self, host: str) -> str:
        """The Authorization header for a host, with its port if it has one. Empty if there is no login."""
        data = self.data
        if "username" in data and "password" in data:
            return _basic(data["username"].strip(), data["password"].rstrip(b"\r\n"))
        if "token" in data:
            token = data["token"].strip()
            if not token or not all(32 < byte < 127 for byte in token):
                raise self._bad("token must be one line of ASCII without spaces")
            return f"Bearer {token.decode()}"
        return self._docker_login(host) if ".dockerconfigjson" in data else ""

    def tls(self) -> ssl.SSLContext | None:
        """For `Downloader.with_tls`. The CA is trusted beside the usual ones, since a redirect may lead anywhere."""
        if not self._has_tls:
            return None
        context = client_context()
        try:
            if self.data.get("ca.crt"):
                context.load_verify_locations(cadata=self._pem("ca.crt"))
        except (ssl.SSLError, ValueError):
            raise self._bad("ca.crt holds no PEM certificate") from None
        if self.data.get("tls.crt"):
            self._load_client_certificate(context)
        return context

    @property
    def _has_tls(self) -> bool:
        return bool(self.data.get("ca.crt") or self.data.get("tls.crt"))

    def _pem(self, key: str) -> str:
        """Anything but ASCII can only be a comment or a byte order mark."""
        return self.data[key].decode("ascii", "ignore")

    def _load_client_certificate(self, context: ssl.SSLContext) -> None:
        with tempfile.NamedTemporaryFile("w") as pair:  # ssl reads a key from nothing else
            pair.write(self._pem("tls.crt") + "\n" + self._pem("tls.key"))
            pair.flush()
            try:
                context.load_cert_chain(pair.name, password="")  # with none, OpenSSL would ask the terminal
            except ssl.SSLError:
                raise self._bad("tls.crt and tls.key are not a PEM certificate and its unencrypted key") from None

    def _docker_login(self, host: str) -> str:
        try:
            for server, entry in dig(orjson.loads(self.data[".dockerconfigjson"]), "auths").items():
                named = server.split("://")[-1].partition("/")[0]
                if named == host or (named in _DOCKER_HUB and host in _DOCKER_HUB):
                    if entry.get("auth"):
                        return _basic(*base64.b64decode(entry["auth"]).split(b":", 1))
                    return _basic(entry["username"].encode(), entry["password"].encode())
        except (ValueError, AttributeError, KeyError, TypeError):
            raise self._bad(".dockerconfigjson is not a Docker config.json") from None
        raise self._bad(f".dockerconfigjson has no entry for {host}")

    def _bad(self, problem: str) -> BadCredentials:
        return BadCredentials(f"Secret {self.name}: {problem}")


def _basic(user: bytes, password: bytes) -> str:
    return "Basic " + base64.b64encode(user + b":" + password).decode()
