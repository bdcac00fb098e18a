import click

from kubegraft.diagnose import selftest


@click.command("selftest")
@click.argument("fullname")
@click.option("--webhook/--no-webhook", default=True, help="Whether the installation has a webhook.")
@click.option("--release-controller", is_flag=True, help="The installation has a release controller.")
def command(fullname: str, webhook: bool, release_controller: bool) -> None:
    """What `helm test` runs, from a pod of the release's namespace. From outside, use `doctor`."""
    selftest.run(fullname, webhook=webhook, release_controller=release_controller)
