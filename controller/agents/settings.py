"""Settings of the LightrunJavaAgent kind."""

from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class LightrunSettings:
    excluded_namespaces: Annotated[
        tuple[str, ...], "Namespaces that the webhook's registration leaves out, so that status can say so."
    ] = ()
