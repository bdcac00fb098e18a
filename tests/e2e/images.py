"""The images that the tests run, and how each is made."""

import importlib.metadata
import platform
import re
import shutil
from pathlib import Path

from kubegraft.sandbox.binaries import BinarySettings, fetch
from tests.e2e.builder import Recipe, sh

ROOT = Path(__file__).parents[2]
SOURCES = Path(__file__).parent / "images"
AGENTS = ROOT / "images"


def _installer_name(runtime):
    """As `make images` tags it."""
    (version,) = re.findall(r"^ARG AGENT_VERSION=(.+)", (AGENTS / runtime / "Dockerfile").read_text(), re.MULTILINE)
    return f"localhost/kubegraft-installer-{runtime}:{version}"


KUBEGRAFT = f"localhost/kubegraft:{importlib.metadata.version('kubegraft')}"
BUSYBOX = "localhost/busybox:1"
INSTALLER = "localhost/stand-in-installer:1"
UNLOADABLE = "localhost/unloadable-installer:1"
JAVA = "localhost/java-app:1"
JAVA_WITH_OPTIONS = "localhost/java-app-with-options:1"
SKYWALKING_INSTALLER = "localhost/skywalking-java-agent:9.4.0"
PYTHON = "localhost/debian-python:1"
NODE = "localhost/debian-node:22"
NODE_INSTALLER = _installer_name("node")
PYTHON_INSTALLER = _installer_name("python")
NODE_APP = "localhost/node-app:1"
PYTHON_APP = "localhost/python-app:1"
# A file and line of each, where `quantity` is 6 and `total` is 42.
NODE_BREAKPOINT = ("shop.js", 4)
PYTHON_BREAKPOINT = ("shop.py", 6)


def nodejs(major=22):
    """The folder with conda-forge's node, npm and npx."""
    return fetch(BinarySettings().cache, f"nodejs-{major}", [f"nodejs={major}"])


def _python(builder, context):
    """Stands in for python:3.11-slim."""
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    packages = "--include=python3,python3-venv,ca-certificates,libstdc++6"
    sh("mmdebstrap", "--quiet", "--variant=essential", packages, suite, context / "root.tar")
    (context / "Containerfile").write_text("FROM scratch\nADD root.tar /\n")
    builder.build(PYTHON, context)


def _node(builder, context):
    """Stands in for node:22-slim."""
    for folder in ("bin", "lib"):
        unneeded = shutil.ignore_patterns("*.a", "lib*san.so*")
        shutil.copytree(nodejs(22).parent / folder, context / "node" / folder, symlinks=True, ignore=unneeded)
    env = [
        "PATH=/opt/node/bin:/usr/bin:/bin",
        "NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt",
        "OPENSSL_CONF=/dev/null",  # This build looks in root's cache, and exits if its user may not.
    ]
    (context / "Containerfile").write_text(f"FROM {PYTHON}\nCOPY node /opt/node\nENV {' '.join(env)}\n")
    builder.build(NODE, context)


def _busybox(builder, context):
    (folder := context / "root/bin").mkdir(parents=True)
    (context / "root/tmp").mkdir()
    (context / "root/tmp").chmod(0o1777)
    program = shutil.copy(next(builder.debs.glob("**/bin/busybox")), folder)
    for applet in set(sh(program, "--list", capture_output=True, text=True).stdout.split()) - {"busybox"}:
        (folder / applet).symlink_to("busybox")
    (context / "Containerfile").write_text('FROM scratch\nCOPY root /\nENV PATH=/bin\nCMD ["sleep", "infinity"]\n')
    builder.build(BUSYBOX, context)


def _installer(builder, context):
    shutil.copytree(SOURCES / "installer", context, dirs_exist_ok=True)
    sh("gcc", "-shared", "-fPIC", "-o", "lightrun_agent.so", "agent.c", cwd=context)
    builder.build(INSTALLER, context)


