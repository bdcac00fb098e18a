import base64
import hashlib
import re
import shutil
import socket
from contextlib import contextmanager

import orjson
import pytest
import requests

from crds.versions import choose, range_problem
from kube import manifests
from tests.support.armada import chart, named
from tests.support.space import run
from tests.support.tls import PrivateCA
from tests.support.waiting import eventually
from tests.support.web import serving

# The bcrypt hash of "hunter2", the only form of password that the registry reads.
HTPASSWD = "robot:$2b$04$4jkT7xMEG5KE0rwwFHnuaeuOLEAHecuENp219kuAnnrL529ZYcFA6"
LOGIN = {"username": "robot", "password": "hunter2"}


def docker_config(folder, host):
    path = folder / "config.json"
    path.write_bytes(orjson.dumps({"auths": {host: {"auth": base64.b64encode(b"robot:hunter2").decode()}}}))
    return path


def versioned(version):
    return chart(
        {"Chart.yaml": f"{{apiVersion: v2, name: web, version: {version}}}", "values.yaml": f"greeting: {version}"}
    )


@pytest.fixture
def authority(tmp_path):
    return PrivateCA(tmp_path)


@pytest.fixture
def registry(cluster, tmp_path):
    with running_registry(cluster, tmp_path) as (host, _):
        yield host


