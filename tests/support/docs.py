"""The pages of the manual, and the YAML in them."""

import re

from kube import manifests
from tests.support.releases import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def objects_in(page):
    """The complete Kubernetes objects in a page's YAML blocks."""
    blocks = re.findall(r"(?ms)^```yaml\n(.*?)^```", page.read_text())
    return [obj for block in blocks for obj in manifests.load_all(block) if "apiVersion" in obj]
