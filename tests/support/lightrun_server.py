"""A stand-in for Lightrun's server, with as much of its protocol as the Node.js and Python agents need."""

import base64
import hashlib
import ipaddress
import json
import re
import ssl
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from certs.issuing import KeyPair, issue_authority
from kube.objects import utcnow
from tests.support.tls import DAY

KEY = "stand-in-key-4f1c9e27"
# Longer than a test waits, so that a process that an open poll keeps alive fails its test.
POLL_SECONDS = 600


@dataclass
class Agent:
    """One registration."""

    id: str
    name: str
    tags: list
    debuggee: dict
    """All that it said of itself."""
    polls: int = 0
    breakpoints: list = field(default_factory=list)
    reports: list = field(default_factory=list)
    """Each breakpoint as the agent sent it back, with a snapshot or an error."""
    news: bool = True
    """Whether the next poll is answered at once."""

    @property
    def snapshots(self):
        return [report for report in self.reports if report.get("stackFrames")]

    def variables(self):
        """The plain arguments and locals of the first snapshot's top frame. Raises IndexError until there is one."""
        frame = self.snapshots[0]["stackFrames"][0]
        return {each["name"]: each.get("value") for each in (*frame.get("arguments", ()), *frame.get("locals", ()))}


class LightrunServer:
    """Serves inside a `with` block. `key` is the certificate's private key, by default a new RSA one."""

    def __init__(self, host="127.0.0.1", port=0, key=None):
        self.agents = []
        self.authorizations = []
        """The Authorization header of every request, or None."""
        self.paths = []
        self.connections = 0
        """How many have ended, with or without a request."""
        self.hanging = False
        """While set, a request is recorded and never answered."""
        self._changed, self._closed = threading.Condition(), False

        authority = issue_authority(utcnow(), DAY)
        leaf = _issue_leaf(authority, host, key or rsa.generate_private_key(65537, 2048))
        public = leaf.key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.pin, self.ca_pem = hashlib.sha256(public).hexdigest(), authority.certificate_pem.decode()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile() as file:
            file.write(leaf.certificate_pem + leaf.key_pem)
            file.flush()
            self.tls.load_cert_chain(file.name)

        self._http = ThreadingHTTPServer((host, port), self._serve)
        self.address = f"{host}:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._http.shutdown()
        self._http.server_close()

    def polling(self):
        """The agents that have registered and gone on to ask for breakpoints."""
        return [agent for agent in self.agents if agent.polls]

    def set_breakpoint(self, agent, path, line, **fields):
        """Ask for one snapshot."""
        now = utcnow()
        is_node = agent.debuggee.get("runtimeEnvironment") == "Node.js"
        asked = {
            "id": f"{agent.id}-b{len(agent.breakpoints) + 1}",
            "action": "CAPTURE",
            "location": {"path": path, "line": line},
            "maxHitCount": 1,
            "createTime": {"seconds": int(now.timestamp())} if is_node else f"{now:%Y-%m-%dT%H:%M:%S.%fZ}",
        }
        with self._changed:
            agent.breakpoints.append(asked | fields)
            agent.news = True
            self._changed.notify_all()

    def _serve(self, connection, client, _http):
        # The handshake is in the connection's own thread, so that a silent client holds up no other.
        with suppress(OSError), self.tls.wrap_socket(connection, server_side=True) as secured:
            _Handler(secured, client, self)
        with self._changed:
            self.connections += 1

    def answer(self, method, path, authorization, body):
        """A status and a JSON value, or None to hang up."""
        with self._changed:
            self.authorizations.append(authorization)
            self.paths.append(path)
            if self.hanging:
                self._changed.wait_for(lambda: self._closed)
                return None
            if authorization != f"Bearer {KEY}":
                return 401, {}
            if path.endswith("/debuggees/register"):
                return 200, {"debuggee": {"id": self._register(json.loads(body)["debuggee"]).id}}
            found = re.search(r"/debuggees/([^/]+)/(\w+)", path)
            agent = next((each for each in self.agents if found and each.id == found[1]), None)
            if agent is None:
                return 404, {}
            match method, found[2]:
                case "GET", "breakpoints":
                    return 200, self._poll(agent)
                case "PUT", "breakpoints":
                    agent.reports += _breakpoints_in(json.loads(body))
            return 200, None

    def _register(self, debuggee):
        said = json.loads(base64.b64decode(debuggee["labels"]["metadataV2"]))
        said = said.get("registration", said)
        tags = [tag["name"] if isinstance(tag, dict) else tag for tag in said.get("tags", ())]
        self.agents.append(Agent(f"a{len(self.agents) + 1}", said.get("displayName"), tags, debuggee))
        return self.agents[-1]

    def _poll(self, agent):
        agent.polls += 1
        if not self._changed.wait_for(lambda: agent.news or self._closed, POLL_SECONDS) or self._closed:
            return {"waitExpired": True}
        agent.news = False
        return {"breakpoints": list(agent.breakpoints)}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answer(self.command, urlsplit(self.path).path, self.headers["Authorization"], body)
        if answer is None:
            self.close_connection = True
            return
        status, value = answer
        text = b"" if value is None else json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


def _breakpoints_in(value):
    """The agents wrap what they report in different ways."""
    if isinstance(value, dict) and "location" in value:
        return [value]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [found for each in inner for found in _breakpoints_in(each)]


def _issue_leaf(authority, host, key):
    names = [x509.IPAddress(ipaddress.ip_address(host)), x509.DNSName("localhost")]
    certificate = (
        x509.CertificateBuilder(
            issuer_name=authority.certificate.subject,
            subject_name=x509.Name.from_rfc4514_string("CN=stand-in"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=utcnow() - DAY,
            not_valid_after=utcnow() + DAY,
        )
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key()), critical=False)
        .sign(authority.key, hashes.SHA256())
    )
    return KeyPair(certificate, key)
