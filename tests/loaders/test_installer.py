"""images/install.sh, in each image that has it."""

import os
import stat

import pytest

from tests.loaders.installer import Installer, built_runtimes, metadata
from tests.support.generated import checked
from tests.support.lightrun import JAVA, container, pod_of, workload
from tests.support.runtimes import agent_for
from webhook.injection.decision import decide

KEY = r"""k&e|y\1 $HOME `id` "%s" '="""
ENV = {"LIGHTRUN_SERVER": "lightrun.invalid:8443/company"}
SETTINGS = {"agent.config": "a=b=c\n", "agent.metadata.json": metadata("shop", ["blue"])}
SECRET = {"lightrun_key": f"{KEY}\n\n", "pinned_cert_hash": "abc\n"}


@pytest.fixture(params=built_runtimes())
def installer(request, folder):
    return Installer(request.param, folder / "volume")


def settings_of(installer):
    return {file.name: file.read_text() for file in (installer.agent / "settings").iterdir()}


def files_in(folder):
    return {file.relative_to(folder) for file in folder.rglob("*")}


def without(mapping, name):
    return {key: value for key, value in mapping.items() if key != name}


@pytest.mark.parametrize("user", [None, "1000680000:0"])
def test_any_user_can_install_what_any_other_can_read(installer, user):
    result = installer.run(ENV, SETTINGS, SECRET, user)
    assert (result.returncode, result.stderr) == (0, "")
    assert KEY not in result.stdout
    assert settings_of(installer) == SETTINGS | {"server": ENV["LIGHTRUN_SERVER"], "key": KEY, "pin": "abc"}
    assert installer.agent.stat().st_uid == int((user or "1000").partition(":")[0])
    for file in (installer.agent, *installer.agent.rglob("*")):
        needed = stat.S_IROTH | (stat.S_IXOTH if file.is_dir() else 0)
        assert file.stat().st_mode & needed == needed, file
    assert (installer.agent / "logs").stat().st_mode & stat.S_IWOTH


def test_variables_win_over_files_and_need_no_group(installer):
    env = {"LIGHTRUN_KEY": "other\n", "PINNED_CERT": "def", "LIGHTRUN_CA": "A\nB", "LIGHTRUN_PROXY": "http://p:1"}
    assert installer.run(ENV | env, SETTINGS, SECRET, "1234:1234").returncode == 0
    expected = {"key": "other", "pin": "def", "ca.pem": "A\nB\n", "proxy": "http://p:1"}
    assert settings_of(installer).items() >= expected.items()


@pytest.mark.parametrize("runtime", ["Node", "Python"])
def test_the_injected_command_works_only_in_the_image_of_its_runtime(installer, runtime):
    injected = decide(workload(container(), labels=JAVA), [checked(agent_for(runtime))]).workload
    result = installer.run(ENV, SETTINGS, SECRET, command=pod_of(injected)["initContainers"][0]["command"])
    is_right = installer.runtime == runtime.lower()
    assert (result.returncode, installer.agent.exists()) == (0 if is_right else 1, is_right)
    assert ("set initContainer.image" in result.stderr) != is_right


def test_an_empty_metadata_file_means_no_name_and_no_tags(installer):
    assert installer.run(ENV, {"agent.config": "", "agent.metadata.json": ""}, SECRET).returncode == 0
    assert settings_of(installer)["agent.metadata.json"].strip() == metadata().replace(" ", "")


def test_a_second_run_replaces_the_first_whatever_the_application_left(installer):
    assert installer.run(ENV | {"LIGHTRUN_PROXY": "http://p:1"}, SETTINGS, SECRET).returncode == 0
    (left := installer.agent / "logs/of-another-user").mkdir()
    (left / "agent.log").touch()
    os.chown(left, 4321, 4321)
    result = installer.run(ENV, SETTINGS, SECRET | {"lightrun_key": "rotated"})
    assert (result.returncode, result.stderr) == (0, "")
    assert settings_of(installer) == SETTINGS | {"server": ENV["LIGHTRUN_SERVER"], "key": "rotated", "pin": "abc"}
    assert files_in(installer.agent) > files_in(installer.root / "agent") != set()


@pytest.mark.parametrize(
    ("env", "settings", "secret", "named"),
    [
        ({}, SETTINGS, SECRET, "LIGHTRUN_SERVER"),
        (ENV, without(SETTINGS, "agent.config"), SECRET, "agent.config"),
        (ENV, without(SETTINGS, "agent.metadata.json"), SECRET, "agent.metadata.json"),
        (ENV, SETTINGS, without(SECRET, "lightrun_key"), "lightrun_key"),
        (ENV, SETTINGS, without(SECRET, "pinned_cert_hash"), "pinned_cert_hash"),
        (ENV, SETTINGS, SECRET | {"lightrun_key": "\n"}, "lightrun_key"),
        (ENV, SETTINGS, SECRET | {"pinned_cert_hash": ""}, "pinned_cert_hash"),
    ],
)
def test_a_missing_input_is_named(installer, env, settings, secret, named):
    result = installer.run(env, settings, secret)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert named in line
    assert not installer.agent.exists()
