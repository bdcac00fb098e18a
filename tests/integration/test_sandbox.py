"""`kubegraft sandbox` as a user runs it."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.space import kubegraft
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def processes_mentioning(text):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text.encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_text())
    return found


def test_it_runs_a_command_with_its_own_cluster_and_returns_its_status(binaries, tmp_path):
    (own := tmp_path / "config").write_text("the user's own, which is not even YAML: [")
    env = os.environ | {
        "KUBECONFIG": str(own),
        "KUBEGRAFT_KUBECONFIG": str(own),
        "HELM_KUBEAPISERVER": "not a URL",
        "KUBEGRAFT_LOG_FORMAT": "text",
        "KUBEGRAFT_SANDBOX_BINARIES": str(binaries),
    }
    script = 'set -e; echo "$KUBEGRAFT_SANDBOX_DIR"; kubectl get lrja -A; helm list; '
    script += 'cat "$KUBEGRAFT_SANDBOX_DIR"/controller.log; exit 7'
    done = kubegraft(env, "sandbox", "--", "sh", "-c", script, check=False, timeout=200)
    assert done.returncode == 7, done.stderr
    folder = done.stdout.splitlines()[0]
    assert "] elected" in done.stdout, "the log format was passed through"
    assert own.read_text().endswith("[")
    assert not Path(folder).exists()
    eventually(lambda: processes_mentioning(folder) == [])


def test_its_shell_skips_start_up_files_and_nothing_is_left_even_if_it_is_killed(binaries, tmp_path):
    (start_up := tmp_path / ".bashrc").write_text("export KUBECONFIG=/production/config")
    env = os.environ | {"SHELL": "/bin/bash", "HOME": str(tmp_path), "BASH_ENV": str(start_up)}
    command = [sys.executable, "-m", "kubegraft", "sandbox", f"--sandbox-binaries={binaries}"]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as sandbox:
        print('dirname "$KUBECONFIG"', file=sandbox.stdin, flush=True)
        folder = sandbox.stdout.readline().strip()
        assert "kubegraft-sandbox-" in folder
        assert len(processes_mentioning(folder)) >= 6
        sandbox.kill()
    eventually(lambda: processes_mentioning(folder) == [] and not Path(folder).exists())


def test_a_folder_without_the_programs_is_reported(tmp_path):
    done = kubegraft(os.environ, "sandbox", f"--sandbox-binaries={tmp_path}", "true", check=False)
    assert done.returncode == 1
    assert "has no executable etcd, kube-apiserver" in done.stderr
