"""What could not be found out is never taken for absent, and a retry destroys nothing new."""

import pytest

from controller.installer import cluster as api
from controller.installer.klang.values import Error
from kube import manifests
from kube.client import Client
from kube.errors import Unreachable, from_status
from tests.support.installer import Run, config_map, granted

TIMEOUT = Unreachable("timed out")


@pytest.fixture(autouse=True)
def few_attempts(monkeypatch):
    monkeypatch.setattr(api, "ATTEMPTS", 2)


@pytest.fixture
def failing(monkeypatch):
    """Have the requests whose path ends so fail."""

    def arrange(ending, error, times=99):
        send, errors = Client._send, [error] * times

        def unsteady(client, method, path, **options):
            if path.endswith(ending) and errors:
                raise errors.pop()
            return send(client, method, path, **options)

        monkeypatch.setattr(Client, "_send", unsteady)

    return arrange


def probe(space, words, client=None):
    source = f'if kubectl get {words} -n {space.name} log "found"; else log "absent";'
    return Run(source, client=client or space.client)


@pytest.mark.parametrize("words", ["secret db", "secrets", "cm/kube-root-ca.crt secret/db"])
def test_a_refused_read_stops_the_run(space, words):
    run = probe(space, words, space.client.impersonating("nobody"))
    assert run.log == []
    assert "a read was refused; grant the right" in run.failure.cause
    assert 'User "nobody" cannot' in run.failure.cause


@pytest.mark.parametrize(
    "error", [TIMEOUT, *(from_status({"code": code}) for code in (400, 401, 403, 410, 429, 500))], ids=str
)
@pytest.mark.parametrize("ending", ["/deployments/web", "/apis/apps/v1", "/apis", "/api/v1"])
def test_a_failed_read_or_discovery_stops_the_run(space, failing, ending, error):
    failing(ending, error)
    run = probe(space, "deploy web")
    assert (run.log, bool(run.failure)) == ([], True)


@pytest.mark.parametrize("code", [403, 503])
def test_a_failure_that_passes_is_ridden_out(space, failing, code):
    space.create(config_map("tea"))
    failing("/configmaps/tea", from_status({"code": code}), times=1)
    assert probe(space, "cm tea").log == ["found"]


@pytest.mark.parametrize("words", ["secret db", "teapots x", "teapots.example.com", "deploy.v9.apps web"])
def test_what_is_really_absent_gives_an_error_value(space, words):
    run = Run(f"x = kubectl get {words} -n {space.name};", client=space.client)
    assert (type(run["x"]), run.failure) == (Error, None)


def test_a_broken_api_group_casts_doubt_only_on_what_it_may_hold(space, failing):
    failing("/apis/apps/v1", from_status({"code": 503}))
    assert [probe(space, words).log for words in ("jobs", "teapots.example.com")] == [["found"], ["absent"]]
    for command in ("get teapots", "get all", "delete deploy web", 'patch deploy web -p "{}"'):
        assert (
            "apps/v1 does not say what it serves" in Run(f"x = kubectl {command};", client=space.client).failure.cause
        )


@pytest.mark.parametrize("ending", ["/configmaps/tea", "/openapi/v3/api/v1", "/api/v1"])
def test_an_apply_whose_read_fails_changes_nothing(space, failing, monkeypatch, ending):
    before = space.create(config_map("tea", cups="1"))
    failing(ending, from_status({"code": 503}))
    run = Run(f"x = kubectl apply -n {space.name} m;", client=space.client, m=manifests.dump(config_map("tea", a="b")))
    monkeypatch.undo()
    assert (run["x"], run.actions[0].message) == (False, "the API server answered 503")
    assert space.get(before) == before


@pytest.mark.parametrize(("verbs", "deleted"), [(("delete", "get"), True), (("delete",), False)])
def test_a_delete_whose_answer_is_lost_spares_the_successor(space, monkeypatch, verbs, deleted):
    client = granted(space, "cleaner", *verbs)
    space.create(config_map("pod"))
    delete, successors = Client.delete, []

    def lossy(client, resource, key, **options):
        if successors:
            return delete(client, resource, key, **options)
        delete(client, resource, key)
        successors.append(space.create(config_map("pod")))
        raise TIMEOUT

    monkeypatch.setattr(Client, "delete", lossy)
    run = Run(f'x = kubectl delete cm "pod" -n {space.name};', client=client)
    assert (run["x"], run.actions[0].succeeded) == (deleted, deleted)
    assert [space.get(config_map("pod"))] == successors


def test_a_refused_delete_is_a_failure_and_not_an_absence(space):
    run = Run(f"x = kubectl delete cm tea -n {space.name};", client=space.client.impersonating("nobody"))
    assert (run["x"], run.actions[0].succeeded) == (False, False)
