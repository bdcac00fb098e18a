"""Python runs this before the application, because its folder is first in PYTHONPATH.

It decides whether the process gets Lightrun's agent, and then steps out of the application's way. Any
Python may run it, so it keeps to the syntax of 2.7. The rest is in ../kubegraft_loader.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
HOME = os.path.dirname(HERE)

# Programs that run beside an application, by the name of their script or module, less any version.
SKIPPED = frozenset(
    """
    pip __pip-runner__ _in_process setup ensurepip venv virtualenv compileall pipenv pipx poetry pdm conda
    supervisord supervisorctl aws az gcloud gsutil
    """.split()
)
# How multiprocessing begins the `-c` of a worker, such as one of uvicorn's.
WORKERS = ("from multiprocessing.spawn ", "from multiprocessing.forkserver ")


def program():
    # type: () -> tuple[str, str]
    """What was asked of Python: ("c", code), ("m", module) or ("", script). sys.argv does not tell yet."""
    if hasattr(sys, "orig_argv"):
        if not sys.orig_argv:  # such a program forks and holds the interpreter's lock in ways of its own
            raise RuntimeError("Python is embedded in another program, such as uWSGI")
        words = sys.orig_argv[1:]
    else:
        with open("/proc/self/cmdline", "rb") as command:
            words = command.read().decode("ascii", "ignore").split("\0")[1:]
    rest = iter(words)
    for word in rest:
        if not word.startswith("-") or word == "-":
            return "", word
        option = word[1:].lstrip("3bBdiOPqRstuvx")  # flags without a value may be run together, as in -um
        if option[:1] in ("c", "m"):
            return option[0], option[1:] or next(rest, "")
        if option in ("W", "X", "-check-hash-based-pycs"):
            next(rest, "")
    return "", ""


def is_wanted(kind, target):
    # type: (str, str) -> bool
    if os.environ.get("DISABLE_LIGHTRUN_AGENT", "").lower() in ("1", "true"):
        return False
    if kind == "c":  # an exec probe, unless it is the container's own command
        return os.getpid() == 1 or target.startswith(WORKERS)
    name = target if kind == "m" else os.path.splitext(os.path.basename(target))[0]
    return target not in ("", "-") and name.rstrip("0123456789.") not in SKIPPED


def build():
    # type: () -> str
    """The folder with the agent's build for this interpreter."""
    version = "%d.%d" % sys.version_info[:2]
    folder = os.path.join(HOME, "builds", version)
    if not os.path.isdir(folder):
        raise RuntimeError("it has no build for Python " + version)
    if sys.implementation.name != "cpython":
        raise RuntimeError("it needs CPython, and this is " + sys.implementation.name)
    processor = os.uname()[4] if sys.maxsize > 2**32 else "32-bit"
    if processor != "x86_64":
        raise RuntimeError("it needs an x86_64 processor, and this is " + processor)
    try:
        os.confstr("CS_GNU_LIBC_VERSION")
    except (ValueError, OSError):
        raise RuntimeError("it needs glibc, and this image has another C library")
    return folder


def restore_path():
    # type: () -> None
    """Take out of sys.path what the webhook added. The variable stays, for the application's children."""
    sys.path[:] = [entry for entry in sys.path if entry != HERE and os.path.basename(entry) != "$(PYTHONPATH)"]
    if [entry and os.path.normpath(entry) for entry in os.environ.get("PYTHONPATH", "").split(":")] == [HERE, "", HERE]:
        sys.path.remove(os.getcwd())  # envFrom gave an empty value, which between two colons means this folder


def prepare():
    # type: () -> None
    kind, target = program()
    if not is_wanted(kind, target) or "kubegraft_loader" in sys.modules:
        return
    folder = build()
    # What Python is about to put first in sys.path.
    first = os.getcwd() if kind else os.path.dirname(os.path.realpath(target))
    sys.path.insert(0, HOME)
    try:
        import kubegraft_loader
    finally:
        sys.path.remove(HOME)
    kubegraft_loader.install(folder, first)


def main():
    # type: () -> None
    try:
        restore_path()
        prepare()
    except Exception as error:
        if sys.stderr:
            sys.stderr.write("kubegraft: the Lightrun agent is left out: %s\n" % " ".join(str(error).split()))
    if HERE not in sys.path:
        # This file hid the image's own. If there is none, Python expects the ImportError and says nothing.
        _this_module = sys.modules.pop("sitecustomize")  # Python 2 empties a module that nothing refers to
        __import__("sitecustomize")


main()
