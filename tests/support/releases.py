"""Earlier releases, unpacked from the repository's history."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Add each release. Never remove one.
RELEASES = {"0.1.0": "00415ef"}


def unpack(version, folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASES[version]], capture_output=True, timeout=60)
    assert not archive.returncode, f"{archive.stderr.decode()}These tests need the history: git fetch --unshallow"
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True, timeout=60)
    return folder


def importing_from(tree, env=os.environ):
    """An environment in which Python takes kubegraft from that folder instead of the installed copy."""
    return {**env, "PYTHONPATH": str(tree)}