def _unloadable(builder, context):
    """The installer works, but what it delivers is no library."""
    shutil.copytree(SOURCES / "installer", context, dirs_exist_ok=True)
    (context / "lightrun_agent.so").write_text("built for another processor")
    builder.build(UNLOADABLE, context)


def _java(builder, context):
    shutil.copytree(SOURCES / "java", context, dirs_exist_ok=True)
    jdk = Path("/usr/lib/jvm/default-java/bin")
    sh(jdk / "javac", "Main.java", cwd=context)
    # All but the first are for SkyWalking's agent.
    modules = (
        "java.base,java.instrument,java.logging,java.management,java.naming,java.sql,jdk.management,jdk.unsupported"
    )
    sh(jdk / "jlink", f"--add-modules={modules}", "--output=runtime", cwd=context)
    builder.build(JAVA, context)


def _java_with_options(builder, context):
    (context / "Containerfile").write_text(f"FROM {JAVA}\nENV JAVA_TOOL_OPTIONS=-Dflavour=image\n")
    builder.build(JAVA_WITH_OPTIONS, context)


def _skywalking_installer(builder, context):
    """The real agent, laid out as in its official image. Its plugins are not published as artifacts."""
    shutil.copytree(SOURCES / "skywalking", context, dirs_exist_ok=True)
    artifact = "-Dartifact=org.apache.skywalking:apm-agent:9.4.0"
    sh("mvn", "--batch-mode", "--quiet", "dependency:copy", artifact, f"-DoutputDirectory={context}", cwd=context)
    builder.build(SKYWALKING_INSTALLER, context)


def _node_app(builder, context):
    shutil.copytree(SOURCES / "node", context, dirs_exist_ok=True)
    builder.build(NODE_APP, context)


def _python_app(builder, context):
    shutil.copytree(SOURCES / "python", context, dirs_exist_ok=True)
    shutil.copy(ROOT / "requirements/dev.txt", context / "constraints.txt")
    builder.build_online(PYTHON_APP, context)


def _kubegraft(builder, _context):
    """The real Dockerfile."""
    builder.build_online(KUBEGRAFT, ROOT, f"--build-arg=BUILD_IMAGE={PYTHON}")


def _kubegraft_sources():
    shipped = [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")]
    return [ROOT / name for name in ("Dockerfile", *shipped)]


def _real_installer(runtime, build_image):
    """The real Dockerfile in images/, on stand-ins for its bases."""

    def make(builder, _context):
        bases = [f"--build-arg=BUILD_IMAGE={build_image}", f"--build-arg=RUNTIME_IMAGE={BUSYBOX}"]
        builder.build_online(_installer_name(runtime), AGENTS, f"--file={AGENTS / runtime / 'Dockerfile'}", *bases)

    return Recipe(make, [AGENTS / "install.sh", AGENTS / runtime], [build_image, BUSYBOX])


# The node is given all of these.
RECIPES = {
    BUSYBOX: Recipe(_busybox),
    PYTHON: Recipe(_python),
    NODE: Recipe(_node, bases=[PYTHON]),
    INSTALLER: Recipe(_installer, [SOURCES / "installer"], [BUSYBOX]),
    UNLOADABLE: Recipe(_unloadable, [SOURCES / "installer"], [BUSYBOX]),
    JAVA: Recipe(_java, [SOURCES / "java"], [PYTHON]),
    JAVA_WITH_OPTIONS: Recipe(_java_with_options, bases=[JAVA]),
    SKYWALKING_INSTALLER: Recipe(_skywalking_installer, [SOURCES / "skywalking"], [BUSYBOX]),
    KUBEGRAFT: Recipe(_kubegraft, _kubegraft_sources(), [PYTHON]),
    NODE_INSTALLER: _real_installer("node", NODE),
    PYTHON_INSTALLER: _real_installer("python", PYTHON),
    NODE_APP: Recipe(_node_app, [SOURCES / "node"], [NODE]),
    PYTHON_APP: Recipe(_python_app, [SOURCES / "python", ROOT / "requirements/dev.txt"], [PYTHON]),
}
