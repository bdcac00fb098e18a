"""`make interop`: run kubegraft beside the real programs that its users have. Arguments are pytest's.

Most of them listen on every address, and some call home, so pytest gets a network of its own. It
has nothing but loopback, to which the addresses of Services lead too.
"""

import subprocess
import sys
from pathlib import Path

from kubegraft.sandbox.binaries import BinarySettings, locate
from kubegraft.sandbox.control_plane import SERVICE_RANGE
from tests.interop.peers import from_conda_forge


def main(arguments):
    locate(BinarySettings())
    from_conda_forge()
    network = f"ip link set lo up && ip route add local {SERVICE_RANGE} dev lo"
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", f'{network} && exec "$@"', "-"]
    named = any(Path(argument.partition("::")[0]).is_file() for argument in arguments)
    pytest = [sys.executable, "-m", "pytest", "-rs", *arguments, *([] if named else [Path(__file__).parent])]
    return subprocess.run([*isolated, *pytest], check=False).returncode


sys.exit(main(sys.argv[1:]))
