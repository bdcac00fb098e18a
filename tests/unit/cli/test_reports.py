import base64
import re
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from certs.issuing import issue_authority, issue_leaf
from crds.lightrun import AGENT
from kube import manifests
from kube.objects import timestamp, utcnow
from kubegraft import terminal
from kubegraft.cli import COMMANDS, main
from kubegraft.diagnose.doctor.certificates import check_bundles, check_leaf
from kubegraft.diagnose.doctor.definitions import check_crd
from kubegraft.diagnose.explain import report
from kubegraft.diagnose.explain.features import tree
from kubegraft.diagnose.states import ResourceState
from kubegraft.diagnose.status import StatusTable
from tests.support.cli import invoke
from webhook.injection.reasons import Code

ROOT = Path(__file__).parents[3]
NOW = datetime(2026, 1, 1, tzinfo=UTC)


def resource(status, name="a", kind="Feature", **spec):
    metadata = {"name": name, "generation": 2, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"kind": kind, "metadata": metadata, "spec": spec, "status": status}


def ready(status, reason="Why", generation=2):
    condition = {"type": "Ready", "status": status, "reason": reason, "message": "", "observedGeneration": generation}
    return {"conditions": [condition | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}


def feature(name, reason, *requires):
    status = ready(str(reason == "Ready"), reason) | {"enabled": reason != "NotEnabled"}
    return resource(status, name, featureSet="set", requirements={"features": list(requires)})


@pytest.mark.parametrize(
    ("status", "state", "reason"),
    [
        (None, "Pending", "NotObserved"),
        (ready("True", generation=1), "Pending", "NotObserved"),
        (ready("True"), "Ready", "Why"),
        (ready("False"), "NotReady", "Why"),
        (ready("Unknown"), "Progressing", "Why"),
        ({"sync": {"status": "Applied", "health": {"status": "Healthy"}}}, "Applied", "Healthy"),
        ({"sync": {"status": "Failed", "conditions": [{"type": "SyncError", "message": "m"}]}}, "Failed", "SyncError"),
    ],
)
def test_states(status, state, reason):
    assert ResourceState.of(resource(status, kind="Installer" if "sync" in (status or ()) else "Feature"))[3:5] == (
        state,
        reason,
    )


def test_the_table_keeps_users_text_as_text_and_later_rows_line_up(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    now, table = timestamp(utcnow() - timedelta(days=3)), StatusTable(with_namespace=False)
    first = ResourceState("Feature", "", "[red]:smile:", "Ready", "", "x" * 300, now, healthy=True)
    assert table.lines([first]) == [
        "KIND      NAME           STATE   REASON   AGE   MESSAGE",
        "Feature   [red]:smile:   Ready   -        3d    " + "x" * 300,
    ]
    later = first._replace(name="b", message="")
    assert table.lines([later], heading=False) == ["Feature   b              Ready   -        3d"]


def test_the_tree_marks_only_what_holds_the_root_back():
    features = [
        feature("app", "DependencyNotEnabled", "tls", "db", "gone"),
        feature("tls", "NotEnabled", "dns"),
        feature("dns", "NotEnabled"),
        feature("db", "WorkloadNotReady", "app", "tls"),
    ]
    assert terminal.render(tree(features[0], features).as_tree()) == [
        "app  " + terminal.paint("NotReady", "yellow") + "  DependencyNotEnabled",
        f"├── tls  {terminal.paint('NotReady', 'red')}  NotEnabled  {terminal.paint('<- cause', 'red')}",
        f"│   └── dns  {terminal.paint('NotReady', 'yellow')}  NotEnabled",
        f"├── db  {terminal.paint('NotReady', 'yellow')}  WorkloadNotReady",
        f"│   ├── app  {terminal.paint('NotReady', 'yellow')}  (a cycle)",
        f"│   └── tls  {terminal.paint('NotReady', 'yellow')}  (shown above)",
        f"└── gone  {terminal.paint('Missing', 'red')}  there is no such Feature  {terminal.paint('<- cause', 'red')}",
    ]
    whole = tree(resource(ready("False"), "set", "FeatureSet"), features)
    assert [(each.name, each.cause) for each in whole.requires] == [
        ("app", False),
        ("db", True),
        ("dns", False),
        ("tls", False),
    ]


def test_a_blocked_namespace_is_named_even_if_status_gives_no_cause(capsys):
    status = ready("False") | {"blockedNamespaces": [{"name": "a", "message": "a quota"}, {"name": "b"}]}
    agent = resource(status, kind="ClusterLightrunAgent") | {"apiVersion": AGENT.resource.api_version}
    report.show(None, agent, None)
    assert capsys.readouterr().out.splitlines()[1:] == [
        "  Namespace/a: a quota",
        "  Namespace/b: its Secret cannot be copied there",
    ]


def test_a_long_chain_is_cut_off():
    features = [feature(f"f{n}", "Ready", f"f{n + 1}", f"f{n + 2}") for n in range(2000)]
    assert len(terminal.render(tree(features[0], features).as_tree())) < 500


@pytest.mark.parametrize(
    ("days", "host", "reason"),
    [
        (1, "hook.ns.svc", ""),
        (80, "hook.ns.svc", "CertificateExpiring"),
        (91, "hook.ns.svc", "CertificateExpired"),
        (1, "hook.other.svc", "CertificateWrongHost"),
    ],
)
def test_certificates(days, host, reason):
    leaf = issue_leaf(issue_authority(NOW, timedelta(days=900)), ["hook.ns.svc"], NOW, timedelta(days=90))
    assert check_leaf(leaf.certificate, {host}, NOW + timedelta(days=days), "cure").reason == reason


def test_a_bundle_must_hold_the_signer():
    signer, stranger = (issue_authority(NOW, timedelta(days=9)) for _ in range(2))
    chain = [issue_leaf(signer, ["a"], NOW, timedelta(days=1)).certificate]
    bundles = [stranger.certificate_pem + signer.certificate_pem, stranger.certificate_pem, b""]
    entries = [{"name": "a", "clientConfig": {"caBundle": base64.b64encode(each).decode()}} for each in bundles]
    assert [check_bundles(chain, [each], NOW, "cure").reason for each in entries] == [
        "",
        "CaBundleMismatch",
        "CaBundleMissing",
    ]


def test_a_crd_that_would_drop_fields_is_named_with_them():
    crd = AGENT.manifest() | {"status": {"conditions": [{"type": "Established", "status": "True"}]}}
    assert check_crd(AGENT, crd, "cure", must_be_ours=True).result == "passed"
    del crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]["credentials"]
    check = check_crd(AGENT, crd, "cure", must_be_ours=True)
    assert (check.result, check.message.endswith("drops status.credentials")) == ("failed", True)
    assert check_crd(AGENT, None, "cure", must_be_ours=False).reason == "CrdMissing"


@pytest.mark.parametrize("command", [["status"], ["status", "-w"], ["doctor"], ["workloads"], ["explain", "deploy/a"]])
def test_a_cluster_that_cannot_be_reached_is_one_line(command, tmp_path):
    with socket.socket() as reserved:  # bound but not listening, so a connection is refused
        reserved.bind(("127.0.0.1", 0))
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": f"https://127.0.0.1:{reserved.getsockname()[1]}"}}],
        }
        (tmp_path / "config").write_text(manifests.dump(config))
        arguments = [*command, "--kubeconfig", tmp_path / "config"]
        assert re.fullmatch(r"Error: cannot reach the API server at .*\n", invoke(*arguments, status=1).output)
        assert re.fullmatch(r"Error: cannot use .*\n", invoke(*arguments, "--context", "b", status=1).output)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["deplyment/a"], "did you mean deployment?"),
        (["deploy/.."], "KIND/NAME"),
        (["deploy/a", "-n", "A/"], "namespace"),
    ],
)
def test_explain_refuses_a_bad_subject_before_it_connects(arguments, message, tmp_path):
    assert message in invoke("explain", *arguments, "--kubeconfig", tmp_path / "none", status=2).stderr


