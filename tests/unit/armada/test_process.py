import os
import threading
from pathlib import Path

import orjson
import pytest
import urllib3
from kubernetes.client import Configuration

from controller.armada.helm.process import Workspace
from controller.runtime.context import Context
from controller.runtime.failures import Cancelled
from controller.runtime.term import Term, TermEnded
from kube.client import Client
from kube.kubeconfig import Impersonation
from tests.support.waiting import eventually


@pytest.fixture
def client():
    configuration = Configuration(host="https://127.0.0.1:1", api_key={"BearerToken": "bearer first"})
    configuration.ssl_ca_cert = "/ca.crt"
    return Client(configuration, urllib3.PoolManager(), acting_as=Impersonation("system:serviceaccount:a:b"))


def test_helm_gets_the_current_token_by_file_and_none_of_our_environment(client, monkeypatch):
    monkeypatch.setenv("HELM_DRIVER", "memory")
    with Workspace(client, Term(), Context.unlimited()) as workspace:
        assert "HELM_DRIVER" not in workspace.run(["env"], seconds=60, capture=True).output
        client.configuration.api_key["BearerToken"] = "bearer second"
        config = orjson.loads(workspace.run(["sh", "-c", 'cat "$KUBECONFIG"'], seconds=60, capture=True).output)
        user = config["users"][0]["user"]
        assert (user["as"], Path(user["tokenFile"]).read_text()) == ("system:serviceaccount:a:b", "second")
        assert config["clusters"][0]["cluster"] == {"server": "https://127.0.0.1:1", "certificate-authority": "/ca.crt"}
    assert not workspace.folder.exists()


def test_a_run_is_bounded(client):
    with Workspace(client, Term(), Context.unlimited()) as workspace:
        assert workspace.run(["sleep", "600"], seconds=0.05) == (False, "", "Error: helm was stopped after 0.05 s")


@pytest.mark.parametrize("end", [Term.end, lambda term: term.stopping.set()], ids=["lease lost", "shutdown"])
def test_a_child_ends_with_the_term(client, tmp_path, end):
    term, pid = Term(), tmp_path / "pid"
    threading.Thread(target=lambda: eventually(pid.read_text) and end(term)).start()
    with Workspace(client, term, Context.unlimited()) as workspace, pytest.raises((Cancelled, TermEnded)):
        workspace.run(["sh", "-c", 'echo $$ >"$0"; exec sleep 600', str(pid)], seconds=600)
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)
