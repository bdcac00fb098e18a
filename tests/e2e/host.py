"""What the suites that run real images need of the host."""

import fcntl
import os
import platform
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from kubegraft.sandbox.binaries import BinarySettings, fetch
from tests.e2e.builder import Builder, sh
from tests.e2e.images import RECIPES

HOME = BinarySettings().cache / "e2e"
DEBS = HOME / "debs"
# What the host needs, by a file that shows it to be there.
HOST_PACKAGES = {
    "iproute2": "/bin/ip",
    "nftables": "/usr/sbin/nft",
    "mmdebstrap": "/usr/bin/mmdebstrap",
    "openssl": "/usr/bin/openssl",
    "gcc": "/usr/bin/gcc",
    "libc6-dev": "/usr/include/stdio.h",
    "default-jdk-headless": "/usr/lib/jvm/default-java/bin/jlink",
    "maven": "/usr/bin/mvn",
}
# Only unpacked: installing containerd would start it as a service.
NODE_PACKAGES = ("containerd", "containernetworking-plugins", "busybox-static")


def obstacle():
    if sys.platform != "linux" or os.geteuid() != 0:
        return "it builds and runs containers, which takes root on Linux"
    if platform.freedesktop_os_release().get("ID") != "debian":
        return "it builds its node and images from Debian's packages, which takes a Debian host"
    return None


def _provision(debs):
    missing = [package for package, proof in HOST_PACKAGES.items() if not Path(proof).exists()]
    if missing or not debs.exists():
        sh("apt-get", "update", "-qq")
    if missing:
        env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        sh("apt-get", "install", "-y", "-qq", "--no-install-recommends", *missing, env=env, stdout=subprocess.DEVNULL)
    if not debs.exists():
        shutil.rmtree(partial := debs.with_suffix(".partial"), ignore_errors=True)
        partial.mkdir()
        sh("apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root", *NODE_PACKAGES, cwd=partial)
        for package in partial.glob("*.deb"):
            sh("dpkg", "-x", package, partial)
        partial.rename(debs)


def node_tools():
    return fetch(BinarySettings().cache, "node-tools", ["buildah", "netavark", "crun"])


@contextmanager
def locked(name):
    """Every checkout on the host shares HOME."""
    HOME.mkdir(parents=True, exist_ok=True)
    with (HOME / name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def building():
    """A Builder. Another checkout may replace its archives as soon as this ends."""
    with locked("lock"):
        _provision(DEBS)
        yield Builder(HOME, node_tools(), DEBS, RECIPES)
