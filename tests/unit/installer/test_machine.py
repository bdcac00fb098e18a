import os
from pathlib import Path

import pytest

from controller.installer.klang import limits
from controller.installer.klang.masking import Masker
from controller.installer.klang.values import NIL, UNSET, Error
from controller.installer.machine import ConfinedMachine
from controller.runtime.failures import Cancelled
from tests.support.installer import Run, is_running
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("echo hi", "hi\n"),
        ("#!/usr/bin/false\nprintf ok", "ok"),
        ("cat; printf done", "done"),
        ("echo noise >&2", ""),
        ("printf $GREETING", "hello"),
        ("exec >&- 2>&-; true", ""),
        ("", UNSET),
        (NIL, UNSET),
        (7, UNSET),
    ],
)
def test_the_shell_gives_its_output(text, output, monkeypatch):
    monkeypatch.setenv("GREETING", "hello")
    assert Run.trusted("x = shellScript text;", text=text)["x"] == output


def test_the_shell_takes_one_operand_and_keeps_its_files():
    run = Run.trusted('a = shellScript "printf 1 > f; printf a" + "b"; b = load("f", "ignored"); c = load("no");')
    assert (run["a"], run["b"], run["c"]) == ("ab", "1", "")


def test_a_failing_shell_gives_an_error_with_what_it_said():
    run = Run.trusted('x = shellScript "echo broken >&2; exit 4";')
    assert (run["x"], run.failure) == (Error("the shell exited with 4: broken"), None)


def test_the_shell_leaves_no_script_and_no_process():
    script, pid = Run.trusted('x = shellScript "sleep 600 & echo $0 $!";')["x"].split()
    assert not Path(script).exists()
    eventually(lambda: not is_running(pid))


def test_cancelling_ends_the_shell(tmp_path):
    pid = tmp_path / "pid"
    with pytest.raises(Cancelled):
        Run.trusted(
            f'x = shellScript "sleep 600 & echo $! > {pid}.new; mv {pid}.new {pid}; wait";', cancelled=pid.exists
        )
    eventually(lambda: not is_running(pid.read_text().strip()))


@pytest.mark.parametrize(
    ("text", "seconds", "message"), [("yes", 200, "4 MiB"), ("sleep 600", 0.1, "0.1 s"), ("yes >&2", 0.2, "0.2 s")]
)
def test_the_shell_is_bounded(text, seconds, message):
    assert message in Run.trusted("x = shellScript text;", text=text, seconds=seconds).failure.cause


def test_a_download_can_be_kept_in_a_file(site):
    site.put("/real", "body")
    url = site.put("/moved", (302, {"Location": "/real"}, ""))
    run = Run.trusted('a = download(url, "f"); b = shellScript "cat f"; c = download(url, "no/f");', url=url)
    assert (run["a"], run["b"]) == ("body", "body")
    assert "cannot write 'no/f'" in run["c"].cause


def test_an_error_page_is_not_content(site):
    run = Run.trusted("a = download(url); b = download(nobody);", url=f"{site.url}/missing?token=hunter2")
    assert run["a"] == Error(f"cannot fetch {site.url}/missing: the server answered 404")
    assert isinstance(run["b"], Error)
    assert run.failure is None


def test_a_download_that_is_too_large_fails_the_run(site):
    url = site.put("/big", b"x" * (limits.VALUE_SIZE + 1))
    assert "limit of 8 MiB" in Run.trusted("a = download(url);", url=url).failure.cause


LATIN = "apiVersion: v1\nkind: ConfigMap\ndata: {tea: thé}\n".encode("latin-1")


@pytest.mark.parametrize(
    ("source", "origin"),
    [
        ("m = download(url); x = kubectl apply m;", "/latin.yaml (line 3)"),
        ('m = "#" + download(url, "f"); yamlEdit(m, "a", 1); x = kubectl apply m;', "/latin.yaml (line 3)"),
        ("m = load(path); x = kubectl apply other -u m;", "latin.yaml' (line 3)"),
        ("m = load(path); x = kubectl patch cm a -p m;", "latin.yaml' (line 3)"),
        ("x = base64Encode(shellScript `printf '\\377'`);", "the shellScript in line 1"),
    ],
)
def test_what_is_not_utf8_never_reaches_the_cluster(site, tmp_path, source, origin):
    (path := tmp_path / "latin.yaml").write_bytes(LATIN)
    run = Run.trusted(source, url=site.put("/latin.yaml", LATIN) + "?token=hunter2", path=str(path))
    assert f"{origin} is not UTF-8 text" in run.failure.cause
    assert run.actions == []


def test_an_archive_can_still_be_downloaded_for_the_shell(site):
    run = Run.trusted('if download(url, "f") log shellScript "wc -c < f";', url=site.put("/f", bytes(range(255))))
    assert (run.log, run.warnings, run.failure) == (["255\n"], [], None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(site, encoding):
    url = site.put("/f", '{"tea": "thé"}'.encode(encoding))
    assert Run.trusted('m = download(url); log jsonSelect(m, "tea");', url=url).log == ["thé"]


@pytest.mark.parametrize(("status", "warnings"), [(404, 0), (403, 1), (503, 1)])
def test_a_download_that_fails_without_proving_absence_shows_in_status(site, status, warnings):
    assert len(Run.trusted("a = download(url);", url=site.put("/f", (status, {}, ""))).in_status) == warnings


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    run = Run.trusted("a = load(pipe);", pipe=str(pipe))
    assert run["a"] == ""
    assert "not a regular file" in run.warnings[0]


@pytest.mark.parametrize("prefix", ["", "../../../../../..", "/tmp/../..", "//"])
def test_a_confined_script_sees_only_its_own_folder(site, tmp_path, prefix):
    (outside := tmp_path / "outside").write_text("private")
    source = 'a = load(path); x = download(url, path); x = download(url, "/tmp/kept"); b = load("tmp/kept");'
    run = Run(source, machine=ConfinedMachine, path=f"{prefix}{outside}", url=site.put("/f", "body"))
    assert (run["a"], run["b"], outside.read_text()) == ("", "body", "private")


@pytest.mark.parametrize(
    ("text", "limit", "masked"),
    [
        ("is aHVudGVyMi1odW50ZXIy or hunter2-hunter2.", 99, "is *** or ***."),
        ("plain-password plain-password", 99, "*** ***"),
        ("cut hunter2-hunter2 here", 8, "cut ***..."),
        ("short", 99, "short"),
    ],
)
def test_secret_values_are_masked(text, limit, masked):
    masker = Masker()
    values = {"data": {"a": "aHVudGVyMi1odW50ZXIy"}, "stringData": {"b": "plain-password", "c": "short"}}
    masker.learn({"apiVersion": "v1", "kind": "Secret", **values})
    assert masker.masked(text, limit) == masked
