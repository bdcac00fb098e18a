"""What is doubtful about a spec, but does not keep it from being applied."""

from collections.abc import Iterator

from controller.oapserver.names import child_key
from crds.oapserver import releases
from crds.oapserver.spec import OapServerSpec
from kube.objects import Key, Obj, Reason, dig


def warnings(server: Key, spec: OapServerSpec, service: Obj | None) -> Iterator[Reason]:
    declared, tag = releases.parse(spec.version), releases.split_image(spec.image)[1]
    if declared and (tagged := releases.parse(tag)) and tagged != declared:
        yield Reason(
            "ImageVersionMismatch",
            f"spec.image has the tag {tag}, and wins over spec.version {spec.version}; remove it to follow the version",
        )
    if releases.release_of(spec) and not releases.at_least(spec, releases.FIRST_CURRENT):
        yield Reason("OldVersion", "SkyWalking's own operator now expects OAP 10.4.0 or later; plan an upgrade")
    yield from _storage_warnings(spec)
    asked, actual = spec.service.template.cluster_ip, dig(service, "spec", "clusterIP")
    if asked and actual and asked != actual:
        yield Reason(
            "ClusterIPFixed",
            f"spec.service.template.clusterIP is {asked}, but the Service keeps {actual} for life; "
            f"delete Service {child_key(server).name} to have it made anew",
        )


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
        suffixed = releases.split_image(releases.image_of(spec))[1].endswith(("-es6", "-es7"))
        if suffixed or releases.at_least(spec, releases.FIRST_JOINT_IMAGE):
            yield Reason("StorageUnsupported", f"this image needs SW_STORAGE={known}; change it in spec.config")
