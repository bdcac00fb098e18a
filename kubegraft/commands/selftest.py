import click

from kubegraft.diagnose import selftest


@click.command("selftest")
@click.argument("fullname")
@click.option("--webhook/--no-webhook", default=True, help="Whether the installation has a webhook.")
def command(fullname: str, webhook: bool) -> None:
    """What `helm test` runs, from a pod of the release's namespace. From outside, use `doctor`."""
    selftest.run(fullname, webhook=webhook)
