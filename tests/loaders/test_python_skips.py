"""Which processes get no agent: other programs, silently, and unsupported ones, with a line that says why."""

import shutil

import pytest

from tests.loaders.python_pod import LEFT_OUT
from tests.loaders.pythons import DEFAULT, UNSUPPORTED
from tests.support.waiting import eventually

LOADED = "'kubegraft_loader' in sys.modules"


def test_control_the_plain_agent_starts_in_pip(pod):
    app = pod.start_plain("-m", "pip", "--version")
    eventually(lambda: "Successfully finished Lightrun enable process" in app.stdout)


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        (["-m", "pip", "--version"], False),
        (["-um", "pip", "--version"], False),
        (["-W", "ignore", "-mpip", "--version"], False),
        (["{bin}/pip3", "--version"], False),
        (["-c", "print('healthy')"], False),
        (["-"], False),
        (["-I", "-m", "platform"], False),
        (["-m", "platform"], True),
        (["-X", "utf8", "-u", "job.py"], True),
        (["pipeline.py", "-m", "pip"], True),
    ],
    ids=str,
)
def test_only_applications_get_the_agent(pod, arguments, wanted):
    pod.write("app/pipeline.py", "")
    app = pod.start("-Ximporttime", *(each.format(bin=pod.python().parent) for each in arguments))
    assert app.end() == 0
    assert ("kubegraft_loader" in app.stderr) == wanted
    assert LEFT_OUT not in app.stderr


def test_a_skipped_program_passes_the_agent_on_to_its_children(pod):
    shutil.copy(pod.app / "console.py", pod.app / "supervisord")
    supervisor = pod.start("supervisord")
    supervisor.run("import subprocess; child = subprocess.Popen([sys.executable, 'job.py', '600'])")
    pod.registration(supervisor.ask("child.pid"))
    assert not supervisor.ask(LOADED)


def test_code_that_is_the_containers_own_command_gets_the_agent(pod):
    pod.start("-c", "import console", under=["--pid", "--fork"])
    assert pod.registration(1).polls


def test_the_agents_own_switch_is_obeyed(pod):
    app = pod.start(DISABLE_LIGHTRUN_AGENT="true")
    assert (app.ask(LOADED), app.end(), app.stderr) == (False, 0, "")


@pytest.mark.parametrize("version", UNSUPPORTED)
def test_an_unsupported_version_runs_without_it(pod, version):
    app = pod.start("job.py", version=version)
    assert (app.wait(), app.stdout) == (0, "total 42\n")
    assert app.stderr == f"{LEFT_OUT}it has no build for Python {version}\n"


@pytest.mark.parametrize(
    ("pretence", "reason"),
    [
        ("os.uname = lambda: ('Linux', '', '', '', 'aarch64')", "it needs an x86_64 processor, and this is aarch64"),
        ("sys.maxsize = 2**31 - 1", "it needs an x86_64 processor, and this is 32-bit"),
        ("sys.orig_argv = []", "Python is embedded in another program, such as uWSGI"),
        ("sys.implementation.name = 'pypy'", "it needs CPython, and this is pypy"),
        (
            "os.confstr = lambda _, real=os.confstr: real('unknown')",
            "it needs glibc, and this image has another C library",
        ),
    ],
)
def test_an_unsupported_platform_runs_without_it(pod, pretence, reason):
    """No such interpreter is at hand, so a .pth file, which runs before the loader, makes this one pass for it."""
    pod.write(f"home/lib/python{DEFAULT}/site-packages/pretence.pth", f"import os, sys; {pretence}\n")
    app = pod.start("job.py", PYTHONUSERBASE=str(pod.folder / "home"))
    assert (app.wait(), app.stdout, app.stderr) == (0, "total 42\n", f"{LEFT_OUT}{reason}\n")


def test_a_library_that_does_not_load_leaves_it_out(pod):
    pod.install()
    (library,) = (pod.agent / "builds" / DEFAULT).glob("lightrun/*.so")
    library.write_bytes(library.read_bytes().replace(b"libstdc++.so.6", b"libstdc++.so.0"))
    app = pod.start()
    reason = "libstdc++.so.0: cannot open shared object file: No such file or directory"
    assert eventually(lambda: app.stderr) == f"{LEFT_OUT}{reason}\n"
    assert (app.ask("price(6)"), app.end(), pod.server.connections) == (42, 0, 0)


def test_an_empty_volume_does_no_harm(pod):
    app = pod.start("job.py", path=f"{pod.folder}/missing/agent/lightrun-loader")
    assert (app.wait(), app.stdout, app.stderr) == (0, "total 42\n", "")
