"""A program that was written against a release keeps working."""

import json
import shutil
import sys
from functools import cache

import pytest

from tests.support.lightrun import BY_LABEL, agent, container, workload
from tests.support.releases import ROOT, importing_from
from tests.support.space import run

# Outcomes of a pass that were never written to a status, an Event or a log.
NEVER_SHOWN = {"Advanced", "Listing", "Settled"}


@cache
def surface(tree):
    return json.loads(run(importing_from(tree), sys.executable, "-P", ROOT / "tests/support/surface.py", tree).stdout)


def lost(earlier, later):
    return {name for area, names in surface(earlier).items() for name in set(names) - set(surface(later)[area])}


def test_no_flag_variable_value_field_metric_or_reason_disappears(release):
    assert lost(release, ROOT) - NEVER_SHOWN == set()


@pytest.mark.parametrize("release", ["0.1.0"], indirect=True)
def test_a_name_that_disappears_is_noticed(release, tmp_path):
    changed = shutil.copytree(release, tmp_path / "changed")
    for file, name in {
        "webhook/server.py": "threads",
        "charts/kubegraft/values.yaml": "logLevel",
        "charts/kubegraft/files/crds/lightrun/lightrunjavaagents.yaml": "agentCliFlags",
        "controller/runtime/manager.py": "kubegraft_leader",
        "webhook/injection/reasons.py": "ValueTooLong",
    }.items():
        (changed / file).write_text((changed / file).read_text().replace(name, f"{name}x"))
    assert lost(release, changed) == {
        "kubegraft webhook --threads",
        "kubegraft webhook $KUBEGRAFT_THREADS",
        ".logLevel",
        "agents.lightrun.com/v1beta LightrunJavaAgent .spec.agentCliFlags: string",
        "kubegraft_leader",
        "ValueTooLong",
    }


CALLER_OF_DECIDE = """
import json, sys
from webhook.injection.agent import Agent
from webhook.injection.decision import decide

workload, agents = json.load(sys.stdin)
agents = [Agent.of(each) for each in agents]
first = decide(workload, agents)
for each in first, decide(workload, agents, stored=first.workload), decide(first.workload, agents, enabled=False):
    print(json.dumps([each.workload, each.agent, each.skips, each.remarks, each.reason], sort_keys=True))
"""


def test_a_caller_of_decide_gets_the_same_answers(release):
    app = workload(container(options="-agentlib:jdwp=a"), labels={"runtime": "java"})
    given = json.dumps([app, [agent(), agent("rival", **BY_LABEL)]])
    then, now = (
        run(importing_from(tree), sys.executable, "-P", "-c", CALLER_OF_DECIDE, stdin=given).stdout
        for tree in (release, ROOT)
    )
    assert now == then
    assert all(word in now for word in ("lightrun-installer", "ClaimedByOtherAgent", "DebuggerPresent"))
