"""A statement that does not do what it says is pointed out: by the run, and by `check` where that can know."""

import pytest

from controller.installer.klang import limits
from controller.installer.klang.checks import warnings_for
from controller.installer.klang.parser import parse
from controller.installer.klang.values import Error
from kube import manifests
from tests.support.installer import Run, config_map
from tests.support.releases import ROOT

TEA = manifests.dump(config_map("tea"))
SPELT_OUT = f"m = `{TEA}`;"


def override(name, **update):
    return manifests.dump(config_map(name) | {"update": update})


@pytest.mark.parametrize(
    ("source", "warning"),
    [
        ('kubeYamlEdit(m, "a", 1, "/ConfigMap/shop/tea");', "matches nothing; the text has /ConfigMap//tea"),
        ('kubeYamlDelete(m, filter="/Secret//tea");', "the filter '/Secret//tea' matches nothing"),
        ('kubeYamlEdit(plain, "a", 1);', "the text has no object"),
        ('kubeYamlEdit(m, "a", pasword);', "kubeYamlEdit left m as it was: pasword is unset"),
        ('yamlEdit(m, "a", "x" + pasword);', "the value is unset"),
        ('yamlEdit(m, "a", yamlSelect(m, "no.such"));', "the value is nil"),
        ('yamlEdit(m, "a", failed);', "failed is an error"),
        ('yamlEdit(mm, "a", 1);', "left mm as it was: it is unset"),
        ("yamlEdit(m, pth, 1);", "the path is empty"),
        ('yamlEdit(m, "a", 1, 3);', "there is no document 3"),
        ('jsonDelete(m, "a");', "it is not JSON"),
        ('kubeYamlEdit(m, "a", 1, filtr);', "picked every object: filtr is unset"),
        ("x = kubectl apply mm;", "nothing was applied: mm is unset"),
        ("x = kubectl apply m -u other;", "the override for 'v1' 'ConfigMap' 'other' matches no object"),
        ('x = kubectl apply m -u "a: [";', "override 0 was skipped"),
        ("x = kubectl apply listing -u misfit;", "part of the override"),
        ("x = kubectl delete cm/a b;", "write either"),
        ('x = download("u");', "no download here"),
        ('i = 3; while i { i = i - 1; yamlEdit(m, "a", nobody); }', "nobody is unset"),
    ],
)
def test_what_had_no_effect_goes_into_status_once(source, warning):
    texts = {"plain": "a: 1", "other": override("other"), "misfit": override("tea", l={"key": 1})}
    run = Run(source, m=TEA, listing=TEA + "l: [1]", failed=Error("failed"), **texts)
    assert (len(run.in_status), run.failure) == (1, None)
    assert warning in run.in_status[0]


@pytest.mark.parametrize(
    "source",
    [
        'kubeYamlEdit(m, "metadata.name", "tea", "/ConfigMap//tea");',
        'kubeYamlEdit(m, "metadata.name", "renamed", "/ConfigMap//tea");',
        'kubeYamlDelete(m, filter="/ConfigMap//tea", pattern="no.such");',
        'yamlDelete(m, "no.such");',
        "x = kubectl apply m -u nobody;",
        "x = kubectl apply m -u absent;",
        "x = kubectl apply m -u m;",
        'if nobody log nobody; x = yamlSelect(nobody, "a");',
    ],
)
def test_what_scripts_do_on_purpose_does_not(source):
    assert Run(source, m=TEA, absent=Error("not found", absent=True)).in_status == []


@pytest.mark.parametrize(
    "source",
    [
        "x = kubectl apply failed;",
        'both = m + "---" + absent + m; x = kubectl apply both;',
        "x = kubectl apply m -u failed;",
        "both = m + failed; x = kubectl apply m -u both;",
    ],
)
def test_nothing_is_applied_when_a_part_of_it_is_unknown(source):
    run = Run(source, m=TEA, failed=Error("failed"), absent=Error("not found", absent=True))
    assert (run["x"], run.actions) == (False, [])
    assert run.failure.cause.startswith("cannot apply")


def test_a_full_log_drops_no_warning_from_status(monkeypatch):
    monkeypatch.setattr(limits, "LOG_LINES", 1)
    assert len(Run('log 1; log 2; log 3; yamlEdit(m, "a", 1);').in_status) == 1


@pytest.mark.parametrize(
    ("source", "column", "warning"),
    [
        ('kubeYamlEdit(m, "a", pasword);', 22, "pasword is never assigned, so kubeYamlEdit does nothing"),
        ('jsonEdit(m, "a", "x" + base64Encode(pasword));', 37, "pasword is never assigned"),
        ('jsonDelete(mm, "a");', 1, "mm is never assigned"),
        ("kubeYamlDelete(m, filter=filtr);", 26, "picks every object"),
        ('kubeYamlEdit(m, "a", 1, "ConfigMap/tea");', 1, "write group/Kind/namespace/name"),
        ('kubeYamlEdit(m, "a", 1, "/ConfigMap/shop/tea");', 1, "the text has /ConfigMap//tea"),
        ("x = kubectl apply mm;", 19, "nothing is applied"),
        ("x = kubectl patch cm tea -p chnge;", 29, "there is no patch"),
        ('job = download("u"); x = kubectl get job "migrate";', 38, 'to mean the word, write "job"'),
        ('job = "migrate"; x = kubectl delete job job;', 37, 'write "job"'),
        ('db = kubectl get cm "a"; x = kubectl get secret db;', 49, 'write "db"'),
        ("x = kubectl get secret/db shop;", 5, "write either"),
        ("x = kubectl delete cm x --force;", 25, "--force has no effect here"),
        ('space = "shop"; x = kubectl get cm -n space;', 39, "-n takes no variable"),
    ],
)
def test_check_points_at_a_slip(source, column, warning):
    (problem,) = warnings_for(parse(f"{SPELT_OUT}\n{source}"))
    assert (problem.line, problem.column) == (TEA.count("\n") + 2, column)
    assert warning in problem.message


@pytest.mark.parametrize(
    "source",
    [
        'if optional { yamlEdit(m, "a", optional); } log other;',
        'yamlEdit(m, "a", !nobody); x = kubectl apply m -u nobody;',
        'kubeYamlEdit(m, "a", 1, "/ConfigMap//tea");',
        'kubeYamlEdit(m, "metadata.namespace", "shop"); kubeYamlEdit(m, "a", 1, "/ConfigMap/shop/tea");',
        'm = download("u"); kubeYamlEdit(m, "a", 1, "/Secret//db");',
        'secret = kubectl get secret "db";',
        'x = kubectl get job "migrate"; job = download("u");',
        'job = download("u"); x = kubectl get "job" "migrate";',
        'job = kubectl apply m; x = kubectl get job "migrate";',
        'kind = "cm"; name = "tea"; x = kubectl get kind name;',
        'other = "cm/b"; x = kubectl get cm/a other;',
        'shop = download("u"); x = kubectl apply -n shop shop;',
        (ROOT / "examples/installer.klang").read_text(),
    ],
    ids=lambda source: source[:40],
)
def test_check_raises_no_false_alarm(source):
    assert warnings_for(parse(SPELT_OUT + source)) == []