@contextmanager
def running_registry(cluster, tmp_path, **http):
    """The host and the log of a real OCI registry that wants a password."""
    if not (program := shutil.which("docker-registry")):
        pytest.skip("docker-registry is not on PATH; Debian and Ubuntu have a package of that name")
    port = cluster.supervisor.free_port()
    (tmp_path / "htpasswd").write_text(HTPASSWD)
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "registry")}},
        "http": {"addr": f"127.0.0.1:{port}", **http},
        "auth": {"htpasswd": {"realm": "test", "path": str(tmp_path / "htpasswd")}},
    }
    (tmp_path / "registry.yaml").write_text(manifests.dump(config))
    process = cluster.supervisor.start("registry", [program, "serve", tmp_path / "registry.yaml"], {})
    eventually(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
    try:
        yield f"127.0.0.1:{port}", process.log
    finally:
        process.stop()
        process.log.unlink()


def test_charts_from_an_oci_registry(releases, registry, tmp_path):
    archive, config = tmp_path / "web.tgz", docker_config(tmp_path, registry)
    archive.write_bytes(chart({"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0+build}"}))
    pushed = releases.helm("push", archive, f"oci://{registry}/team", "--plain-http", f"--registry-config={config}")
    digest = re.search(r"sha256:\w+", pushed.stdout + pushed.stderr)[0]
    releases.space.create(
        named("Secret", "docker", stringData={".dockerconfigjson": config.read_text()}),
        basic := named("Secret", "basic", stringData={"username": "robot", "password": "wrong"}),
    )

    def create(name, version, secret, **more):
        source = {"location": f"oci://{registry}/team/web{version}", "plain_http": True, "secret_name": secret}
        releases.create(name, source=source | more)

    create("by-tag", ":1.0.0+build", "docker", sha256=hashlib.sha256(archive.read_bytes()).hexdigest())
    create("by-digest", f"@{digest}", "basic")
    create("missing", ":2.0.0", "docker")
    releases.deployed("by-tag", 1)
    releases.failed("missing", "ArtifactFailed", "404")
    releases.failed("by-digest", "ArtifactFailed", "401; check data.source.secret_name")
    releases.space.patch(basic, {"stringData": {"password": "hunter2"}})
    releases.deployed("by-digest", 1)


def test_credentials_for_a_web_server_come_from_a_secret(releases):
    archive = chart()
    guarded = lambda request: archive if request.headers["Authorization"] == "Bearer hunter2" else (401, {}, "")  # noqa: E731
    releases.create("web", guarded, source={"secret_name": "token"})
    releases.failed("web", "ArtifactFailed", "Secret token does not exist")
    releases.space.create(named("Secret", "token", stringData={"token": "hunter2\n"}))
    releases.deployed("web", 1)


def test_a_range_follows_a_private_https_repository(helm, releases, controller_with, authority, tmp_path):
    (folder := tmp_path / "repository").mkdir()

    def publish(*versions):
        for version in versions:
            (folder / f"web-{version}.tgz").write_bytes(versioned(version))
        releases.helm("repo", "index", folder)
        for file in sorted(folder.iterdir(), reverse=True):
            site.put(f"/charts/{file.name}", guarded(file.read_bytes()))

    def guarded(body):
        def answer(request):
            tag = f'"{hashlib.sha256(body).hexdigest()}"'
            if request.headers["Authorization"] != "Basic " + base64.b64encode(b"robot:hunter2").decode():
                return 401, {}, ""
            return (304, {}, "") if request.headers["If-None-Match"] == tag else (200, {"ETag": tag}, body)

        return answer

    with (
        serving(tls=authority.server_context(client_certificate=True)) as site,
        controller_with(KUBEGRAFT_HELM_BINARY=str(helm), KUBEGRAFT_ARMADA_INTERVAL="1s"),
    ):
        publish("1.2.0", "1.2.10", "1.2.9", "1.3.0-rc.1", "2.0.0")
        secret = releases.space.create(named("Secret", "harbor", stringData=LOGIN))
        source = {"location": f"{site.url}/charts", "chart": "web", "version": "^1.2.0", "secret_name": "harbor"}
        releases.create("web", source=source)
        releases.failed("web", "ArtifactFailed", "its certificate is not trusted")
        releases.space.patch(secret, {"stringData": authority.trust() | authority.client_certificate()})
        assert releases.deployed("web", 1)["status"]["chartVersion"] == "1.2.10"

        site.requests.clear()
        eventually(lambda: len(site.requests) >= 4)
        assert all("If-None-Match" in headers for _, _, headers, _ in site.requests)

        publish("1.3.0")
        assert (releases.deployed("web", 2)["status"]["chartVersion"], releases.greeting("web")) == ("1.3.0", "1.3.0")
        releases.change("web", source={"version": "3.x"})
        failed = releases.failed("web", "ArtifactFailed", "no version of web matches data.source.version 3.x")
        assert failed["status"]["chartVersion"] == "1.3.0"


def test_a_range_follows_a_private_registry_without_pulling_again(
    helm, cluster, releases, controller_with, authority, tmp_path
):
    tls = {"certificate": str(authority.certificate_file), "key": str(authority.key_file)}
    with (
        running_registry(cluster, tmp_path, tls=tls) as (host, log),
        controller_with(KUBEGRAFT_HELM_BINARY=str(helm), KUBEGRAFT_ARMADA_INTERVAL="1s"),
    ):
        config = docker_config(tmp_path, host)

        def push(version, repository="team"):
            (archive := tmp_path / "web.tgz").write_bytes(versioned(version))
            flags = f"--ca-file={authority.ca_file}", f"--registry-config={config}"
            pushed = releases.helm("push", archive, f"oci://{host}/{repository}", *flags)
            return re.search(r"sha256:\w+", pushed.stdout + pushed.stderr)[0]

        def answered(pattern):
            return len(re.findall(rf'"{pattern}\S* HTTP/[.\d]+" 200 .*"kubegraft"', log.read_text()))

        for version in ("1.0.0", "1.1.0+build", "2.0.0"):
            push(version)
        digest = push("1.0.0", "pinned")
        releases.space.create(named("Secret", "harbor", stringData=LOGIN | authority.trust()))
        source = {"location": f"oci://{host}/team", "chart": "web", "version": "1.x", "secret_name": "harbor"}
        releases.create("web", source=source)
        releases.create("pinned", source={"location": f"oci://{host}/pinned/web@{digest}", "secret_name": "harbor"})
        assert releases.deployed("web", 1)["status"]["chartVersion"] == "1.1.0+build"
        releases.deployed("pinned", 1)

        eventually(lambda: answered("HEAD /v2/team/web/manifests") >= 3)
        assert [answered(f"GET /v2/team/web/{part}") for part in ("manifests", "blobs")] == [1, 1]
        assert answered(r"\w+ /v2/pinned/") == 2
        push("1.2.0")
        assert (releases.deployed("web", 2)["status"]["chartVersion"], releases.greeting("web")) == ("1.2.0", "1.2.0")


def test_an_archive_that_is_labelled_as_gzip_is_taken_as_it_is(controller, releases):
    archive = chart()
    source = {"sha256": hashlib.sha256(archive).hexdigest()}
    releases.create("web", (200, {"Content-Encoding": "gzip"}, archive), source=source)
    releases.deployed("web", 1)


def test_a_chart_behind_an_image_index_installs(controller, releases, registry, tmp_path):
    (archive := tmp_path / "web.tgz").write_bytes(chart())
    config = docker_config(tmp_path, registry)
    releases.helm("push", archive, f"oci://{registry}/team", "--plain-http", f"--registry-config={config}")
    url, login = f"http://{registry}/v2/team/web/manifests", {"auth": ("robot", "hunter2"), "timeout": 30}
    kinds = {each: f"application/vnd.oci.image.{each}.v1+json" for each in ("manifest", "index")}
    manifest = requests.get(f"{url}/1.0.0", headers={"Accept": kinds["manifest"]}, **login)
    entry = {
        "mediaType": kinds["manifest"],
        "digest": manifest.headers["Docker-Content-Digest"],
        "size": len(manifest.content),
    }
    index = {"schemaVersion": 2, "mediaType": kinds["index"], "manifests": [entry]}
    requests.put(f"{url}/indexed", json=index, headers={"Content-Type": kinds["index"]}, **login).raise_for_status()

    releases.space.create(named("Secret", "login", stringData=LOGIN))
    releases.create(
        "web", source={"location": f"oci://{registry}/team/web:indexed", "plain_http": True, "secret_name": "login"}
    )
    releases.deployed("web", 1)


def test_ranges_choose_what_helm_chooses(helm, tmp_path):
    offered = [
        "0.1.0",
        "0.1.5",
        "0.2.0",
        "1.0",
        "1.2.0",
        "1.2.10",
        "1.2.9",
        "1.3.0-rc.1",
        "v1.4.0+b",
        "2.0.0-a",
        "2.1.0",
        "3.0.0-0",
    ]
    ranges = [
        *("*", "1.x", "1.2.x", "1.2", "1.2.9", "=1.2.9", "v1.2.9", "^1.2.0", "^0.1.0", "~1.2.0", "~1", "~>1.2", "<1.2"),
        *(">=1.0.0, <2.0.0", ">= 1.0 < 1.3", "1.0 - 1.2.9", "<1.0.0 || 1.2.x", ">=0.0.0-0", "~1.3.0-0", "<=1.2", ">2"),
        *(">=1.0.0-0, <1.4.0", "1.x, !=1.4.0", "1.x != 1.4.x", "4.x", "1.3.0-rc.1", "<2.0.0"),
    ]  # fmt: skip
    entries = [{"apiVersion": "v2", "name": "web", "version": each, "urls": ["a.tgz"]} for each in offered]
    (tmp_path / "local-index.yaml").write_text(manifests.dump({"apiVersion": "v1", "entries": {"web": entries}}))
    (tmp_path / "repositories.yaml").write_text("repositories: [{name: local, url: 'http://127.0.0.1'}]")
    env = {"HELM_REPOSITORY_CACHE": str(tmp_path), "HELM_REPOSITORY_CONFIG": str(tmp_path / "repositories.yaml")}
    for wanted in ranges:
        found = orjson.loads(run(env, helm, "search", "repo", "web", "--version", wanted, "-o", "json").stdout)
        assert (range_problem(wanted), choose(wanted, offered)) == ("", found[0]["version"] if found else None), wanted
