"""`make chaos`. The seed fixes the sequence of actions and that of faults, though not how the two interleave."""

import random
import shutil
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import click

from kubegraft.sandbox.binaries import BinarySettings, locate
from kubegraft.sandbox.sandbox import bare_cluster, installed
from kubegraft.settings import build, options
from tests.chaos import checks, services
from tests.chaos.faults import PATIENCE, Faults
from tests.chaos.users import Users, Violation
from tests.support.audit import Audit
from tests.support.waiting import eventually
from tests.support.web import serving

FAULTS_PER_CHECKPOINT = 50
ACTIONS_PER_SECOND = 5
LOGS = Path("build/chaos")

# Bugs to plant in kubegraft's processes, to show that the checks can fail.
BUGS = {
    "lose-options": "from webhook.injection.runtimes.jvm import Jvm\nJvm.add = lambda self, value, option: option",
    "ignore-lease": "from controller.runtime.term import Term\nTerm.remaining = 1e9\nTerm.end = lambda self: None",
    "no-limit": "from controller.agents.caches import Caches\nCaches.slot_holders = lambda self: {}",
    "no-canary": "from controller.agents import pacing\npacing.next_turn = lambda waiting, *_: pacing.Turn(waiting)",
}


class Stream:
    """Keeps the users at work in a thread, and checks each deploy as it is stored."""

    def __init__(self, users):
        self.actions, self._users, self._releases = 0, users, checks.Releases()

    def __enter__(self):
        self._stop, self._pool = threading.Event(), ThreadPoolExecutor(1)
        self._work = self._pool.submit(self._run)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        self._work.result()

    def _run(self):
        while not self._stop.wait(1 / ACTIONS_PER_SECOND):
            self._users.act()
            checks.every_deploy_can_start_and_keeps_its_settings(self._users)
            self._users.services.keep_to_the_limits()
            self.actions += 1
            if self.actions % 5 == 0:
                self._releases.none_is_lost(self._users)

    def meanwhile(self, actions=4):
        goal = self.actions + actions
        eventually(lambda: self.actions >= goal or self._work.done(), PATIENCE)
        if self._work.done():
            self._work.result()


def endure(cluster, operator, audit, users, count, seed):
    faults = Faults(cluster, operator, random.Random(seed))
    stream, sequence, since = Stream(users), faults.sequence(count), audit.mark()
    with closing(faults.relay):
        for start in range(0, count, FAULTS_PER_CHECKPOINT):
            with stream:
                stream.meanwhile(20)
                for number, fault in enumerate(sequence[start : start + FAULTS_PER_CHECKPOINT], start + 1):
                    click.echo(f"{number:4} {fault.__name__.replace('_', ' ')}")
                    fault(stream.meanwhile)
                    stream.meanwhile()
            writes = checks.only_the_holder_of_the_lease_wrote(audit, since)
            checks.everything_converges(users)
            click.echo(f"     converged, after {stream.actions} user actions and {writes} writes by the controller")
    bad, peak = users.services.bad_revisions, users.services.peak
    click.echo(f"{bad} bad revisions reached one workload each, and at most {peak} workloads rolled at once")
    for replica in (faults.webhook, *faults.controllers):
        if not replica.process.running or "Traceback" in replica.process.log.read_text():
            raise Violation(f"{replica.process.name} crashed")
    click.echo(
        ", ".join(f"{times} {name}" for name, times in Counter(each.__name__ for each in sequence).most_common())
    )


@click.command()
@click.option("--faults", type=click.IntRange(1, 10_000), default=200)
@click.option("--seed", default=1)
@click.option("--plant", type=click.Choice(list(BUGS)), help="Plant a bug, which the run should then report.")
@options(BinarySettings)
def main(faults, seed, plant, **settings):
    with tempfile.TemporaryDirectory() as folder, serving() as site:
        audit = Audit(Path(folder))
        Path(folder, "sitecustomize.py").write_text(BUGS.get(plant, ""))
        # Without the watch cache, compacting etcd is felt by every watch.
        flags = [*audit.flags, "--watch-cache=false"]
        with bare_cluster(locate(build(BinarySettings, settings)), {"PYTHONPATH": folder}, flags) as cluster:
            try:
                with installed(cluster) as operator, services.running(cluster) as running:
                    endure(cluster, operator, audit, Users(cluster, site, running, random.Random(seed)), faults, seed)
            except Violation as violation:
                raise click.ClickException(f"{violation}\nLogs are in {LOGS}") from None
            finally:
                LOGS.mkdir(parents=True, exist_ok=True)
                for log in (*cluster.folder.glob("*.log"), Path(folder, "audit.log")):
                    shutil.copy(log, LOGS)
    click.echo(f"Every check held through {faults} faults.")


main()
