"""A pod in miniature: the real installer fills a volume, and Python runs beside it as another user."""

import ast
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.e2e.images import PYTHON_BREAKPOINT, SOURCES
from tests.loaders import pythons
from tests.loaders.installer import Installer
from tests.support.lightrun_server import KEY
from tests.support.waiting import TIMEOUT, eventually

LEFT_OUT = "kubegraft: the Lightrun agent is left out: "
USER = 4321
# What a snapshot of `price(6)` holds.
VARIABLES = {"quantity": "6", "total": "42"}
# The cache is usually in root's home, which that user cannot enter.
_CONTAINER = f"""
mount --bind -o ro "$1" "$2"; shift 2
eval "$SETUP"; unset SETUP
exec setpriv --reuid={USER} --regid={USER} --clear-groups "$@"
"""


class PythonPod(ExitStack):
    """Kills its processes when its `with` block ends."""

    def __init__(self, folder, server):
        super().__init__()
        self.folder, self.server, self.app = folder, server, folder / "app"
        self._installer, self._cache = Installer("python", folder / "volume"), folder / "cache"
        self._cache.mkdir()
        self.agent = self._installer.agent
        self.loader = str(self.agent / "lightrun-loader")
        for source in (SOURCES / "python", Path(__file__).parent / "python_apps"):
            shutil.copytree(source, self.app, dirs_exist_ok=True)

    def install(self, **options):
        self._installer.install(self.server, **options)

    def write(self, name, text):
        (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def libraries(self, name):
        return self._mounted(pythons.libraries(name))

    def python(self, version=pythons.DEFAULT):
        return self._mounted(pythons.interpreter(version))

    def start(self, *arguments, version=pythons.DEFAULT, path="{L}", cwd=None, setup="", under=(), **env):
        """Python, by default running console.py. `path` is PYTHONPATH, and `setup` is shell that root runs first."""
        if not self.agent.exists():
            self.install()
        env |= {"PATH": "/usr/sbin:/usr/bin:/bin", "SETUP": setup}
        if path is not None:
            env["PYTHONPATH"] = path.format(L=self.loader)
        container = ["unshare", "--mount", *under, "sh", "-ec", _CONTAINER, "-", pythons.CACHE, self._cache]
        command = [*container, self.python(version), *(arguments or [self.app / "console.py"])]
        return self.enter_context(Process(command, env, cwd or self.app))

    def start_plain(self, *arguments, path="", pin=None, **options):
        """The control, with the same agent and none of our loader."""
        settings = {
            "com_lightrun_server": f"https://{self.server.address}",
            "company_key": KEY,
            "pinned_certs": pin or self.server.pin,
            "agent_log_target_dir": f"{self.agent}/logs/",
        }
        path = ":".join(filter(None, [f"{self.app}/plain", str(self.libraries("agent")), path]))
        return self.start(*arguments, path=path, PLAIN_SETTINGS=repr(settings), **options)

    def registration(self, pid):
        """Waits until that process asks for breakpoints."""
        return eventually(lambda: {agent.debuggee["pid"]: agent for agent in self.server.polling()}[pid])

    def set_breakpoint(self, agent, path=PYTHON_BREAKPOINT[0], line=PYTHON_BREAKPOINT[1], **fields):
        """Waits for the agent's verdict, and returns that."""
        before = len(agent.reports)
        self.server.set_breakpoint(agent, path, line, **fields)
        return eventually(lambda: agent.reports[before]["status"])

    def snapshot(self, process, **where):
        """The variables that console.py's agent reports from one call of `price`."""
        agent = self.registration(process.pid)
        status = self.set_breakpoint(agent, **where)
        assert not status["isError"], status
        assert process.ask("price(6)") == 42
        return eventually(agent.variables)

    def log(self):
        return "".join(file.read_text() for file in sorted((self.agent / "logs").iterdir()))

    def _mounted(self, path):
        return self._cache / path.relative_to(pythons.CACHE)


class Process:
    def __init__(self, command, env, cwd):
        self._files = tempfile.TemporaryDirectory()
        self._out, self._err = Path(self._files.name, "out"), Path(self._files.name, "err")
        with self._out.open("a") as out, self._err.open("a") as err:
            self._popen = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=out, stderr=err, start_new_session=True
            )
        self.pid, self.send_signal, self.poll = self._popen.pid, self._popen.send_signal, self._popen.poll

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.end()
        print(f"Process {self.pid} printed:\n{self.stdout}\n{self.stderr}")
        self._files.cleanup()

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def send(self, code, mode="exec"):
        """To console.py, as are `ask` and `run`."""
        self._popen.stdin.write(f"{mode} {code!r}\n".encode())
        self._popen.stdin.flush()

    def ask(self, expression):
        self.send(f"('answer', {(mark := os.urandom(4).hex())!r}, ({expression}))", "eval")
        answer = eventually(lambda: [line for line in self.stdout.split("\n")[:-1] if mark in line] or self._ended())
        assert isinstance(answer, list), self.stderr
        return ast.literal_eval(answer[0])[2]

    def run(self, code):
        self.send(code)
        self.ask("None")

    def wait(self):
        return self._popen.wait(TIMEOUT)

    def end(self):
        """Closes its input, and returns the exit status."""
        with suppress(BrokenPipeError):
            self._popen.stdin.close()
        return self.wait()

    def _ended(self):
        return self.poll() is not None
