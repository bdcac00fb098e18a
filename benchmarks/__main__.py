import dataclasses
import os
import platform
from pathlib import Path
from typing import Any

import click
import orjson

from benchmarks import admission, convergence, features, fleet, footprint, lookups, memory, scaling
from kubegraft.sandbox.binaries import BinarySettings, locate
from kubegraft.settings import build, options

SUITES = ("admission", "lookups", "convergence", "scaling", "fleet", "features", "footprint", "memory", "upstream")
_PROGRAM = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead of a table.")
@click.option("--go", type=_PROGRAM, help="A binary of a Go webhook to compare with; see docs/performance.md.")
@click.option("--upstream", type=_PROGRAM, help="A binary of the upstream Lightrun operator to compare with.")
@options(BinarySettings)
def main(suites: tuple[str, ...], as_json: bool, go: Path | None, upstream: Path | None, **settings: Any) -> None:
    """Measure kubegraft against its targets, and exit with 1 if one is missed. Default: every suite."""
    if "upstream" in suites and not upstream:
        raise click.UsageError("the upstream suite needs --upstream BINARY")
    binaries = locate(build(BinarySettings, settings))
    runs = {
        "admission": admission.measure(binaries, go),
        "lookups": lookups.measure(binaries),
        "convergence": convergence.speed(binaries),
        "scaling": scaling.measure(binaries),
        "fleet": fleet.measure(binaries),
        "features": features.measure(binaries),
        "footprint": footprint.measure(binaries),
        "memory": memory.measure(binaries),
        "upstream": convergence.against_upstream(binaries, upstream) if upstream else (),
    }
    results = []
    for result in (result for name in suites or SUITES for result in runs[name]):
        results.append(result)
        verdict = {True: "met", False: "MISSED", None: ""}[result.met]
        figure = f"{round(result.value, 2):g}{result.unit}"
        click.echo(f"{result.name:56} {figure:>11} {result.target:>11} {verdict:7} {result.detail}", err=as_json)
    if as_json:
        machine = {"cores": os.cpu_count(), "processor": platform.machine(), "python": platform.python_version()}
        listed = [dataclasses.asdict(result) | {"met": result.met} for result in results]
        click.echo(orjson.dumps({"machine": machine, "results": listed}, option=orjson.OPT_INDENT_2))
    raise SystemExit(any(result.met is False for result in results))


main()
