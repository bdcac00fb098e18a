"""The `kubegraft` command."""

import atexit
import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from click.shell_completion import CompletionItem

from kube.errors import ApiError, KubeError
from kubegraft.terminal import one_line

# The help is repeated here so that listing the commands imports none of them.
COMMANDS = {
    "inject": "Print manifests as the webhook and controller would leave them.",
    "uninject": "Print manifests with the injection removed.",
    "validate": "Check resources of every kind, without a cluster.",
    "explain": "Say why a workload is or is not injected, or a Feature not ready.",
    "status": "List every resource with its state and reason.",
    "workloads": "List every workload with its agent, its current pods and its state.",
    "rollout": "Follow, pause, resume or retry an agent's rollout.",
    "reconcile": "Fetch and try an ArmadaChart or an Installer again now.",
    "doctor": "Check an installation.",
    "completion": "Print the completion script for a shell.",
    "klang": "Check or run an Installer script.",
    "demo": "Take a short tour on a local API server.",
    "sandbox": "Run a command against a local API server with kubegraft installed.",
    "webhook": "Run the admission webhook.",
    "controller": "Run the controller.",
    "certs": "Provide the webhook's certificate yourself.",
    "cleanup": "Restore injected workloads and release finalizers.",
    "selftest": "What `helm test` runs.",
}


@contextmanager
def _uncollected() -> Iterator[None]:
    """What imports build lives to the end. Searching it for garbage, then and at exit, only slows a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        atexit.register(gc.freeze)


def _import_structlog_without_rich() -> None:
    """It imports rich if it can, for tracebacks that we never render. That would cost each server about 4 MiB."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        importlib.import_module("structlog")
        del sys.modules["rich"]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with _uncollected():
            if cmd_name in ("webhook", "controller"):
                _import_structlog_without_rich()
            command: click.Command = importlib.import_module(f"kubegraft.commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)]
        return [*names, *click.Command.shell_complete(self, ctx, incomplete)]

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KubeError as error:
            stranger = isinstance(error, ApiError) and error.code == 401
            message = "the API server does not accept your credentials; log in again" if stranger else str(error)
            raise click.ClickException(one_line(message)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="kubegraft")
def main() -> None:
    """Inject Lightrun's Java, Node.js and Python agents into Kubernetes workloads as they are admitted."""
