"""Is in the middle of gevent's patching when the agent is due to load. Then it is console.py.

gevent changes what identifies a thread, so one that is importing cannot release the module's lock.
"""

import _thread
import sys
import traceback
from _thread import get_ident
from time import sleep

from kubegraft_loader.threads import work_lock

main, agent_is_importing = get_ident(), False


def agent_is_waiting():
    (agent,) = (frame for thread, frame in sys._current_frames().items() if thread != main)
    return {"_exclusive_imports", "sleep"} <= {frame.f_code.co_name for frame, _ in traceback.walk_stack(agent)}


def hold_up_agent(event, arguments):
    global agent_is_importing
    if event == "exec" and arguments[0].co_filename.endswith("/gzip.py") and get_ident() != main:
        agent_is_importing = True
        while _thread.get_ident is get_ident:
            sleep(0.01)


def let_agent_in(event):
    if isinstance(event, events.GeventWillPatchModuleEvent) and event.module_name == "_thread":
        work_lock.release()
        while not (agent_is_importing or agent_is_waiting()):
            sleep(0.01)


work_lock.acquire()
from gevent import events, monkey  # noqa: E402

sys.addaudithook(hold_up_agent)
events.subscribers.append(let_agent_in)
monkey.patch_all()
__import__("console")
