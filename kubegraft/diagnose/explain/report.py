"""Printing the explanation of one object."""

from dataclasses import asdict

import click

from crds.feature import FEATURE, FEATURE_SET
from kube.objects import Key, Obj, dig
from kubegraft import terminal
from kubegraft.agent_names import qualified
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain import features, releases
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.diagnose.explain.injection import Explanation, explain
from kubegraft.diagnose.explain.pods import OwnPods
from kubegraft.diagnose.explain.skywalking import SkyWalkingExplanation
from kubegraft.diagnose.states import RESOURCES, ResourceState
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS


def show(connection: Connection, obj: Obj, output: str | None, runtime: str | None = None) -> None:
    """With a `runtime`, a workload is explained for that kind of agent alone."""
    if not any((obj["apiVersion"], obj["kind"]) == (each.api_version, each.kind) for each in RESOURCES):
        _injection(connection, obj, output, runtime)
    elif obj["kind"] in (FEATURE.resource.kind, FEATURE_SET.resource.kind):
        _feature(connection, obj, output)
    else:
        _resource(obj, output)


def _injection(connection: Connection, obj: Obj, output: str | None, runtime: str | None) -> None:
    pods = OwnPods(connection.client, obj)
    lightrun = explain(connection, obj, pods, [kind for kind in LIGHTRUN_KINDS if runtime in (None, kind.runtime_name)])
    skywalking = SkyWalkingExplanation(Fixes(connection, obj), pods)
    has_skywalking = runtime in (None, "Java") and skywalking.is_concerned()
    is_injected = bool(skywalking.agent) or skywalking.by_swck
    if output:
        data = _as_data(obj, lightrun)
        if has_skywalking:
            checks = [check.as_data() for check in skywalking.checks()]
            data["skywalking"] = {"injected": is_injected, "agent": skywalking.agent, "checks": checks}
        terminal.write_data(data, output)
        return
    # Whoever asks only for SkyWalking's agent is not told how to get Lightrun's.
    has_lightrun = bool(lightrun.by_kind or runtime) or not (skywalking.asks and skywalking.is_ours)
    if has_lightrun:
        _workload(obj, lightrun, runtime)
    if has_skywalking:
        verb, gap = "is injected" if is_injected else "is not injected", "\n" if has_lightrun else ""
        click.echo(f"{gap}{obj['kind']} {Key.of(obj)} {verb} with SkyWalking's agent.\n")
        for check in skywalking.checks():
            check.show()


def _as_data(obj: Obj, explanation: Explanation) -> Obj:
    checks = [check.as_data() for check in explanation.shared]
    for kind, own in explanation.by_kind.items():
        checks += [check.as_data() | {"runtime": kind.runtime_name} for check in own]
    return {
        "kind": obj["kind"],
        **Key.of(obj)._asdict(),
        "injected": bool(explanation.agents),
        "agent": next(iter(explanation.agents.values()), ""),
        "agents": [{"name": name, "runtime": kind.runtime_name} for kind, name in explanation.agents.items()],
        "checks": checks,
    }


def _workload(obj: Obj, explanation: Explanation, runtime: str | None) -> None:
    agents = " and ".join(f"agent {qualified(kind, name)}" for kind, name in explanation.agents.items())
    lack = f"not injected with a {runtime} agent" if runtime else "not injected"
    click.echo(f"{obj['kind']} {Key.of(obj)} is {f'injected with {agents}' if agents else lack}.\n")
    for check in explanation.shared:
        check.show()
    for kind, own in explanation.by_kind.items():
        if own and len(explanation.by_kind) > 1:
            click.echo(f"\n{kind.runtime_name}:")
        for check in own:
            check.show()


def _feature(connection: Connection, obj: Obj, output: str | None) -> None:
    listed = list(connection.client.items(FEATURE.resource))
    root = features.tree(obj, listed)
    tops = [root] if obj["kind"] == FEATURE.resource.kind else root.requires
    releases.add_details(connection.client, (node for top in tops for node in top.walk()), listed)
    if output:
        terminal.write_data(asdict(root), output)
    else:
        click.echo("\n".join(terminal.render(root.as_tree())))


def _resource(obj: Obj, output: str | None) -> None:
    state, workloads = ResourceState.of(obj), dig(obj, "status", "workloads") or []
    blocked = dig(obj, "status", "blockedNamespaces") or []
    if output:
        details = {"workloads": workloads, "blockedNamespaces": blocked}
        terminal.write_data(state.as_data() | {name: each for name, each in details.items() if each}, output)
        return
    click.echo(terminal.one_line(f"{state.kind} {Key.of(obj)} is {state.state}. {state.reason}: {state.message}"))
    for each in blocked:
        cause = each.get("message") or "its Secret cannot be copied there"  # only the first few say why
        click.echo("  " + terminal.one_line(f"Namespace/{each['name']}: {cause}"))
    for each in workloads:
        place = f"{each['namespace']}/" if each.get("namespace") else ""
        click.echo("  " + terminal.one_line(place + "{kind}/{name}: {reason}: {message}".format_map(each)))
