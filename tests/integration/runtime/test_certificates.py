"""Certificates in use between the real API server and the real webhook."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

from certs.issuing import KeyPair, issue_authority, issue_leaf, read_certificates
from certs.rotation import secret_data
from kube import manifests
from kube.client import Patch
from kube.objects import Key, utcnow
from kube.resources import CLUSTER_ROLES, MUTATING_WEBHOOKS, SECRETS
from kubegraft.sandbox.installation import CERTIFICATE_SECRET, NAMESPACE
from kubegraft.sandbox.processes import LOOPBACK
from tests.support.audit import lease_renewals
from tests.support.lightrun import SECRET, agent, opt_in
from tests.support.reviews import metric
from tests.support.space import kubegraft
from tests.support.waiting import eventually
from tests.support.webhook_tls import REGISTRATION, Tls


@pytest.fixture
def tls(space, operator):
    opt_in(space)
    space.create(SECRET, agent())
    tls = Tls(space, operator)
    original = tls.stored()
    yield tls
    operator.controller.start()
    tls.store(original)
    tls.wait_until_consistent()


def test_no_call_fails_while_leaf_and_authority_rotate_with_two_replicas(cluster, tls, operator, controller_with):
    port = cluster.supervisor.free_port()
    second = operator.launch("webhook", "second-webhook", KUBEGRAFT_PORT=str(port)).start()
    pid = operator.webhook.process.pid
    with controller_with(KUBEGRAFT_KINDS="lightrun", KUBEGRAFT_CERT_SETTLING="3s"):
        # A CA that reaches its last third in a few seconds.
        began = utcnow() - timedelta(hours=2, seconds=-8)
        old = issue_authority(began, timedelta(hours=3))
        leaf = issue_leaf(old, [LOOPBACK], utcnow(), timedelta(hours=1))
        tls.store(secret_data(leaf, [old.certificate]) | {"ca.key": old.key_pem})
        tls.wait_until_consistent()
        with tls.traffic(port):
            eventually(lambda: old.certificate not in read_certificates(tls.bundles().pop()))
            tls.wait_until_consistent()
    assert tls.served(port) == tls.served() != leaf.certificate_pem
    assert operator.webhook.process.pid == pid
    (certificate,) = read_certificates(tls.served())
    assert (
        metric(second, "kubegraft_certificate_expiry_timestamp_seconds") == certificate.not_valid_after_utc.timestamp()
    )
    second.process.stop()


@pytest.mark.parametrize("damage", [None, {"tls.key": b"junk"}, {"ca.crt": b"junk", "ca.key": None}], ids=str)
def test_a_deleted_or_corrupt_secret_heals_and_the_old_authority_stays_trusted(tls, damage):
    before = tls.stored()
    if damage:
        tls.store(damage)
    else:
        tls.client.delete(SECRETS, CERTIFICATE_SECRET)
    eventually(lambda: b"junk" not in tls.stored().values() and tls.stored() != before)
    tls.wait_until_consistent()
    assert before["ca.crt"] in tls.bundles().pop()
    assert tls.client.get(SECRETS, CERTIFICATE_SECRET)["type"] == "kubernetes.io/tls"


def test_an_overwritten_bundle_is_restored_and_nothing_else_is_touched(tls):
    extra = {"key": "control-plane", "operator": "DoesNotExist"}
    selector = "/webhooks/0/namespaceSelector/matchExpressions"
    changes = [
        {"op": "add", "path": f"{selector}/0", "value": extra},
        {"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"},
    ]
    before = tls.client.patch(MUTATING_WEBHOOKS, REGISTRATION, changes, Patch.JSON)["webhooks"]
    tls.wait_until_consistent()
    after = tls.client.get(MUTATING_WEBHOOKS, REGISTRATION)["webhooks"]
    del after[0]["clientConfig"]["caBundle"]
    assert after == before
    tls.client.patch(MUTATING_WEBHOOKS, REGISTRATION, [{"op": "remove", "path": f"{selector}/0"}], Patch.JSON)


@pytest.mark.parametrize("is_deleted", [False, True], ids=["key-lost", "secret-lost"])
def test_no_certificate_of_a_new_authority_is_served_while_the_bundle_cannot_be_written(
    tls, controller_with, is_deleted
):
    served, failures = tls.served(), 'kubegraft_reconciles_total{kind="Certificate",outcome="Retrying"}'
    with controller_with(KUBEGRAFT_KINDS="lightrun", KUBEGRAFT_CERT_SETTLING="1s") as controller:
        with without_right_to(tls.client, "patch", "mutatingwebhookconfigurations"):
            if is_deleted:
                tls.client.delete(SECRETS, CERTIFICATE_SECRET)
            else:
                tls.store({"ca.key": b"junk"})
            lease_renewals(tls.client, 2)  # longer than the settling time
            so_far = metric(controller, failures)
            eventually(lambda: metric(controller, failures) > so_far)
            assert tls.served() == served
        eventually(lambda: tls.served() != served)
        tls.wait_until_consistent()


@contextmanager
def without_right_to(client, verb, resource):
    key = Key("", "kubegraft-controller")
    rules = client.get(CLUSTER_ROLES, key)["rules"]
    fewer = [
        rule | {"verbs": [each for each in rule["verbs"] if each != verb]} if resource in rule["resources"] else rule
        for rule in rules
    ]
    client.patch(CLUSTER_ROLES, key, {"rules": [rule for rule in fewer if rule["verbs"]]})
    try:
        yield
    finally:
        client.patch(CLUSTER_ROLES, key, {"rules": rules})


def test_replicas_that_race_at_first_start_agree_on_one_secret(tls, operator, stopped, audit):
    with stopped(operator.controller):
        # Without an election, which would keep them from racing at all.
        settings = {"KUBEGRAFT_LEADER_ELECT": "false", "KUBEGRAFT_KINDS": "lightrun", "KUBEGRAFT_NAMESPACES": "default"}
        racers = [operator.launch("controller", f"racer-{number}", **settings) for number in range(2)]
        for racer in racers:
            eventually(
                lambda racer=racer: metric(racer, 'kubegraft_reconciles_total{kind="Certificate",outcome="Ready"}')
            )
        mark = audit.mark()
        tls.client.delete(SECRETS, CERTIFICATE_SECRET)
        tls.wait_until_consistent()
        for racer in racers:
            racer.process.stop()
    written = [
        entry["verb"]
        for entry in audit.requests(mark)
        if entry.get("objectRef", {}).get("resource") == "secrets"
        and entry["verb"] in ("create", "update")
        and entry["objectRef"]["namespace"] == NAMESPACE
        and entry["responseStatus"]["code"] < 300
    ]
    assert written == ["create"]


def test_a_secret_of_ones_own_is_published_and_never_written(tls, controller_with):
    (secret,) = manifests.load_all(kubegraft(tls.space.env, "certs", "generate", f"--cert-hosts={LOOPBACK}").stdout)
    with controller_with(KUBEGRAFT_KINDS="lightrun", KUBEGRAFT_CERT_MODE="existing-secret"):
        tls.client.replace(SECRETS, secret)
        tls.wait_until_consistent()
        assert tls.client.get(SECRETS, CERTIFICATE_SECRET)["data"] == secret["data"]


def test_a_renewal_as_cert_manager_makes_it_fails_no_call(tls, controller_with):
    """It writes a new key and certificate from the same CA, and the controller stays out of it."""
    with controller_with(KUBEGRAFT_KINDS="lightrun", KUBEGRAFT_CERT_MODE="off"), tls.traffic():
        stored = tls.stored()
        authority = KeyPair.load(stored["ca.crt"], stored["ca.key"])
        for _ in range(3):
            renewed = issue_leaf(authority, [LOOPBACK], utcnow(), timedelta(days=1))
            tls.store({"tls.crt": renewed.certificate_pem, "tls.key": renewed.key_pem, "ca.key": None})
            eventually(lambda renewed=renewed: tls.served() == renewed.certificate_pem)
        lease_renewals(tls.client, 1)
        assert "ca.key" not in tls.stored()
        tls.store({"ca.key": stored["ca.key"]})
