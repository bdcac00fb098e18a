"""actionlint, with shellcheck for the scripts, reads the GitHub workflows."""

import os

import pytest

from tests.interop.peers import from_conda_forge
from tests.support.releases import ROOT
from tests.support.space import run


@pytest.mark.parametrize("name", ["ci.yaml", "release.yaml"])
def test_actionlint_finds_nothing(name):
    tools = from_conda_forge()
    command = tools / "actionlint", f"-shellcheck={tools}/shellcheck", ROOT / ".github/workflows" / name
    done = run(os.environ, *command, check=False)
    assert (done.stdout + done.stderr, done.returncode) == ("", 0)
