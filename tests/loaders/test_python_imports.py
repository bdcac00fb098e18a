"""The application imports what it did without the agent."""

import pytest

from tests.loaders.python_pod import LEFT_OUT, VARIABLES
from tests.support.waiting import eventually

AGENTS_PACKAGES = ("lightrun", "yaml", "httplib2", "cryptography", "psutil", "re2")


@pytest.mark.parametrize(
    ("path", "original"),
    [
        ("{L}", None),
        ("{L}/", ""),
        ("{L}:/one:two", "/one:two"),
        ("{L}:/one:", "/one:"),
        ("{L}:.", "."),
        ("{L}:/image:{L}", "/image"),
        ("{L}:.:{L}", "."),
        ("{L}:$(PYTHONPATH):{L}", None),
        ("{L}:$(PYTHONPATH):/image:{L}", "/image"),
        ("{L}::{L}", ""),
    ],
)
def test_the_search_path_is_the_original_one(pod, path, original):
    injected, untouched = pod.start(path=path, cwd=pod.folder), pod.start(path=original, cwd=pod.folder)
    assert injected.ask("sys.path") == untouched.ask("sys.path")
    assert injected.ask("'kubegraft_loader' in sys.modules")


def test_control_the_plain_agent_hides_the_images_sitecustomize(pod):
    own = pod.write("site/sitecustomize.py", "import sys; sys.customized = True")
    assert not pod.start_plain(path=str(own.parent)).ask("hasattr(sys, 'customized')")


@pytest.mark.parametrize("version", ["3.9", "3.12"])
def test_the_images_sitecustomize_runs_once_with_or_without_an_agent(pod, version):
    own = pod.write("site/sitecustomize.py", "print('customized')")
    app = pod.start(path=f"{{L}}:{own.parent}:{{L}}", version=version)
    assert app.ask("__import__('sitecustomize').__file__") == str(own)
    assert app.stdout.count("customized") == 1


def test_an_error_in_the_images_sitecustomize_is_reported_as_before(pod):
    own = pod.write("site/sitecustomize.py", "import missing")
    injected, untouched = (pod.start("job.py", path=f"{before}{own.parent}") for before in ("{L}:", ""))
    assert (injected.wait(), untouched.wait()) == (0, 0)
    assert injected.stderr == untouched.stderr != ""


def test_control_the_plain_agent_replaces_the_applications_packages(pod):
    pod.write("app/yaml.py", "OWN = True")
    assert not pod.start_plain().ask("hasattr(__import__('yaml'), 'OWN')")


def test_the_agent_and_the_application_each_keep_their_own_packages(pod):
    for name in AGENTS_PACKAGES[1:]:
        pod.write(f"app/{name}.py", "print('imported', __name__); OWN = True")
    app = pod.start()
    assert pod.snapshot(app) == VARIABLES
    assert "imported" not in app.stdout
    assert app.ask(f"all(__import__(name).OWN for name in {AGENTS_PACKAGES[1:]})")


def test_the_application_finds_no_package_that_it_did_not_install(pod):
    app = pod.start()
    assert pod.snapshot(app) == VARIABLES
    app.run("from importlib.util import find_spec")
    assert app.ask(f"[name for name in {AGENTS_PACKAGES} if find_spec(name)]") == []


def test_an_application_with_its_own_lightrun_gets_no_second_agent(pod):
    app = pod.start(path=f"{{L}}:{pod.libraries('agent')}")
    assert eventually(lambda: app.stderr) == f"{LEFT_OUT}the application has a lightrun package of its own\n"
    assert (app.ask("price(6)"), pod.server.connections) == (42, 0)


@pytest.mark.parametrize("name", ["logging", "email"])
def test_a_module_named_like_one_that_the_agent_needs_stays_the_applications(pod, name):
    own = pod.write(f"app/{name}.py", "print('imported')")
    app = pod.start()
    assert eventually(lambda: app.stderr) == f"{LEFT_OUT}{own} hides a standard module that it needs\n"
    assert app.stdout == ""
    assert app.ask(f"__import__('{name}').__file__") == str(own)


def test_other_standard_names_cost_nothing(pod):
    pod.write("app/secrets.py", "OWN = True")
    app = pod.start()
    assert pod.snapshot(app) == VARIABLES
    assert app.ask("__import__('secrets').OWN")


def test_under_gevent_the_application_may_import_what_the_agent_is_importing(pod):
    app = pod.start("import_after_agent.py", path=f"{{L}}:{pod.libraries('servers')}")
    assert eventually(lambda: app.stdout or app.stderr) == "whole\n"
    pod.registration(app.pid)
    assert (app.end(), app.stderr) == (0, "")


def test_the_agent_waits_while_gevent_patches(pod):
    app = pod.start("patch_with_agent_due.py", path=f"{{L}}:{pod.libraries('servers')}")
    assert pod.snapshot(app) == VARIABLES
    assert (app.end(), app.stderr) == (0, "")


def test_the_agent_waits_while_the_application_imports_a_standard_module(pod):
    assert pod.snapshot(pod.start("import_before_agent.py")) == VARIABLES
