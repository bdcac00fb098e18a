"""The images that the node runs, built without a daemon or a registry."""

import hashlib
import os
import platform
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = Path(__file__).parent / "images"

KUBEGRAFT = "localhost/kubegraft:0.1.0"
BUSYBOX = "localhost/busybox:1"
INSTALLER = "localhost/stand-in-installer:1"
UNLOADABLE = "localhost/unloadable-installer:1"
JAVA = "localhost/java-app:1"
JAVA_WITH_OPTIONS = "localhost/java-app-with-options:1"
_BASE = "localhost/debian-python:1"


def sh(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, timeout=1800, **options)


class Builder:
    def __init__(self, home, tools, debs):
        self._home, self._debs = home, debs
        (policy := home / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
        helpers = [str(each.parent) for each in tools.parent.rglob("netavark") if each.is_file()]
        (config := home / "containers.conf").write_text(f"[engine]\nhelper_binaries_dir = {helpers}\n")
        (registries := home / "registries.conf").touch()
        self._env = os.environ | {"CONTAINERS_CONF": str(config), "CONTAINERS_REGISTRIES_CONF": str(registries)}
        storage = [f"--root={home}/storage", f"--runroot={home}/storage-run", "--storage-driver=vfs"]
        self._buildah, self._policy = [tools / "buildah", *storage], f"--signature-policy={policy}"

    def archives(self):
        """Every image as a file, rebuilt only if its sources have changed."""
        shipped = [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")]
        self._cached(_BASE, [], self._base)
        return [
            self._cached(BUSYBOX, [], self._busybox),
            self._cached(INSTALLER, [SOURCES / "installer"], self._installer),
            self._cached(UNLOADABLE, [SOURCES / "installer"], self._unloadable),
            self._cached(JAVA, [SOURCES / "java"], self._java),
            self._cached(JAVA_WITH_OPTIONS, [SOURCES / "java"], self._java_with_options),
            self._cached(KUBEGRAFT, [ROOT / name for name in ("Dockerfile", *shipped)], self._kubegraft),
        ]

    def _cached(self, image, sources, build):
        files = sorted(each for source in sources for each in (source, *source.rglob("*")) if each.is_file())
        contents = (each.read_bytes() for each in (Path(__file__), *files) if "__pycache__" not in each.parts)
        stem = image.removeprefix("localhost/").partition(":")[0]
        archive = self._home / f"{stem}.{hashlib.sha256(b''.join(contents)).hexdigest()[:12]}.tar"
        if not archive.exists():
            print(f"Building {image}", flush=True)
            for stale in self._home.glob(f"{stem}.*"):
                stale.unlink()
            with tempfile.TemporaryDirectory() as context:
                build(Path(context))
            partial = archive.with_suffix(".partial")
            self._run("push", self._policy, "--quiet", image, f"docker-archive:{partial}:{image}")
            partial.rename(archive)
            self._run("rmi", "--prune")
        return archive

    def _run(self, *arguments):
        sh(*self._buildah, *arguments, env=self._env, stdout=subprocess.DEVNULL)

    def _build(self, image, context, *flags):
        limits = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]
        self._run("bud", self._policy, "--isolation=chroot", "--pull=never", *limits, *flags, "-t", image, context)

    def _base(self, context):
        """Stands in for python:3.11-slim."""
        suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
        packages = "--include=python3,python3-venv,ca-certificates,libstdc++6"
        sh("mmdebstrap", "--quiet", "--variant=essential", packages, suite, context / "root.tar")
        (context / "Containerfile").write_text("FROM scratch\nADD root.tar /\n")
        self._build(_BASE, context)

    def _busybox(self, context):
        (folder := context / "root/bin").mkdir(parents=True)
        (context / "root/tmp").mkdir()
        (context / "root/tmp").chmod(0o1777)
        program = shutil.copy(next(self._debs.glob("**/bin/busybox")), folder)
        for applet in set(sh(program, "--list", capture_output=True, text=True).stdout.split()) - {"busybox"}:
            (folder / applet).symlink_to("busybox")
        (context / "Containerfile").write_text('FROM scratch\nCOPY root /\nENV PATH=/bin\nCMD ["sleep", "infinity"]\n')
        self._build(BUSYBOX, context)

    def _installer(self, context):
        shutil.copytree(SOURCES / "installer", context, dirs_exist_ok=True)
        sh("gcc", "-shared", "-fPIC", "-o", "lightrun_agent.so", "agent.c", cwd=context)
        self._build(INSTALLER, context)

    def _unloadable(self, context):
        """The installer works, but what it delivers is no library."""
        shutil.copytree(SOURCES / "installer", context, dirs_exist_ok=True)
        (context / "lightrun_agent.so").write_text("built for another processor")
        self._build(UNLOADABLE, context)

    def _java(self, context):
        shutil.copytree(SOURCES / "java", context, dirs_exist_ok=True)
        jdk = Path("/usr/lib/jvm/default-java/bin")
        sh(jdk / "javac", "Main.java", cwd=context)
        sh(jdk / "jlink", "--add-modules=java.base", "--output=runtime", cwd=context)
        self._build(JAVA, context)

    def _java_with_options(self, context):
        (context / "Containerfile").write_text(f"FROM {JAVA}\nENV JAVA_TOOL_OPTIONS=-Dflavour=image\n")
        self._build(JAVA_WITH_OPTIONS, context)

    def _kubegraft(self, _context):
        """The real Dockerfile. The host's CA bundle is lent to the build, for a host behind a proxy."""
        bundle = "/etc/ssl/certs/ca-certificates.crt"
        lent = f"--volume={ssl.get_default_verify_paths().cafile or bundle}:{bundle}:ro"
        self._build(KUBEGRAFT, ROOT, f"--build-arg=BUILD_IMAGE={_BASE}", lent)
