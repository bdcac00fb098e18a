"""Node.js applications, run as a container would run them once the installer has finished."""

import os
import shutil
import signal
import subprocess
import tempfile
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.e2e.images import nodejs
from tests.loaders.installer import Installer
from tests.support.waiting import TIMEOUT, eventually

SOURCES = Path(__file__).parent / "node"
USUAL, SUPPORTED, TOO_OLD = 22, (16, 18, 20, 22, 24), 14
LEFT_OUT = "kubegraft: the Lightrun agent is left out: "

# Node.js is mounted into the pod, because its cache may be in a home folder that other users cannot enter.
_CONTAINER = """
node=$1 pod=$2 mounts=$3; shift 3
mount --bind "$node" "$pod/node"
eval "$mounts"
exec setpriv --reuid=4321 --regid=4321 --clear-groups "$@"
"""


class Process:
    def __init__(self, command, cwd, env):
        self._files = [tempfile.NamedTemporaryFile(), tempfile.NamedTemporaryFile()]  # noqa: SIM115
        stdout, stderr = self._files
        self.popen = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, start_new_session=True
        )

    @property
    def stdout(self):
        return Path(self._files[0].name).read_text()

    @property
    def stderr(self):
        return Path(self._files[1].name).read_text()

    def get(self):
        """Ask a service, at the port that it printed first."""
        port = eventually(lambda: self.stdout.splitlines()[0])
        with urllib.request.urlopen(f"http://127.0.0.1:{port}", timeout=TIMEOUT) as response:
            return response.read().decode()

    def wait(self):
        return self.popen.wait(TIMEOUT)

    def finish(self):
        """Close its input, and return its exit status."""
        self.popen.stdin.close()
        return self.wait()

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.finish()
        print(self.stdout, self.stderr)  # pytest shows it if the test failed
        for file in self._files:
            file.close()


class Pod(ExitStack):
    """The applications of SOURCES in `app`, and the installer's result in `agent`."""

    def __init__(self, folder, server):
        super().__init__()
        self.folder, self.server, self._installer = folder, server, Installer("node", folder / "volume")
        self.app, self.agent = shutil.copytree(SOURCES, folder / "app"), self._installer.agent
        self.option = f"--require={self.agent}/lightrun-loader.cjs"
        (folder / "node").mkdir()
        (folder / "tmp").mkdir()
        (folder / "tmp").chmod(0o1777)

    def install(self, server=None, **settings):
        self._installer.install(server or self.server, **settings)

    def write(self, name, text):
        (self.app / name).parent.mkdir(parents=True, exist_ok=True)
        (self.app / name).write_text(text)

    def start(self, *command, version=USUAL, cwd=None, mounts="", plain=False, **env):
        """As another user than the installer's. `plain` is the control: the agent without our loader."""
        if not self.agent.exists():
            self.install()
        usual = {
            "PATH": f"{self.folder}/node/bin:/usr/bin:/bin",
            "HOME": f"{self.folder}/tmp",
            "TMPDIR": f"{self.folder}/tmp",
            "NODE_OPTIONS": f"--require={self.app}/plain-loader.cjs" if plain else self.option,
            "OPENSSL_CONF": "/dev/null",  # conda-forge's builds look in the cache
            "AGENT": str(self.agent),
        }
        container = ["unshare", "--mount", "sh", "-ec", _CONTAINER, "-", nodejs(version).parent, self.folder, mounts]
        process = Process([*container, *command], cwd or self.app, usual | env)
        self.callback(process.close)
        return process

    def logs(self):
        return "".join(file.read_text() for file in self.agent.glob("logs/*/*.log"))


def registered(server):
    """The one agent, once it asks for breakpoints."""
    (agent,) = eventually(server.polling)
    return agent


def snapshot(server, service, name="service.cjs"):
    """The variables at the line of a service that is marked as the breakpoint."""
    agent, lines = registered(server), (SOURCES / name).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith("// breakpoint"))
    server.set_breakpoint(agent, name, number)
    variables = eventually(lambda: service.get() == "42" and agent.variables())
    return {name: variables[name] for name in ("quantity", "total")}
