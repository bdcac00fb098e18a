"""A Git repository, served over HTTP as GitOps tools expect."""

import gzip
import os
import subprocess

from kube import manifests

_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
_SETTINGS = ("-c", "user.name=test", "-c", "user.email=test@example.com")


class Repository:
    def __init__(self, folder, site):
        self.folder, self.url = folder, f"{site.url}/repo.git"
        self._git("init", "--initial-branch=main")
        self.commit()
        site.put("/repo.git/info/refs", self._advertise)
        site.put("/repo.git/git-upload-pack", self._upload)

    def commit(self, path="", *objects):
        """Commit the folder as it is, with these objects in one file. Returns the commit."""
        if path:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(manifests.dump_all(objects))
        self._git("add", "--all")
        self._git("commit", "--allow-empty", "--message=change")
        return self._git("rev-parse", "HEAD").decode().strip()

    def _advertise(self, _request):
        references = self._git("upload-pack", "--stateless-rpc", "--advertise-refs", ".")
        body = b"001e# service=git-upload-pack\n0000" + references
        return 200, {"Content-Type": "application/x-git-upload-pack-advertisement"}, body

    def _upload(self, request):
        wanted = gzip.decompress(request.body) if request.headers["Content-Encoding"] == "gzip" else request.body
        pack = self._git("upload-pack", "--stateless-rpc", ".", stdin=wanted)
        return 200, {"Content-Type": "application/x-git-upload-pack-result"}, pack

    def _git(self, *arguments, stdin=b""):
        command = ["git", *_SETTINGS, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=_ENV, input=stdin, capture_output=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout
