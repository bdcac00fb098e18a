"""`make e2e`: fetch the node's programs, build the images, and run pytest on a one-node cluster."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from kubegraft.sandbox.binaries import BinarySettings, locate
from tests.e2e.host import DEBS, HOME, building, locked, node_tools, obstacle
from tests.e2e.images import RECIPES

HERE = Path(__file__).parent


def link_archives(folder):
    folder.mkdir(parents=True)
    with building() as builder:
        for archive in map(builder.archive, RECIPES):
            (folder / archive.name).hardlink_to(archive)
    return sorted(folder.iterdir())


def main(arguments):
    if why := obstacle():
        print(f"Skipping the end-to-end suite: {why}.")
        return 0
    with locked("node.lock"):
        shutil.rmtree(state := HOME / "node", ignore_errors=True)
        archives = link_archives(state / "images")
        path = [locate(BinarySettings()), node_tools(), DEBS / "usr/bin", "/usr/sbin", os.environ["PATH"]]
        env = os.environ | {
            "PATH": os.pathsep.join(map(str, path)),
            "NODE_STATE": str(state),
            "NODE_CNI": str(DEBS / "usr/lib/cni"),
            "NODE_IMAGES": os.pathsep.join(map(str, archives)),
        }
        isolated = ["unshare", "--mount", "--net", "--pid", "--uts", "--ipc", "--fork", "--mount-proc", "--kill-child"]
        pytest = [sys.executable, "-m", "pytest", "-v", "--timeout=600", *(arguments or [HERE])]
        return subprocess.run([*isolated, "bash", HERE / "node.sh", *pytest], env=env, check=False).returncode


sys.exit(main(sys.argv[1:]))
