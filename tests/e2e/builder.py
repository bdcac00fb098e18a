"""Building images without a daemon or a registry, and keeping them until their sources change."""

import hashlib
import inspect
import os
import ssl
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


def sh(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, timeout=1800, **options)


@dataclass(frozen=True)
class Recipe:
    make: Callable
    """Is given the Builder and an empty folder. A change to its own text counts as one to the sources."""
    sources: Sequence[Path] = ()
    bases: Sequence[str] = ()


class Builder:
    def __init__(self, home, tools, debs, recipes):
        self.debs, self._recipes, self._archives = debs, recipes, home / "archives"
        self._archives.mkdir(exist_ok=True)
        (policy := home / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
        helpers = [str(each.parent) for each in tools.parent.rglob("netavark") if each.is_file()]
        (config := home / "containers.conf").write_text(f"[engine]\nhelper_binaries_dir = {helpers}\n")
        (registries := home / "registries.conf").touch()
        self._env = os.environ | {"CONTAINERS_CONF": str(config), "CONTAINERS_REGISTRIES_CONF": str(registries)}
        storage = [f"--root={home}/storage", f"--runroot={home}/storage-run", "--storage-driver=vfs"]
        self._buildah, self._policy = [tools / "buildah", *storage], f"--signature-policy={policy}"

    def archive(self, image):
        """The image as a file, rebuilt only if its own recipe, sources or bases have changed."""
        recipe = self._recipes[image]
        digest = hashlib.sha256(f"{image}{inspect.getsource(recipe.make)}".encode())
        for base in recipe.bases:
            digest.update(self.archive(base).name.encode())
        for file in sorted(each for source in recipe.sources for each in (source, *source.rglob("*"))):
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(file.name.encode() + file.read_bytes())
        stem = image.removeprefix("localhost/").partition(":")[0]
        archive = self._archives / f"{stem}.{digest.hexdigest()[:12]}.tar"
        if not archive.exists():
            print(f"Building {image}", flush=True)
            for stale in self._archives.glob(f"{stem}.*"):
                stale.unlink()
            with tempfile.TemporaryDirectory() as context:
                recipe.make(self, Path(context))
            partial = archive.with_suffix(".partial")
            self._run("push", self._policy, "--quiet", image, f"docker-archive:{partial}:{image}")
            partial.rename(archive)
            self._run("rmi", "--prune")
        return archive

    def build(self, image, context, *flags):
        limits = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]
        self._run("bud", self._policy, "--isolation=chroot", "--pull=never", *limits, *flags, "-t", image, context)

    def build_online(self, image, context, *flags):
        """The host's CA bundle is lent to the build, for a host behind a proxy."""
        bundle = "/etc/ssl/certs/ca-certificates.crt"
        self.build(image, context, *flags, f"--volume={ssl.get_default_verify_paths().cafile or bundle}:{bundle}:ro")

    def _run(self, *arguments):
        sh(*self._buildah, *arguments, env=self._env, stdout=subprocess.DEVNULL)
