import sys

import click

from kubegraft import flags, terminal
from kubegraft.offline import inputs, validation
from kubegraft.terminal import counted


@click.command("validate")
@flags.files
@flags.output("Print the result as data.")
def command(filenames: tuple[str, ...], recursive: bool, output: str | None) -> None:
    """Check resources of every kind that kubegraft serves. Needs no cluster, and exits with 1 on an error.

    \b
    kubegraft validate -R -f manifests/
    """
    reading = inputs.read(filenames, recursive=recursive)
    if not reading.items and not reading.problems:
        causes = [str(each) for each in reading.warnings] or ["did the step that writes it fail?"]
        raise click.ClickException("; ".join(["the input holds no objects", *causes]))
    checked, problems = validation.check_all(reading.items)
    problems, skipped = [*reading.problems, *problems], len(reading.items) - checked
    warnings = [*reading.warnings, *validation.warnings(reading.items)]
    if output:
        found = {"errors": [each._asdict() for each in problems], "warnings": [each._asdict() for each in warnings]}
        terminal.write_data({"checked": checked, "skipped": skipped, **found}, output)
    else:
        for warning in warnings:
            terminal.warn(str(warning))
        for problem in problems:
            click.echo(problem)
        summary = terminal.paint(counted(len(problems), "error"), "red" if problems else "green")
        others = f", {counted(skipped, 'object')} of other kinds skipped" if skipped else ""
        click.echo(f"{summary}; {counted(checked, 'resource')} checked{others}")
    sys.exit(1 if problems else 0)
