"""Settings that are common to all kinds."""

from dataclasses import dataclass
from typing import Annotated

from controller.runtime.memory import MIB, MemoryBudget

# For the controller's own caches, and for small inputs.
_OWN_SHARE_MIB = 96
# For the pages of Python's and helm's programs, and for what a child takes between two looks.
_MARGIN_MIB = 64
# Under a lower limit, one helm at a time is still worth a try.
_LEAST_BUDGET_MIB = 96


@dataclass(frozen=True)
class RuntimeSettings:
    own_namespace: Annotated[
        str,
        "Where the Lease and the certificate Secret are kept. Default: the pod's or the context's namespace.",
    ] = ""
    leader_elect: Annotated[bool, "Work only while holding the Lease. Turn it off only for a single replica."] = True
    lease_name: Annotated[str, "The name of that Lease."] = "kubegraft-controller"
    lease_seconds: Annotated[int, "How long a leader that has died keeps others from taking over."] = 15
    delegated_kinds: Annotated[tuple[str, ...], "Leave these kinds to another process, and say so on the Lease."] = ()
    delegated_by: Annotated[str, "Work only while the Lease of this name leaves our kinds to us."] = ""
    memory_mib: Annotated[int, "The memory that the controller shares with its helm processes and scripts."] = 4096
    helm_memory_mib: Annotated[int, "Another name for that. If set, it wins."] = 0

    def memory_budget(self) -> MemoryBudget:
        left = (self.helm_memory_mib or self.memory_mib) - _OWN_SHARE_MIB - _MARGIN_MIB
        return MemoryBudget(max(_LEAST_BUDGET_MIB, left) * MIB, _OWN_SHARE_MIB * MIB)
