"""The application prints, takes signals and exits as it did without the agent."""

import signal

from tests.loaders.python_pod import VARIABLES
from tests.support.waiting import eventually

STATE = """(
    [repr(signal.getsignal(each)) for each in signal.valid_signals()],
    [int(each) for each in signal.pthread_sigmask(signal.SIG_BLOCK, ())],
    [thread.name for thread in threading.enumerate()],
    repr(logging.root.handlers),
    len(logging._handlerList),
    repr(warnings.filters),
    {name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    sys.path,
    sys.argv,
    sys.gettrace(),
)"""


def test_control_the_plain_agent_prints(pod):
    app = pod.start_plain("job.py")
    eventually(lambda: "total 42" in app.stdout or app.poll() is not None)
    assert app.stdout.count("Current pid") == 3


def test_a_script_with_an_agent_prints_only_its_own_words_and_keeps_its_status(pod):
    pod.write("app/main.py", "import sys\nprint('out')\nsys.stdin.read()\nprint('err', file=sys.stderr)\nsys.exit(3)")
    app = pod.start("main.py")
    pod.registration(app.pid)
    assert (app.end(), app.stdout, app.stderr) == (3, "out\n", "err\n")


def test_a_short_script_never_loads_the_agent(pod):
    app = pod.start("job.py")
    assert (app.wait(), app.stdout, app.stderr) == (0, "total 42\n", "")
    assert (pod.log(), pod.server.connections) == ("", 0)


def test_the_state_of_the_process_is_as_without_the_agent(pod):
    with_agent, without = pod.start(), pod.start(path=None)
    assert pod.snapshot(with_agent) == VARIABLES
    for app in (with_agent, without):
        app.run("import logging, signal, threading, warnings")
    assert with_agent.ask(STATE) == without.ask(STATE)


def test_the_applications_handler_drains_once(pod):
    app = pod.start()
    app.run("import signal; taken = []; signal.signal(signal.SIGTERM, lambda *_: taken.append(price(6)))")
    pod.registration(app.pid)
    app.send_signal(signal.SIGTERM)
    assert eventually(lambda: app.ask("taken")) == [42]
    assert (app.ask("taken"), app.end(), app.stderr) == ([42], 0, "")


def test_a_signal_that_the_application_blocks_waits_for_it(pod):
    app = pod.start()
    assert pod.snapshot(app) == VARIABLES
    app.run("import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])")
    app.send_signal(signal.SIGTERM)
    assert app.ask("int(signal.sigwait([signal.SIGTERM]))") == signal.SIGTERM
    assert app.end() == 0


def test_an_application_that_joins_every_thread_ends(pod):
    app = pod.start()
    pod.registration(app.pid)
    app.run("import threading\nfor each in set(threading.enumerate()) - {threading.main_thread()}: each.join()")
    assert app.end() == 0


def test_an_exit_while_the_agent_loads_is_clean(pod):
    hook = "lambda event, arguments: event == 'import' and arguments[0] == 'gzip' and loading.set()"
    pod.write(
        "app/main.py", f"import sys, threading\nloading = threading.Event()\nsys.addaudithook({hook})\nloading.wait()"
    )
    app = pod.start("main.py")
    assert (app.wait(), app.stdout, app.stderr) == (0, "", "")
