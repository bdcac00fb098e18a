"""Workloads and agents for property tests, in the form in which the API server presents them."""

import copy

from hypothesis import strategies as st

from tests.support.lightrun import ARGUMENT, KINDS, agent, pod_of, workload
from tests.support.runtimes import agent_for
from webhook.injection.agents.lightrun.kinds import agent_of

VARIABLES = st.sampled_from(["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS", "OTHER"])
_PIECES = ["-Xmx1g", " ", "  ", "\t", "\n", "é", "$(X)", '"', f"{ARGUMENT}.bak", f"-Dx={ARGUMENT}", "-agentpath:/x.so"]
_VALUES = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=4).map("".join)
_UNKNOWN = {"fromTheFuture": st.just({"a/b~c": [1, None, {"deep": ""}]})}


def _some(element, **options):
    return st.lists(element, min_size=1, max_size=3, **options)


_ENTRY = st.one_of(
    st.fixed_dictionaries({"name": VARIABLES}, optional={"value": _VALUES, **_UNKNOWN}),
    st.fixed_dictionaries({"name": VARIABLES, "valueFrom": st.just({"secretKeyRef": {"name": "s", "key": "k"}})}),
)
_LOADER_PIECES = [
    "--inspect",
    " ",
    ":",
    "/app",
    "/",
    "$(X)",
    "$$",
    "é",
    "--require=/own.cjs",
    "/agent/lightrun-loader2",
]
_LOADER_VALUES = st.lists(st.sampled_from(_LOADER_PIECES), min_size=1, max_size=4).map("".join)
_LOADER_ENTRY = st.fixed_dictionaries(
    {"name": st.sampled_from(["NODE_OPTIONS", "PYTHONPATH"])}, optional={"value": _LOADER_VALUES}
)
_MOUNT = st.fixed_dictionaries({"name": st.just("data"), "mountPath": st.sampled_from(["/data", "/opt", "/tmp/"])})
_CONTAINER = st.fixed_dictionaries(
    {"name": st.sampled_from(["app", "worker", "proxy"]), "image": st.just("app:1")},
    optional={
        "env": _some(_ENTRY),
        "envFrom": st.just([{"configMapRef": {"name": "c"}}]),
        "volumeMounts": _some(_MOUNT),
        **_UNKNOWN,
    },
)
_VOLUME = st.sampled_from([{"name": "data", "emptyDir": {}}, {"name": "keys", "secret": {"secretName": "s"}}])
_POD = st.fixed_dictionaries(
    {},
    optional={
        "initContainers": st.just([{"name": "migrate", "image": "app:1"}]),
        "volumes": _some(_VOLUME, unique_by=lambda volume: volume["name"]),
        "imagePullSecrets": st.sampled_from([[{"name": "theirs"}], [{"name": "shared"}, {"name": "theirs"}]]),
        "securityContext": st.sampled_from([{}, {"runAsUser": 0}, {"runAsUser": 5, "runAsGroup": 5}]),
        **_UNKNOWN,
    },
)


@st.composite
def workloads(draw):
    containers = draw(_some(_CONTAINER, unique_by=lambda container: container["name"]))
    labels = draw(st.sampled_from([None, {"team": "a"}]))
    obj = workload(*containers, kind=draw(st.sampled_from(KINDS)), labels=labels, **draw(_POD))
    obj["metadata"] |= draw(st.fixed_dictionaries({}, optional={"annotations": st.just({"a/b": "c"}), **_UNKNOWN}))
    return obj


@st.composite
def polyglot_workloads(draw):
    """Their containers may also declare the variables of Node.js and Python."""
    obj = copy.deepcopy(draw(workloads()))
    for container in pod_of(obj)["containers"]:
        if more := draw(st.lists(_LOADER_ENTRY, max_size=2)):
            container["env"] = [*container.get("env", ()), *more]
    return obj


def checked(manifest, created="2026-01-01T00:00:00Z", **credentials):
    """An agent whose Secret the controller has found valid, unless `credentials` say otherwise."""
    secret = manifest["spec"].get("secretName", "")
    verdict = {"secretName": secret, "lastValidSecretName": secret, "state": "Valid", **credentials}
    metadata = manifest["metadata"] | {"creationTimestamp": created}
    return agent_of(manifest | {"metadata": metadata, "status": {"credentials": verdict}})


@st.composite
def agents(draw):
    manifest = agent(
        draw(st.sampled_from(["one", "two"])),
        workloadName=None,
        workloadType=None,
        workloadSelector={},
        containerSelector=draw(
            st.sampled_from([None, ["app"], ["*r*"], ["app", "worker"], ["app", "worker", "proxy"]])
        ),
        agentEnvVarName=draw(st.none() | VARIABLES),
        agentCliFlags=draw(st.sampled_from(["", "--a=1,--b"])),
        agentTags=draw(st.sampled_from([[], ["tag"]])),
        useSecretsAsMountedFiles=draw(st.booleans()),
        agentTagTemplates=draw(st.sampled_from([[], ["{name}", "{labels.team}"]])),
        initContainer={
            "imagePullSecrets": draw(st.sampled_from([[], [{"name": "ours"}, {"name": "shared"}]])),
            "sharedVolumeName": draw(st.sampled_from(["shared", "other"])),
            "sharedVolumeMountPath": draw(st.sampled_from(["/lightrun", "/opt/lr/"])),
        },
    )
    return checked(manifest, rotation=draw(st.sampled_from(["", "abc"])))


@st.composite
def loader_agents(draw, runtimes=("Node", "Python")):
    manifest = agent_for(
        draw(st.sampled_from(runtimes)),
        draw(st.sampled_from(["one", "two"])),
        containerSelector=draw(st.sampled_from([None, ["app"], ["*r*"], ["*"]])),
        imageEnvVarValue=draw(st.sampled_from([None, ""]) | _LOADER_VALUES),
        ignoreEnvFrom=draw(st.booleans()),
        useSecretsAsMountedFiles=draw(st.booleans()),
        initContainer={
            "image": draw(st.sampled_from(["installer:1", "installer:2"])),
            "imagePullSecrets": draw(st.sampled_from([[], [{"name": "ours"}, {"name": "shared"}]])),
        },
    )
    manifest["spec"]["workloadSelector"] = {}
    return checked(manifest)
