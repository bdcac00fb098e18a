import sys
from collections import Counter

import click

from kubegraft import flags, terminal
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.run import run_checks
from kubegraft.settings import ClusterSettings, options
from kubegraft.terminal import counted


@click.command("doctor")
@flags.namespace("Check only the installation in this namespace. Default: every one that is found.")
@flags.output("Print the checks as data.")
@options(ClusterSettings)
def command(namespace: str, output: str | None, kubeconfig: str, context: str) -> None:
    """Check an installation, and exit with 1 on a fault. Changes nothing."""
    checks = []
    for check in run_checks(Connection.connect(kubeconfig, context), namespace):
        checks.append(check)
        if not output:
            check.show()
    counts = Counter(check.result for check in checks)
    if output:
        terminal.write_data({"healthy": not counts["failed"], "checks": [each.as_data() for each in checks]}, output)
    else:
        unknown = f"; {counted(counts['unknown'], 'check')} could not be made" if counts["unknown"] else ""
        click.echo(f"\n{counted(counts['failed'], 'fault')}, {counted(counts['warning'], 'warning')}{unknown}")
    sys.exit(1 if counts["failed"] else 0)
