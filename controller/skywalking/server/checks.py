"""What is doubtful about a spec, but does not keep it from being applied."""

from collections.abc import Iterator

from crds.skywalking.images import split_image
from crds.skywalking.server import releases
from crds.skywalking.server.spec import OapServerSpec
from kube.objects import Key, Reason

_MESH_VARIABLES = ("SW_ENVOY_METRIC_ALS_HTTP_ANALYSIS", "SW_ENVOY_METRIC_ALS_TCP_ANALYSIS")


def warnings(server: Key, spec: OapServerSpec, *, reads_cluster: bool) -> Iterator[Reason]:
    if releases.is_before(spec, releases.FIRST_CURRENT):
        yield Reason("OldVersion", "SkyWalking's own operator now expects OAP 10.4.0 or later; plan an upgrade")
    yield from _storage_warnings(spec)
    if not reads_cluster and (variable := _mesh_variable(spec)):
        yield Reason(
            "MeshRightsMissing",
            f"with k8s-mesh in {variable}, OAP reads pods, services and endpoints everywhere, which kubegraft has not "
            f"let it; add {server.namespace} to the chart's kinds.oapserver.clusterReadNamespaces",
        )


def _mesh_variable(spec: OapServerSpec) -> str:
    """The other analyser, mx-mesh, goes by what Envoy sends."""
    entries = filter(None, (releases.setting(spec, name) for name in _MESH_VARIABLES))
    return next((each.name for each in entries if each.value_from or "k8s-mesh" in each.value), "")


def _storage_warnings(spec: OapServerSpec) -> Iterator[Reason]:
    if spec.storage.name or releases.release_of(spec) is None:
        return
    entry = releases.chosen_storage(spec)
    chosen = entry.value if entry else "" if spec.env_from else "h2"
    if chosen == "h2" and releases.at_least(spec, releases.FIRST_WITHOUT_H2):
        yield Reason("StorageUnsupported", "SW_STORAGE=h2 is gone since OAP 10.2; choose another in spec.config")
    elif chosen == "h2" and spec.instances > 1:
        yield Reason(
            "StorageNotShared",
            "each instance keeps its own data in memory (H2), so queries see only a part; "
            "set SW_STORAGE in spec.config, or run one instance",
        )
    elif chosen in ("elasticsearch", "elasticsearch7") and chosen != (known := releases.elasticsearch_name(spec)):
        # Without a suffix, a tag from the years of two images does not say which of them it is.
        suffixed = split_image(releases.image_of(spec))[1].endswith(("-es6", "-es7"))
        if suffixed or releases.at_least(spec, releases.FIRST_JOINT_IMAGE):
            yield Reason("StorageUnsupported", f"this image needs SW_STORAGE={known}; change it in spec.config")
