"""Forks while another thread, which can only be the agent's, is in the middle of importing gzip.

With the argument `stuck`, it is sending a request instead, and stays there until the fork is over.
Both processes end with their input.
"""

import _thread
import os
import sys
import threading

main, stuck = _thread.get_ident(), "stuck" in sys.argv
busy, may_go_on = threading.Event(), threading.Event()


def hold_up(event, arguments):
    imports_gzip = event == "exec" and arguments[0].co_filename.endswith("/gzip.py")
    if (event == "http.client.send" if stuck else imports_gzip) and _thread.get_ident() != main:
        busy.set()
        may_go_on.wait()


sys.addaudithook(hold_up)
os.register_at_fork(**{"after_in_parent" if stuck else "before": may_go_on.set})
busy.wait()
if child := os.fork():
    sys.stdin.read()
    os.waitpid(child, 0)
else:
    if not stuck:
        import gzip

        assert gzip.decompress(gzip.compress(b"whole")) == b"whole"
    print(os.getpid(), flush=True)
    sys.stdin.read()
