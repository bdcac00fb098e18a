"""What an agent does with the fields that are left out, and with those that go by the workload."""

import json

import pytest

from kube.objects import annotations_of
from tests.support.generated import checked
from tests.support.lightrun import (
    ARGUMENT,
    JAVA,
    agent,
    agent_of,
    cluster_agent,
    container,
    env_of,
    pod_of,
    short_agent,
    workload,
)
from tests.support.values import merged
from webhook.injection.decision import decide, restore
from webhook.injection.target import DEFAULT_CONTAINER, template_of

ENV_FROM = [{"configMapRef": {"name": "jvm"}}]
BY_REFERENCE = [{"name": "_JAVA_OPTIONS", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}]


def java(*containers, **options):
    return workload(*containers, labels=JAVA, **options)


def codes(decision):
    return [remark.code for remark in decision.remarks]


@pytest.mark.parametrize(
    ("patterns", "default", "expected"),
    [
        (None, None, ["proxy"]),
        (None, "cart-service", ["cart-service"]),
        (None, "gone", ["proxy"]),
        (["*-service"], "proxy", ["cart-service", "user-service"]),
        (["[cp]*", "absent"], None, ["proxy", "cart-service"]),
        (["service"], None, []),
    ],
)
def test_which_containers_get_the_agent(patterns, default, expected):
    app = java(*map(container, ["proxy", "cart-service", "user-service"]))
    app = merged(app, {"spec": {"template": {"metadata": {"annotations": {DEFAULT_CONTAINER: default}}}}})
    injected = decide(app, [checked(short_agent(containerSelector=patterns))]).workload
    assert [each["name"] for each in pod_of(injected)["containers"] if "env" in each] == expected


@pytest.mark.parametrize(
    ("fields", "variable", "remarks"),
    [
        ({}, "_JAVA_OPTIONS", []),
        ({"options": "-javaagent:/otel.jar"}, "_JAVA_OPTIONS", []),
        ({"envFrom": ENV_FROM}, "_JAVA_OPTIONS", []),
        ({"env": BY_REFERENCE}, "JDK_JAVA_OPTIONS", ["FallbackVariable"]),
    ],
)
def test_the_default_variable_leaves_java_tool_options_alone(fields, variable, remarks):
    app = java(container(**fields))
    decision = decide(app, [checked(short_agent())])
    assert (env_of(decision.workload), codes(decision)) == (env_of(app) | {variable: ARGUMENT}, remarks)


@pytest.mark.parametrize(
    ("variable", "options", "remarks"),
    [
        ("JAVA_TOOL_OPTIONS", None, ["VariableCreated"]),
        ("JAVA_OPTS", "-Xmx1g", ["VariableCreated"]),
        ("JAVA_TOOL_OPTIONS", "", []),
        ("LIGHTRUN_OPTS", None, []),
    ],
)
def test_creating_a_variable_that_images_set_is_remarked_on(variable, options, remarks):
    assert codes(decide(java(container(options=options)), [checked(short_agent(agentEnvVarName=variable))])) == remarks


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{namespace}/{kind}/{name}", "shop/Deployment/cart"),
        ("{labels.runtime}-{labels.app}", "java-cart"),
        ("{labels.absent}-{name}", None),
        ("{labels.lightrun.com/injected}", None),
        ('"{name}"\\', '"cart"\\'),
    ],
)
def test_tags_and_the_name_come_from_the_workload(template, expected):
    app = merged(java(name="cart"), {"metadata": {"namespace": "shop"}})
    agents = [
        checked(
            short_agent(agentName="plain", agentTags=["all"], agentNameTemplate=template, agentTagTemplates=[template])
        )
    ]
    injected = decide(app, agents).workload
    registration = json.loads(annotations_of(template_of(injected))["lightrun.com/agent-metadata"])["registration"]
    assert registration["displayName"] == (expected or "plain")
    assert [tag["name"] for tag in registration["tags"]] == ["all", *filter(None, [expected])]
    assert decide(injected, agents).workload == injected


def with_pull_secrets(*names):
    return [checked(short_agent(initContainer={"imagePullSecrets": [{"name": name} for name in names]}))]


def test_pull_secrets_come_and_go_and_the_users_own_stay():
    app = java(imagePullSecrets=[{"name": "shared"}])
    injected = decide(app, with_pull_secrets("ours", "shared")).workload
    assert pod_of(injected)["imagePullSecrets"] == [{"name": "shared"}, {"name": "ours"}]
    assert decide(injected, with_pull_secrets()).workload == decide(app, with_pull_secrets()).workload
    assert restore(injected) == app
    assert codes(decide(java(), with_pull_secrets("ours"))) == ["PullSecretsMayShadow"]


@pytest.mark.parametrize(
    ("rival", "winner"),
    [
        (short_agent("rival"), "agent"),
        (short_agent("rival", priority=1), "rival"),
        (short_agent("rival", workloadName="app", workloadType="Deployment"), "rival"),
        (short_agent("rival", workloadName="app", workloadType="Deployment", priority=-1), "agent"),
        (cluster_agent("agent", priority=9), "agent"),
    ],
)
def test_which_rival_gets_a_workload(rival, winner):
    stored = decide(java(), [checked(short_agent())]).workload
    assert decide(stored, [checked(short_agent()), checked(rival)]).agent == winner


def test_a_handover_between_equal_agents_keeps_the_template_there_and_back():
    broad, canary = checked(short_agent("broad")), checked(short_agent("canary", priority=1))
    stored = decide(java(), [broad]).workload
    handed = decide(stored, [broad, canary]).workload
    assert (agent_of(handed), template_of(handed)) == ("canary", template_of(stored))
    for submitted in (java(), handed):
        assert decide(submitted, [canary], stored=handed).workload == handed
    assert decide(handed, [broad]).workload == stored
    assert restore(handed) == java()

    deployed = merged(handed, {"spec": {"template": {"spec": {"hostname": "new"}}}})
    assert decide(deployed, [canary], stored=handed).workload == decide(java(hostname="new"), [canary]).workload


@pytest.mark.parametrize(
    "heir",
    [
        checked(short_agent("heir", agentTags=["new"])),
        checked(short_agent("heir", secretName="other")),
        checked(short_agent("heir", initContainer={"image": "installer:2"})),
        checked(short_agent("heir"), rotation="newer"),
        checked(cluster_agent("heir")),
    ],
)
def test_an_agent_that_would_inject_anything_else_writes_its_own(heir):
    stored = decide(java(), [checked(short_agent())]).workload
    assert decide(stored, [heir]).workload == decide(java(), [heir]).workload


def test_an_upgrade_keeps_the_revision_of_an_agent_that_spells_out_todays_defaults():
    """A halt is recorded against the revision, and would be forgotten."""
    assert checked(agent(initContainer={"sharedVolumeName": "lightrun-agent"})).revision == "678c9a3ea30c"
