"""What a namespace shows of cluster agents, for a user who may not read those."""

from collections import defaultdict

from kube.client import Client
from kube.errors import Forbidden, NotFound
from kubegraft.diagnose.fleet.listing import list_workloads
from kubegraft.diagnose.fleet.rows import Row
from kubegraft.diagnose.fleet.table import summary
from webhook.injection.select import CLUSTER_PREFIX


def cluster_agent_traces(client: Client, namespace: str) -> dict[str, str]:
    """A sentence for each that templates or pods name. It adds to a refusal, so a further one goes unsaid."""
    try:
        rows = list_workloads(client, namespace).rows
    except (Forbidden, NotFound):
        return {}
    by_agent: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.agent.startswith(CLUSTER_PREFIX):
            by_agent[row.agent].append(row)
    where = f" in namespace {namespace}" if namespace else ""
    return {
        agent: f"Going by templates and pods{where}, {agent} has {summary(own)}; `kubegraft workloads` lists them."
        for agent, own in sorted(by_agent.items())
    }
