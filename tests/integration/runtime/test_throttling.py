"""Against a server that is full, and answers 429 with a time to come back."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from kube.client import Client
from kube.errors import TooManyRequests
from kube.objects import Key
from kube.resources import CONFIG_MAPS
from kubegraft.sandbox.sandbox import bare_cluster
from tests.support.installer import Run, config_map
from tests.support.space import Space
from tests.support.waiting import TIMEOUT, eventually

pytestmark = pytest.mark.slow

ONE_WRITE_AT_A_TIME = ["--enable-priority-and-fairness=false", "--max-mutating-requests-inflight=1"]


@contextmanager
def full(space, client):
    """A write whose body is held back takes the only seat, until the event is set."""
    released = threading.Event()
    checks = iter([lambda: None, lambda: released.wait(TIMEOUT)])
    key = Key(space.name, "tea")

    def is_refused():
        try:
            client.dry_run().with_timeout(0.5).patch(CONFIG_MAPS, key, {})
        except TooManyRequests as error:
            return error.retry_after

    with ThreadPoolExecutor(1) as pool:
        pool.submit(client.dry_run().guarded(lambda: next(checks)()).patch, CONFIG_MAPS, key, {})
        try:
            yield released, is_refused
        finally:
            released.set()


def test_a_write_waits_its_turn_if_its_timeout_allows(binaries, monkeypatch):
    with bare_cluster(binaries, api_flags=ONE_WRITE_AT_A_TIME) as cluster:
        space = Space(cluster)
        space.create(config_map("tea"))
        space.kubectl("create", "rolebinding", "all", "--clusterrole=cluster-admin", "--user=deployer")
        # The administrator is never turned away.
        client = space.client.impersonating("deployer")
        eventually(lambda: client.get(CONFIG_MAPS, Key(space.name, "tea")))
        with full(space, client) as (released, is_refused):
            assert eventually(is_refused) == 1
            send_once = Client._send_once

            def release_once_refused(*arguments, **options):
                try:
                    return send_once(*arguments, **options)
                except TooManyRequests:
                    released.set()
                    raise

            monkeypatch.setattr(Client, "_send_once", release_once_refused)
            patch = '`{"data": {"kind": "green"}}`'
            run = Run(f"x = kubectl patch cm/tea -n {space.name} --type merge -p {patch};", client=client)
            assert released.is_set()
        assert (run.failure, space.get(config_map("tea"))["data"]["kind"]) == (None, "green")
