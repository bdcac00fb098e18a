"""What is doubtful about a UI, but does not keep it from being applied."""

from collections.abc import Iterator

from controller.skywalking.ui.desired import default_backend
from crds.skywalking.images import parse, split_image
from crds.skywalking.ui import UiSpec
from kube.objects import Key, Reason


def warnings(ui: Key, spec: UiSpec, *, has_namesake: bool) -> Iterator[Reason]:
    """`has_namesake` says whether there is an OAPServer of the same name."""
    is_horizon = spec.flavour == "horizon"
    if is_horizon and _names_a_booster_release(spec):
        yield Reason(
            "NotAHorizonRelease",
            f"{spec.version} is a release of Booster, and Horizon has none of that number; set spec.kind to booster, "
            "or spec.version to a release of Horizon such as 0.7.0. Remove any spec.image",
        )
    if is_horizon and not spec.config:
        yield Reason("NoUsers", "nobody can log in to Horizon until spec.config gives it users")
    uses_default = spec.address in ("", default_backend(ui)) and not (is_horizon and spec.config)
    if uses_default and not has_namesake:
        yield Reason("BackendMissing", f"there is no OAPServer {ui.name}; create it, or set spec.OAPServerAddress")


def _names_a_booster_release(spec: UiSpec) -> bool:
    name, tag = split_image(spec.effective_image)
    is_official = name in ("skywalking-ui", "skywalking-horizon-ui")
    return is_official and spec.has_oap_version and parse(tag) == parse(spec.version)
