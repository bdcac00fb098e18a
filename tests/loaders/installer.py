"""Running an installer's image as an init container would be run, with chroot for a container runtime."""

import json
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.support.lightrun_server import KEY
from tests.support.waiting import TIMEOUT

_CONTAINER = """
root=$1 volume=$2 secret=$3 user=$4; shift 4
mount --bind -o ro "$root" "$root"
mount --bind /dev/null "$root/dev/null"
mount --bind "$volume" "$root/tmp"
mount --bind -o ro "$secret" "$root/etc/lightrun/secret"
exec /usr/sbin/chroot --userspec="$user" --groups= "$root" "$@"
"""


def unpack(archive, folder):
    """Into `folder`/root, beside the image's configuration. An installer's layers delete nothing."""
    (root := folder / "root").mkdir(parents=True)
    with tarfile.open(archive) as image:
        (manifest,) = json.load(image.extractfile("manifest.json"))
        (folder / "image.json").write_bytes(image.extractfile(manifest["Config"]).read())
        for layer in manifest["Layers"]:
            subprocess.run(["tar", "-xC", root], input=image.extractfile(layer).read(), check=True, timeout=TIMEOUT)
    for mount_point in ("dev", "etc/lightrun/secret"):
        (root / mount_point).mkdir(parents=True, exist_ok=True)
    (root / "dev/null").touch()


def built_runtimes():
    roots = os.environ.get("INSTALLER_ROOTS")
    return sorted(each.name for each in Path(roots).iterdir()) if roots else []


def metadata(name="", tags=()):
    return json.dumps({"registration": {"displayName": name, "tags": [{"name": tag} for tag in tags]}})


class Installer:
    def __init__(self, runtime, volume):
        """`volume` is made here, and stands for the pod's emptyDir."""
        folder = Path(os.environ["INSTALLER_ROOTS"], runtime)
        self.root, self.image = folder / "root", json.loads((folder / "image.json").read_text())["config"]
        self.runtime = runtime
        self.volume, self.agent = volume, volume / "agent"
        (volume / "cm").mkdir(parents=True)
        volume.chmod(0o777)

    def run(self, env, settings, secret, user=None, command=None):
        """With exactly these variables, files in /tmp/cm and files of the Secret. The last are for group 0 alone."""
        for file in (self.volume / "cm").iterdir():
            file.unlink()
        for name, text in settings.items():
            (self.volume / "cm" / name).write_text(text)
        with tempfile.TemporaryDirectory() as mounted:
            Path(mounted).chmod(0o755)
            for name, text in secret.items():
                Path(mounted, name).write_text(text)
                Path(mounted, name).chmod(0o440)
            arguments = [
                self.root,
                self.volume,
                mounted,
                user or f"{self.image['User']}:0",
                *(command or self.image["Cmd"]),
            ]
            contained = ["unshare", "--mount", "sh", "-ec", _CONTAINER, "-", *arguments]
            env = {"PATH": "/usr/bin:/bin"} | env
            return subprocess.run(contained, env=env, capture_output=True, text=True, timeout=TIMEOUT, check=False)

    def install(self, server, *, config="", name="", tags=(), pin=None, **env):
        """For a stand-in server, whose CA is trusted unless LIGHTRUN_CA says otherwise."""
        result = self.run(
            {"LIGHTRUN_SERVER": server.address, "LIGHTRUN_CA": server.ca_pem} | env,
            {"agent.config": config, "agent.metadata.json": metadata(name, tags)},
            {"lightrun_key": KEY, "pinned_cert_hash": pin or server.pin},
        )
        assert result.returncode == 0, result.stderr
        return self.agent
