"""Scripts and manifests behind a login, a private CA and a client certificate."""

import base64

import pytest

from tests.support.audit import lease_renewals
from tests.support.installer import deployer, fetches, installer, problems, reached, runs, sync_when
from tests.support.tls import PrivateCA
from tests.support.web import serving

LOGIN = {"username": "me", "password": "hunter2-hunter2"}
HEADER = "Basic " + base64.b64encode(b"me:hunter2-hunter2").decode()


def secret(**data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": data}


def guarded(body):
    return lambda handler: body if handler.headers.get("Authorization") == HEADER else (401, {}, "")


def saying(space, obj, text):
    return sync_when(space, obj, lambda sync: text in problems(sync).get("SyncError", ""))


@pytest.fixture
def authority(tmp_path):
    return PrivateCA(tmp_path)


def test_each_repair_of_the_secret_is_tried_and_none_repeats_a_finished_run(space, authority, operator):
    with serving(tls=authority.server_context(client_certificate=True)) as site:
        script = f'if download("{site.put("/manifest", guarded("yes"))}") != "yes" exit 1;'
        obj = space.create(installer(url=site.put("/script", guarded(script))))
        saying(space, obj, "spec.secretName can give a login, a CA")
        space.patch(obj, {"spec": {"secretName": "login"}})
        space.settled(obj, "False", "ServiceAccountMissing")
        space.create(*deployer(space))
        space.settled(obj, "False", "SecretMissing")
        space.create(secret(username="me"))
        space.settled(obj, "False", "SecretInvalid")
        space.patch(secret(), secret(password="wrong-password", **authority.trust(), **authority.client_certificate()))
        saying(space, obj, "answered 401; check the Secret login")
        space.patch(secret(), secret(**LOGIN))
        finished = space.settled(obj)

        space.patch(secret(), secret(password="rotated"))
        space.patch(obj, {"spec": {"secretName": "another", "credentialHosts": ["files.example.com"]}})
        lease_renewals(space.client, 1)
        assert (space.settled(obj)["status"]["sync"], fetches(site, "/manifest")) == (finished["status"]["sync"], 1)
    said = repr(finished) + space.kubectl("get", "events").stdout + operator.controller.process.log.read_text()
    assert not [value for value in ("hunter2", "wrong-password", HEADER) if value in said]


def test_the_secret_is_read_as_the_account(space, site, start):
    space.create(secret(**LOGIN), *deployer(space, role="view"))
    obj = start(space, "setup", guarded("log 1;"), secretName="login")
    refused = space.settled(obj, "False", "SecretForbidden")["status"]["sync"]
    assert f"system:serviceaccount:{space.name}:kubegraft-deployer" in problems(refused)["SyncError"]
    assert site.requests == []


def test_other_hosts_get_the_login_and_the_certificate_only_when_named(space, site, start, authority):
    space.create(secret(**LOGIN, **authority.trust(), **authority.client_certificate()), *deployer(space))
    with (
        serving(tls=authority.server_context()) as public,
        serving(tls=authority.server_context(client_certificate=True)) as private,
    ):
        moved = site.put("/moved", (302, {"Location": public.put("/open", "yes")}, ""))
        script = f"""
            if !download("{moved}") || !download("{public.url}/open") exit 2;
            if !download("{private.put("/closed", guarded("yes"))}") exit 3;
        """
        obj = start(space, "setup", guarded(script), secretName="login")
        assert "exited with 3" in problems(reached(space, obj, "Failed"))["SyncError"]
        assert private.requests == []

        space.patch(obj, {"spec": {"credentialHosts": [f"127.0.0.1:{private.port}"], "reSync": True}})
        runs(space, obj, 1)
        assert [headers.get("Authorization") for _, _, headers, _ in public.requests] == [None] * 4
