"""Workloads and agents for property tests, in the form in which the API server presents them."""

from hypothesis import strategies as st

from tests.support.lightrun import ARGUMENT, KINDS, agent, workload
from webhook.injection.agent import Agent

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


def checked(manifest, created="2026-01-01T00:00:00Z", **credentials):
    """An agent whose Secret the controller has found valid, unless `credentials` say otherwise."""
    secret = manifest["spec"].get("secretName", "")
    verdict = {"secretName": secret, "lastValidSecretName": secret, "state": "Valid", **credentials}
    metadata = manifest["metadata"] | {"creationTimestamp": created}
    return Agent.of(manifest | {"metadata": metadata, "status": {"credentials": verdict}})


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
