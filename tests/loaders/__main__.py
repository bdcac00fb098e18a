"""`make loaders`: build the installers, and test the real agents in plain processes.

Both agents default to Lightrun's cloud, so pytest runs in a network that has nothing but loopback.
Arguments: [RUNTIME] [pytest's own].
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.e2e.host import building, obstacle
from tests.e2e.images import NODE_INSTALLER, PYTHON_INSTALLER, nodejs
from tests.loaders import pythons
from tests.loaders.installer import unpack
from tests.loaders.node_app import SUPPORTED, TOO_OLD

HERE = Path(__file__).parent


def prepare_node():
    for version in (TOO_OLD, *SUPPORTED):
        nodejs(version)


# For each runtime: its installer, and what fetches all else that its tests need while there is a network.
RUNTIMES = {
    "node": (NODE_INSTALLER, prepare_node),
    "python": (PYTHON_INSTALLER, pythons.fetch_all),
}


def main(arguments):
    if why := obstacle():
        print(f"Skipping the loaders' tests: {why}.")
        return 0
    runtimes = [arguments.pop(0)] if arguments and arguments[0] in RUNTIMES else list(RUNTIMES)
    files = [HERE / "test_installer.py", *(file for name in runtimes for file in sorted(HERE.glob(f"test_{name}*.py")))]
    with tempfile.TemporaryDirectory() as roots:
        for runtime in runtimes:
            image, prepare = RUNTIMES[runtime]
            prepare()
            with building() as builder:
                unpack(builder.archive(image), Path(roots, runtime))
        isolated = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        # The shell stays as the first process, to collect the orphans of applications that are killed.
        shell = ["bash", "-c", 'ip link set lo up && "$@"; exit', "-"]
        named = any(Path(argument.partition("::")[0]).is_file() for argument in arguments)
        # Much of each test is spent waiting for an agent's delayed start.
        pytest = [sys.executable, "-m", "pytest", "-n", "3", *arguments, *([] if named else files)]
        env = os.environ | {"INSTALLER_ROOTS": roots}
        return subprocess.run([*isolated, *shell, *pytest], env=env, check=False).returncode


sys.exit(main(sys.argv[1:]))
