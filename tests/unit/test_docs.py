import re

import pytest

from kube import manifests
from kubegraft.bundle import CHART
from kubegraft.sandbox.binaries import BinarySettings
from tests.support.cli import invoke
from tests.support.docs import PAGES, objects_in
from tests.support.releases import ROOT
from tests.support.surface import metrics, source_nodes


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize(
    "name",
    [
        "getting-started",
        "injection",
        "fleet",
        "pods",
        "node-and-python",
        "armada-chart",
        "installer",
        "feature",
        "oap-server",
        "skywalking",
    ],
)
def test_each_kinds_example_is_valid(name):
    assert re.match(r"0 errors; [1-9]", invoke("validate", stdin=objects_in(ROOT / f"docs/{name}.md")).stdout)


def test_the_readmes_example_is_valid():
    assert invoke("validate", stdin=objects_in(ROOT / "README.md")).stdout.startswith("0 errors; 1 ")


def test_one_version_serves_the_package_the_chart_the_image_and_the_changelog():
    (chart,) = manifests.load_all((CHART / "Chart.yaml").read_text())
    newest = re.search(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())[1]
    assert {chart["appVersion"], invoke("--version").stdout.split()[-1], newest} == {chart["version"]}
    tags = {(page.name, tag) for page in PAGES for tag in re.findall(r"/kubegraft:(\S+)", page.read_text())}
    assert tags == {(name, chart["version"]) for name in ("README.md", "install.md")}


def test_one_range_of_kubernetes_versions_is_stated():
    (chart,) = manifests.load_all((CHART / "Chart.yaml").read_text())
    (workflow,) = manifests.load_all((ROOT / ".github/workflows/ci.yaml").read_text())
    matrix = workflow["jobs"]["test"]["strategy"]["matrix"]["include"]
    oldest, newest = (each["kubernetes"].rpartition(".")[0] for each in matrix)
    assert chart["kubeVersion"] == f">={oldest}.0-0"
    assert BinarySettings().kubernetes_version.startswith(f"{newest}.")
    for page in ("README.md", "docs/install.md"):
        text = " ".join((ROOT / page).read_text().split())
        assert f"Kubernetes {oldest} or later. {oldest} and {newest} were tested" in text


def test_the_architecture_names_only_files_that_exist():
    paths = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    folders = ROOT, ROOT / "webhook/injection", ROOT / "controller/armada", ROOT / "controller/agents"
    assert len(paths) > 25
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []


def test_every_metric_and_alert_is_documented():
    names = {name for name in metrics(source_nodes(ROOT)) if "{" not in name}
    names |= set(re.findall(r"alert: (\w+)", (CHART / "files/alerts.yaml").read_text()))
    page = (ROOT / "docs/monitoring.md").read_text()
    assert {"kubegraft_cache_synced", "KubegraftCacheIsNotSynced"} <= names
    assert [name for name in names if f"`{name}" not in page] == []
