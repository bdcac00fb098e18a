"""Forks while another thread, which can only be the agent's, is in the middle of importing gzip.

With the argument `stuck`, that thread stays there until the fork is over. Both processes end with their input.
"""

import _thread
import os
import sys
import threading

main = _thread.get_ident()
importing, may_go_on = threading.Event(), threading.Event()


def hold_up(event, arguments):
    if event == "exec" and arguments[0].co_filename.endswith("/gzip.py") and _thread.get_ident() != main:
        importing.set()
        may_go_on.wait()


sys.addaudithook(hold_up)
os.register_at_fork(**{"after_in_parent" if "stuck" in sys.argv else "before": may_go_on.set})
importing.wait()
if child := os.fork():
    sys.stdin.read()
    os.waitpid(child, 0)
else:
    if "stuck" not in sys.argv:
        import gzip

        assert gzip.decompress(gzip.compress(b"whole")) == b"whole"
    print(os.getpid(), flush=True)
    sys.stdin.read()
