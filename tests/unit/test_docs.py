import re

import pytest

from kubegraft.bundle import CHART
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
