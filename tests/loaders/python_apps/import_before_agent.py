"""Is in the middle of importing gzip when the agent, which needs that too, is due to load. Then it is console.py."""

import sys
import time
import traceback
from _thread import get_ident


def agent_is_due():
    (agent,) = (frame for thread, frame in sys._current_frames().items() if thread != get_ident())
    return any(frame.f_code.co_name == "_exclusive_imports" for frame, _ in traceback.walk_stack(agent))


def hold_up(event, arguments):
    if event == "exec" and arguments[0].co_filename.endswith("/gzip.py"):
        while not agent_is_due():
            time.sleep(0.01)


sys.addaudithook(hold_up)
__import__("gzip")
__import__("console")
