"""The installer's script, run by a real shell on folders that stand for the image and the volume."""

import os
import subprocess

import pytest

from tests.support.skywalking import BACKEND, admitted, app, installer_of, pod, sw_agent

STOCK = f"""agent.service_name=${{SW_AGENT_NAME:Your_ApplicationName}}
collector.backend_service=${{{BACKEND}:127.0.0.1:11800}}
"""
FILES = [
    "skywalking-agent.jar",
    "plugins/jdbc.jar",
    "optional-plugins/apm-webflux-5.jar",
    "optional-plugins/apm-gateway-2.1.x.jar",
    "optional-plugins/apm-gson.jar",
    "optional-reporter-plugins/kafka-reporter.jar",
]


@pytest.fixture
def install(tmp_path):
    image, volume = tmp_path / "image", tmp_path / "volume"
    volume.mkdir()
    for name in (*FILES, "config/agent.config"):
        (image / name).parent.mkdir(parents=True, exist_ok=True)
        (image / name).write_text(STOCK)

    def run(*arguments, **options):
        installer = installer_of(admitted(*arguments, **options).workload)
        words = [*installer["command"], *installer["args"]]
        words = [each.replace("/skywalking/agent", str(image)).replace("/sky/agent", str(volume)) for each in words]
        env = {each["name"]: each["value"].replace("$$", "$") for each in installer.get("env", ())}
        # A second time, as after a node's restart.
        for _ in range(2):
            subprocess.run(words, env=env | {"PATH": os.defpath}, cwd=tmp_path, check=True, timeout=30)
        return volume

    return run


def plugins(volume):
    return sorted(each.name for each in (volume / "plugins").iterdir())


def test_the_agent_is_copied_and_any_user_can_write_its_log(install):
    volume = install(pod())
    assert all((volume / name).is_file() for name in FILES)
    assert (volume / "logs").stat().st_mode & 0o777 == 0o777


@pytest.mark.parametrize("sidecar", [{}, {"args": ["-c", "cp -R /skywalking/agent/* /sky/agent # mine"]}])
def test_plugins_are_added_by_pattern(install, sidecar):
    spec = {
        "optionalPlugins": ["webflux", r"2\.1\.x\.jar$"],
        "optionalReporterPlugins": ["kafka"],
        "bootstrapPlugins": [".*"],
    }
    volume = install(pod(), sw_agent(**spec, javaSidecar=sidecar))
    assert plugins(volume) == ["apm-gateway-2.1.x.jar", "apm-webflux-5.jar", "jdbc.jar", "kafka-reporter.jar"]


@pytest.mark.parametrize(
    ("pattern", "added"),
    [
        ("gson", ["apm-gson.jar"]),
        ("*gson*\n", ["apm-gson.jar"]),
        ("", []),
        ("--version", []),
        ('"; touch ran; "|$(touch ran)|`touch ran`', []),
    ],
)
def test_an_annotation_replaces_the_list_and_stays_text(install, tmp_path, pattern, added):
    volume = install(
        pod(annotations={"optional.skywalking.apache.org": pattern}), sw_agent(optionalPlugins=["webflux"])
    )
    assert plugins(volume) == [*added, "jdbc.jar"]
    assert list(tmp_path.rglob("ran")) == []


def test_beside_env_from_the_defaults_go_where_any_variable_overrides_them(install):
    volume = install(pod(app(envFrom=[{"secretRef": {"name": "settings"}}])), servers=["sw"])
    expected = STOCK.replace("Your_ApplicationName", "cart").replace("127.0.0.1", "sw-oap.shop")
    assert (volume / "config/agent.config").read_text() == expected
