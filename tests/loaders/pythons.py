"""The interpreters and libraries of the Python loader's tests, fetched once."""

import shutil
from pathlib import Path

from kubegraft.sandbox.binaries import BinarySettings, fetch
from tests.e2e.builder import sh
from tests.e2e.images import PYTHON_INSTALLER, ROOT

CACHE = BinarySettings().cache
SUPPORTED = ("3.10", "3.11", "3.12")
UNSUPPORTED = ("3.9", "3.13")
DEFAULT = "3.12"
LIBRARIES = {
    "servers": ("flask", "gunicorn", "gevent", "uvicorn"),
    "agent": (f"lightrun=={PYTHON_INSTALLER.rpartition(':')[2]}",),
}


def interpreter(version):
    return fetch(CACHE, f"python-{version}", [f"python={version}", "pip"]) / "python"


def libraries(name):
    """A folder with those packages and their dependencies, for the default interpreter."""
    folder = CACHE / f"python-{DEFAULT}-{'-'.join(LIBRARIES[name])}"
    if not folder.exists():
        shutil.rmtree(partial := Path(f"{folder}.partial"), ignore_errors=True)
        options = ["--quiet", "--root-user-action=ignore"]
        if name != "agent":  # which has pins of its own, and an older google-re2 than kubegraft's among them
            options.append(f"--constraint={ROOT}/requirements/dev.txt")
        sh(interpreter(DEFAULT), "-m", "pip", "install", *options, f"--target={partial}", *LIBRARIES[name])
        partial.rename(folder)
    return folder


def fetch_all():
    for version in SUPPORTED + UNSUPPORTED:
        interpreter(version)
    for name in LIBRARIES:
        libraries(name)
