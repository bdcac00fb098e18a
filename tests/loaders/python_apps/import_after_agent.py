"""Under gevent, imports gzip while the agent's thread is in the middle of importing it.

gevent replaces the lock that a second importer waits on with one that cannot wait for another thread.
"""

import sys
from _thread import allocate_lock, get_ident
from time import sleep

from kubegraft_loader.threads import work_lock

main, native_ident = get_ident(), get_ident
agent_has_begun = allocate_lock()
agent_has_begun.acquire()


def hold_up(event, arguments):
    if event == "exec" and arguments[0].co_filename.endswith("/gzip.py") and native_ident() != main:
        agent_has_begun.release()
        while sys._current_frames()[main].f_code.co_name != "_get_module_lock":
            sleep(0.01)


with work_lock:  # However long this takes, the agent comes after it.
    from gevent import monkey

    monkey.patch_all()
    sys.addaudithook(hold_up)
agent_has_begun.acquire()
import gzip  # noqa: E402

print(gzip.decompress(gzip.compress(b"whole")).decode(), flush=True)
sys.stdin.read()
