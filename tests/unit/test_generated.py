"""Files that repeat something must agree with it."""

from pathlib import Path

import pytest

from crds.catalog import generated_files
from kubegraft.commands import controller, sandbox, webhook

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", generated_files(), ids=str)
def test_the_crds_match_their_models(path):
    assert (ROOT / path).read_text(encoding="utf-8") == generated_files()[path], "run `make generate`"


@pytest.mark.parametrize("module", [webhook, controller, sandbox], ids=lambda module: module.command.name)
def test_every_setting_is_documented(module):
    page = (ROOT / "docs/settings.md").read_text()
    variables = [option.envvar for option in module.command.params if option.envvar]
    assert variables
    assert [name for name in variables if f"`{name}`" not in page] == []
