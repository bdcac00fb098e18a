"""What every tour is made of: say, run, check."""

import shlex
import subprocess

import click
from rich.console import Console
from rich.text import Text

from kube.client import Client
from kubegraft.bundle import EXAMPLES
from kubegraft.sandbox.sandbox import Cluster

COMMAND_SECONDS = 90


class Presenter:
    def __init__(self, console: Console, cluster: Cluster) -> None:
        self.client: Client = cluster.plane.client
        self._console, self._env = console, cluster.env
        self._steps = 0

    def step(self, title: str, explanation: str) -> None:
        self._steps += 1
        self._console.print(Text(f"\n{self._steps}. {title}", "bold"))
        self.show(Text(explanation))

    def run(self, command: str) -> str:
        """Show a command and its output. It runs beside examples/, and without a shell."""
        self.show(Text(f"$ {command}", "cyan"))
        try:
            done = subprocess.run(
                shlex.split(command),
                env=self._env,
                cwd=EXAMPLES.parent,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=COMMAND_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise click.ClickException(f"`{command}` did not end within {COMMAND_SECONDS} s") from None
        self.show(Text(done.stdout.rstrip(), "dim"))
        if done.returncode:
            raise click.ClickException(f"`{command}` exited with status {done.returncode}")
        return done.stdout

    def check(self, claim: str, holds: object) -> None:
        if not holds:
            raise click.ClickException(f"this should be true, and is not: {claim}")
        self.show(Text(f"ok: {claim}", "bold green"))

    def show(self, text: Text) -> None:
        if not text:
            return
        for line in text.split():
            self._console.print(Text("   ") + line)
