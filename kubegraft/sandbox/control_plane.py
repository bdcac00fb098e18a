"""etcd, kube-apiserver and kube-controller-manager."""

import base64
import secrets
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path

from cryptography.hazmat.primitives import serialization

from certs.issuing import issue_authority, issue_leaf
from kube import manifests
from kube.client import Client
from kube.objects import Key, utcnow
from kube.resources import SERVICE_ACCOUNTS
from kubegraft.sandbox.processes import LOOPBACK, Supervisor, wait_until

LIFETIME = timedelta(days=365)
SERVICE_RANGE = "10.96.0.0/16"


class ControlPlane:
    def __init__(
        self,
        supervisor: Supervisor,
        folder: Path,
        binaries: Path,
        env: Mapping[str, str],
        flags: Sequence[str] = (),
    ) -> None:
        self._supervisor, self._folder, self._binaries, self._env = supervisor, folder, binaries, env
        self.etcd_url, peer_url = (f"http://{LOOPBACK}:{supervisor.free_port()}" for _ in range(2))
        self.port = supervisor.free_port()
        token = self._write_credentials()
        self.kubeconfig = self.write_kubeconfig("kubeconfig", token)
        self.client = Client.connect(str(self.kubeconfig))

        self.etcd = supervisor.start(
            "etcd",
            [
                binaries / "etcd",
                f"--data-dir={folder}/etcd",
                f"--listen-client-urls={self.etcd_url}",
                f"--advertise-client-urls={self.etcd_url}",
                f"--listen-peer-urls={peer_url}",
                f"--initial-advertise-peer-urls={peer_url}",
                f"--initial-cluster=default={peer_url}",
                "--heartbeat-interval=20",  # a lone member still sits out an election at start
                "--election-timeout=200",
                "--unsafe-no-fsync",
            ],
            {**env, "ETCD_UNSUPPORTED_ARCH": "arm64"},
        )
        self.api_server = supervisor.start(
            "kube-apiserver",
            [
                binaries / "kube-apiserver",
                f"--etcd-servers={self.etcd_url}",
                f"--bind-address={LOOPBACK}",
                f"--advertise-address={LOOPBACK}",
                f"--secure-port={self.port}",
                f"--tls-cert-file={folder}/server.crt",
                f"--tls-private-key-file={folder}/server.key",
                f"--token-auth-file={folder}/tokens.csv",
                "--authorization-mode=RBAC",
                "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",  # as on OpenShift
                "--service-account-issuer=https://kubernetes.default.svc",
                f"--service-account-key-file={folder}/accounts.pub",
                f"--service-account-signing-key-file={folder}/accounts.key",
                f"--service-cluster-ip-range={SERVICE_RANGE}",
                "--endpoint-reconciler-type=none",
                *flags,
            ],
            env,
        )
        self.wait_for_api_server()

    def wait_for_api_server(self) -> None:
        wait_until("the API server", lambda: self.client.text("/readyz") == "ok", self.etcd, self.api_server)

    def start_controller_manager(self) -> None:
        """Best done once the CRDs are in: its garbage collector looks for new kinds only every 30 s."""
        self.controller_manager = self._supervisor.start(
            "kube-controller-manager",
            [
                self._binaries / "kube-controller-manager",
                f"--kubeconfig={self.kubeconfig}",
                f"--root-ca-file={self._folder}/ca.crt",
                f"--flex-volume-plugin-dir={self._folder}/volume-plugins",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=500",
                "--kube-api-burst=500",
            ],
            self._env,
        )

    def wait_for_controller_manager(self) -> None:
        account = Key("default", "default")
        wait_until(
            "the controller manager",
            lambda: self.client.get(SERVICE_ACCOUNTS, account),
            self.controller_manager,
        )

    def kubeconfig_for(self, account: Key) -> Path:
        request = {"spec": {"expirationSeconds": int(LIFETIME.total_seconds())}}
        answer = self.client.request("POST", SERVICE_ACCOUNTS.path(*account, "token"), body=request)
        return self.write_kubeconfig(f"{account.name}.kubeconfig", answer["status"]["token"], account.namespace)

    def write_kubeconfig(self, name: str, token: str, namespace: str = "default") -> Path:
        authority = base64.b64encode((self._folder / "ca.crt").read_bytes()).decode()
        cluster = {"server": f"https://{LOOPBACK}:{self.port}", "certificate-authority-data": authority}
        context = {"cluster": "sandbox", "user": "sandbox", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "kubegraft-sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "kubegraft-sandbox", "context": context}],
        }
        path = self._folder / name
        path.touch(mode=0o600)
        path.write_text(manifests.dump(config))
        return path

    def _write_credentials(self) -> str:
        token, authority = secrets.token_hex(16), issue_authority(utcnow(), LIFETIME)
        server = issue_leaf(authority, [LOOPBACK], utcnow(), LIFETIME)
        accounts = issue_authority(utcnow(), LIFETIME)  # only its key is wanted
        public = accounts.key.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        files = {
            "ca.crt": authority.certificate_pem,
            "server.crt": server.certificate_pem,
            "server.key": server.key_pem,
            "accounts.key": accounts.key_pem,
            "accounts.pub": public,
            "tokens.csv": f"{token},admin,admin,system:masters\n".encode(),
        }
        for name, contents in files.items():
            (self._folder / name).write_bytes(contents)
        return token
