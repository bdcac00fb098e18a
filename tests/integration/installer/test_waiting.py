"""Installers that wait for their turn or for memory, and one for which there is not enough."""

from controller.installer.reconciler import SCRIPTS
from controller.runtime import memory
from tests.support.audit import lease_renewals
from tests.support.installer import Gate, fetches, heavy_script, problems, runs
from tests.support.waiting import eventually


def test_the_ninth_says_that_it_waits(space, site, start):
    gate = Gate(site)
    for number in range(SCRIPTS.running):
        start(space, f"slow-{number}", gate.statement)
    eventually(lambda: fetches(site, "/gate") == SCRIPTS.running)
    ninth = start(space, "ninth", "log 1;")
    assert "waiting for its turn" in space.settled(ninth, "Unknown", "Queued")["status"]["sync"]["health"]["message"]
    gate.open.set()
    runs(space, ninth, 1)


def test_a_script_waits_for_memory_and_fails_for_good_if_there_can_be_none(space, site, start, controller_with):
    def hoarding(count):
        copies = "".join(f"a{number} = a + {number};" for number in range(count))
        return f'a = download("{site.put(f"/big-{count}", "x" * 7 * memory.MIB)}"); {copies}'

    gate = Gate(site)
    with controller_with(KUBEGRAFT_MEMORY_MIB="256"):
        start(space, "hoarder", hoarding(6) + gate.statement)
        eventually(lambda: fetches(site, "/gate"))
        waiter = start(space, "waiter", heavy_script(site, 1500 * memory.KIB))
        waiting = space.settled(waiter, "Unknown", "WaitingForMemory")
        assert waiting["status"]["sync"]["health"] == {"status": "Progressing", "message": memory.WAITING}
        gate.open.set()
        runs(space, waiter, 1)

        greedy = start(space, "greedy", f'{hoarding(7)}\nl = []; yamlEdit(l, "240000", 1);')
        failed = space.settled(greedy, "False", "OutOfMemory")["status"]["sync"]
        assert (failed["status"], problems(failed)["SyncError"][:7]) == ("Failed", "line 2:")
        lease_renewals(space.client, 1)
        assert fetches(site, "/big-7") == 1
