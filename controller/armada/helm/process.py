"""Running helm as a ServiceAccount, such that it cannot outlive the term or the controller, or outgrow the budget."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

import orjson

from controller.runtime.context import Context
from controller.runtime.failures import Cancelled, Failure
from controller.runtime.memory import MIB
from controller.runtime.term import Term
from kube.client import Client
from kube.kubeconfig import proxy_of
from kube.objects import Obj

MAX_OUTPUT = 32 * MIB
MAX_ERRORS = 256 * 1024
# Most runs end this soon by themselves, which is better than one stopped halfway through applying.
FINISH_SECONDS = 3
TERMINATE_SECONDS = 3
TOKEN_SECONDS = 30

# Its input closes however we end. It then takes the folder and its whole process group with it.
_REAPER = 'read -r _; rm -rf -- "$0"; kill -s KILL 0'


class Finished(NamedTuple):
    ok: bool
    output: str
    errors: str


class Workspace:
    """A private folder and process group for the helm runs of one action."""

    def __init__(self, client: Client, term: Term, context: Context) -> None:
        if not client.acting_as:
            raise ValueError("helm never runs with the operator's own rights")
        self._client, self._term, self._cancelled, self._memory = client, term, context.cancelled, context.memory

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="kubegraft-helm-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", _REAPER, self.folder], stdin=subprocess.PIPE, env={"PATH": os.defpath}, process_group=0
        )
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self._reaper.pid, signal.SIGKILL)
        self._reaper.communicate()
        self._scratch.cleanup()

    def run(self, command: Sequence[str], *, seconds: float, stdin: bytes = b"", capture: bool = False) -> Finished:
        """Output is dropped unless it is asked for: it holds values and rendered Secrets."""
        if self._cancelled():
            raise Cancelled
        self._term.check()
        self._write_credentials()
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            given.write(stdin)
            given.seek(0)
            try:
                child = subprocess.Popen(
                    command,
                    env=self._environment(),
                    cwd=self.folder,
                    stdin=given,
                    stdout=output if capture else subprocess.DEVNULL,
                    stderr=errors,
                    process_group=self._reaper.pid,
                )
            except OSError as error:
                message = f"cannot run {command[0]}: {error.strerror}; set KUBEGRAFT_HELM_BINARY"
                raise Failure("InitFailed", message) from None
            try:
                in_time = self._supervise(child, seconds)
            finally:
                self._stop(child)
            if not in_time:
                return Finished(False, "", f"Error: helm was stopped after {seconds:g} s")
            if child.returncode < 0:
                cause = f"helm was ended by signal {-child.returncode}; is the controller's memory limit too low?"
                return Finished(False, "", f"Error: {cause}")
            if output.seek(0, os.SEEK_END) > MAX_OUTPUT:
                return Finished(False, "", f"Error: helm printed more than {MAX_OUTPUT} bytes")
            return Finished(child.returncode == 0, _tail(output, MAX_OUTPUT), _tail(errors, MAX_ERRORS))

    def _supervise(self, child: subprocess.Popen[bytes], seconds: float) -> bool:
        began = refreshed = busy = time.monotonic()
        used = 0
        while child.poll() is None:
            now = time.monotonic()
            self._term.check()
            if now - began > FINISH_SECONDS and (self._cancelled() or self._term.stopping.is_set()):
                raise Cancelled
            if now - began > seconds:
                return False
            if now - refreshed > TOKEN_SECONDS:
                self._write_credentials()
                refreshed = now
            before, used = used, self._memory.cover(child.pid)
            if abs(used - before) > MIB:
                busy = time.monotonic()
            time.sleep(0.02 if time.monotonic() - busy < FINISH_SECONDS else 0.1)
        return True

    def _stop(self, child: subprocess.Popen[bytes]) -> None:
        """Asked first, helm records the revision as failed. Without the Lease it may not even do that."""
        if self._term.remaining > 0:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(min(TERMINATE_SECONDS, self._term.remaining))
        child.kill()
        child.wait()

    def _environment(self) -> dict[str, str]:
        homes = {f"HELM_{name.upper()}_HOME": str(self.folder / name) for name in ("cache", "config", "data")}
        return homes | {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "KUBECONFIG": str(self.folder / "kubeconfig"),
            "GOMAXPROCS": "2",  # Go sizes itself for the node's cores, not the pod's
            "GOMEMLIMIT": str(self._memory.capacity * 3 // 4),  # it collects harder before it is out of memory
        }

    def _write_credentials(self) -> None:
        """The token has a file of its own, which helm reads again every minute, so a long run survives rotation."""
        header = self._client.configuration.auth_settings().get("BearerToken", {}).get("value") or ""
        token = self.folder / "token"
        for path, content in (
            (token, header.rpartition(" ")[2].encode()),
            (self.folder / "kubeconfig", orjson.dumps(kubeconfig(self._client, token if header else None))),
        ):
            draft = path.with_suffix(".new")
            draft.touch(mode=0o600)
            draft.write_bytes(content)
            draft.replace(path)


def kubeconfig(client: Client, token_file: Path | None) -> Obj:
    """The client's own way in, whether that came from a pod or from a kubeconfig."""

    def located(path: str | Path | None) -> str | None:
        return str(Path(path).absolute()) if path else None

    configuration = client.configuration
    cluster = {
        "server": configuration.host,
        "certificate-authority": located(configuration.ssl_ca_cert) if configuration.verify_ssl else None,
        "insecure-skip-tls-verify": not configuration.verify_ssl,
        "tls-server-name": configuration.tls_server_name,
    }
    user = {
        "as": client.acting_as and client.acting_as.user,
        "tokenFile": located(token_file),
        "client-certificate": located(configuration.cert_file),
        "client-key": located(configuration.key_file),
    }
    if proxy := proxy_of(client.pool):
        cluster["proxy-url"] = proxy
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "default",
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "clusters": [{"name": "default", "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": "default", "user": {key: value for key, value in user.items() if value}}],
    }


def _tail(file: IO[bytes], limit: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - limit))
    return file.read().decode(errors="replace")
