"""Settings of the Installer kind."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated

from crds.urls import url_refusal


@dataclass(frozen=True)
class InstallerSettings:
    installer_shell_namespaces: Annotated[
        tuple[str, ...], "Namespaces whose Installers may use shellScript and this machine's files."
    ] = ()
    installer_timeout: Annotated[timedelta, "How long one run of an Installer's script may take."] = timedelta(hours=1)
    telemetry_host: Annotated[str, "The PostHog URL that Installer events go to. Without it, none are sent."] = ""
    telemetry_api_key: Annotated[str, "The PostHog project's key. Without it, no events are sent."] = field(
        default="", repr=False
    )
    telemetry_opt_out_url: Annotated[str, "Asked, with an installation's ID appended, whether it has opted out."] = ""

    def __post_init__(self) -> None:
        urls = {"--telemetry-host": self.telemetry_host, "--telemetry-opt-out-url": self.telemetry_opt_out_url}
        for flag, url in urls.items():
            if url.strip() and (refusal := url_refusal(url.strip(), ())):
                raise ValueError(f"{flag}: {refusal}")

    @property
    def telemetry_is_on(self) -> bool:
        """To the PostHog library, a blank host means PostHog's cloud."""
        return bool(self.telemetry_host.strip() and self.telemetry_api_key.strip())
