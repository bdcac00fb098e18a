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
    tally = Counter(check.result for check in checks)
    if output:
        terminal.write_data({"healthy": not tally["failed"], "checks": [each.as_data() for each in checks]}, output)
    else:
        unknown = f"; {counted(tally['unknown'], 'check')} could not be made" if tally["unknown"] else ""
        click.echo(f"\n{counted(tally['failed'], 'fault')}, {counted(tally['warning'], 'warning')}{unknown}")
    sys.exit(1 if tally["failed"] else 0)
