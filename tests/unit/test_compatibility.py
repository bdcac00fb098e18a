"""A program that was written against a release keeps working."""

import json
import shutil
import sys
from functools import cache
from itertools import product

import pytest

from tests.support.generated import checked
from tests.support.lightrun import BY_LABEL, agent, container, image_of, installer_of, pod_of, workload
from tests.support.releases import ROOT, importing_from
from tests.support.space import run
from tests.support.values import merged
from webhook.injection.decision import decide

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


def without_installer(answer):
    """Its resources, and the way in which it gets its settings, have been corrected since."""
    obj, *rest = json.loads(answer)
    return obj["metadata"], pod_of(obj)["containers"], image_of(obj), rest


def test_a_caller_of_decide_gets_the_same_answers(release):
    app = workload(container(options="-agentlib:jdwp=a"), labels={"runtime": "java"})
    given = json.dumps([app, [agent(), agent("rival", **BY_LABEL)]])
    then, now = (
        run(importing_from(tree), sys.executable, "-P", "-c", CALLER_OF_DECIDE, stdin=given).stdout
        for tree in (release, ROOT)
    )
    assert list(map(without_installer, now.splitlines())) == list(map(without_installer, then.splitlines()))
    assert all(word in now for word in ("lightrun-installer", "ClaimedByOtherAgent", "DebuggerPresent"))


INJECTOR = """
import json, sys
from webhook.injection.agent import Agent
from webhook.injection.decision import decide

print(json.dumps([decide(app, [Agent.of(agent)]).workload for app, agent in json.load(sys.stdin)]))
"""
CONTAINERS = [
    {},
    {"resources": {"limits": {"cpu": "1", "memory": "1Gi"}}},
    {"args": ["sh", "-c", "java $(JAVA_TOOL_OPTIONS)"]},
    {"args": ["-agentpath:/opt/agent/lightrun_agent.so"]},
    {"envFrom": [{"configMapRef": {"name": "jvm"}}]},
]
PODS = [{}, *({"securityContext": {"runAsUser": user}} for user in (0, 65534)), {"securityContext": {"runAsGroup": 5}}]
SPECS = [
    {},
    {"agentEnvVarFallback": False, "useSecretsAsMountedFiles": False, "agentConfig": {"a": "1"}},
    {"initContainer": {"resources": {"requests": {"cpu": "10m"}}, "securityContext": {"runAsUser": 7}}},
]


def test_whatever_a_release_has_injected_stays_until_its_agent_changes(release):
    cases = [
        (workload(container(**fields), **pod), agent(**spec)) for fields, pod, spec in product(CONTAINERS, PODS, SPECS)
    ]
    stored = json.loads(
        run(importing_from(release), sys.executable, "-P", "-c", INJECTOR, stdin=json.dumps(cases)).stdout
    )
    injected = [(obj, manifest) for obj, (_, manifest) in zip(stored, cases, strict=True) if image_of(obj)]
    assert len(injected) > 50
    for obj, manifest in injected:
        assert decide(obj, [checked(manifest)], stored=obj).workload == obj
        installer_of(obj)["image"] = "mirror.example/installer:1@sha256:0"
        installer_of(obj)["securityContext"]["privileged"] = False
        assert decide(obj, [checked(manifest)], stored=obj).workload == obj, "after a later webhook"
        newer = checked(merged(manifest, {"spec": {"initContainer": {"image": "installer:2"}}}))
        assert image_of(decide(obj, [newer], stored=obj).workload) in ("installer:2", None)