def test_colour_and_control_characters(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert terminal.paint("a", "red") != "a"
    monkeypatch.setenv("NO_COLOR", "1")
    assert terminal.paint("a", "red") == "a"
    assert terminal.one_line("a\n\x1b[2Jé") == "a [2Jé"


@pytest.mark.parametrize(
    ("words", "offered"), [("unin", "uninject"), ("inject --di", "--diff"), ("status -o j", "json")]
)
def test_completion(words, offered):
    env = {
        "_KUBEGRAFT_COMPLETE": "bash_complete",
        "COMP_WORDS": f"kubegraft {words}",
        "COMP_CWORD": str(len(words.split())),
    }
    assert CliRunner().invoke(main, env=env, prog_name="kubegraft").stdout == f"plain,{offered}\n"
    assert "_KUBEGRAFT_COMPLETE=zsh_complete" in invoke("completion", "zsh").stdout


def test_the_docs_cover_every_command_and_reason():
    reference, troubleshooting = ((ROOT / "docs" / name).read_text() for name in ("cli.md", "troubleshooting.md"))
    assert [name for name in COMMANDS if f"`{name}`" not in reference] == []
    before_a_code = r'(?:Ready|Stalled|Waiting|Retrying|Reason|_evidence)\(\s*|(?:failed|warning)\(\s*"\w+", |reason='

    def codes(folder):
        source = "".join(path.read_text() for path in (ROOT / folder).rglob("*.py"))
        found = set(re.findall(rf'(?:{before_a_code})"(\w+)"', source))
        assert len(found) > 12
        return found

    assert [code for code in {*codes("controller/agents"), *Code} if code not in troubleshooting] == []
    # Those that only a command gives may stand with that command.
    assert [code for code in codes("kubegraft/diagnose") if code not in troubleshooting + reference] == []
