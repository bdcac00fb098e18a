"""What may be doubtful about the spec of a server and of a UI alike, but does not keep it from being applied."""

from collections.abc import Iterator

from crds.skywalking.deployed import DeployedSpec
from crds.skywalking.images import parse, split_image
from kube.objects import Key, Obj, Reason, dig


def warnings(spec: DeployedSpec, service: Obj | None) -> Iterator[Reason]:
    declared, tag = parse(spec.version), split_image(spec.image)[1]
    if declared and (tagged := parse(tag)) and tagged != declared:
        yield Reason(
            "ImageVersionMismatch",
            f"spec.image has the tag {tag}, and wins over spec.version {spec.version}; remove it to follow the version",
        )
    asked, actual = spec.service.template.cluster_ip, dig(service, "spec", "clusterIP")
    if service and asked and actual and asked != actual:
        yield Reason(
            "ClusterIPFixed",
            f"spec.service.template.clusterIP is {asked}, but the Service keeps {actual} for life; "
            f"delete Service {Key.of(service).name} to have it made anew",
        )
