import contextlib
import gzip
import io
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.armada.source.archive import (
    MAX_FILE,
    MAX_NESTING,
    BadArchive,
    files_of,
    has_crds_for,
    write_without_templates,
)
from controller.armada.source.chart import inspect
from controller.runtime.context import Context
from tests.support.armada import chart, pack

GOOD = chart()


def read(archive):
    return inspect(io.BytesIO(archive), Context.unlimited())


def nested(depth):
    return chart({"charts/sub.tgz": nested(depth - 1)}) if depth else GOOD


def huge_header():
    entry = tarfile.TarInfo("web/Chart.yaml")
    entry.pax_headers = {"comment": "x" * 2_000_000}
    return gzip.compress(entry.tobuf(tarfile.PAX_FORMAT))


@pytest.mark.parametrize(
    "change",
    [
        {"values.yaml": "greeting: other"},
        {"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.1}"},
        {"files/plain.txt": "x"},
        {"crds/a.yaml": "x"},
        {"charts/sub/templates/a.yaml": "x"},
        {"charts/sub.tgz": GOOD},
    ],
)
def test_any_file_changes_the_digest(change):
    assert read(chart(change)).digest != read(GOOD).digest


def test_packaging_again_does_not():
    first, second = (chart({"Chart.lock": str(n), "charts/sub.tgz": chart(mtime=n)}, mtime=n) for n in (1, 2))
    assert read(first).digest == read(second).digest


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "not an intact"),
        (lambda: gzip.compress(b"text"), "not an intact"),
        (lambda: GOOD[:-4], "cut short"),
        (lambda: GOOD[:-8] + bytes(8), "not an intact"),
        (lambda: pack({"Chart.yaml": "name: web"}), "no Chart.yaml"),
        (lambda: chart({"Chart.yaml": "name: web"}), "name or a version"),
        (lambda: chart({"Chart.yaml": "- a"}), "not a map"),
        (lambda: chart({"values.yaml": "a: ["}), "values.yaml is not valid YAML"),
        (lambda: chart({"big": bytes(MAX_FILE + 1)}), "limit of 5 MiB"),
        (
            lambda: chart({f"charts/{n}.tgz": big for big in [chart({"a": bytes(MAX_FILE)})] for n in range(21)}),
            "100 MiB",
        ),
        (lambda: nested(MAX_NESTING + 1), "nested"),
        (huge_header, "oversized header"),
    ],
)
def test_what_is_not_a_usable_chart_is_refused(make, cause):
    with pytest.raises(BadArchive, match=cause):
        read(make())


@given(st.integers(0, 2500), st.binary(min_size=1, max_size=8))
def test_damage_never_crashes(position, noise):
    tar = gzip.decompress(GOOD)
    with contextlib.suppress(BadArchive):
        assert read(gzip.compress(tar[:position] + noise + tar[position + len(noise) :])).digest


def test_the_copy_for_crds_has_no_templates(tmp_path):
    archive = chart({"crds/templates/a.yaml": "x", "charts/sub.tgz": chart({"crds/b.yaml": "x"})})
    write_without_templates(io.BytesIO(archive), tmp_path / "copy")
    paths = {path for path, _ in files_of(io.BytesIO((tmp_path / "copy").read_bytes()))}
    own = {"Chart.yaml", "values.yaml"}
    assert paths == own | {"crds/templates/a.yaml"} | {f"charts/sub/{path}" for path in (*own, "crds/b.yaml")}


@pytest.mark.parametrize(
    ("kinds", "found"),
    [
        (["Widget"], True),
        (["Widget", "Gear"], True),
        (["Widget", "Role"], False),
        (["Wid"], False),
        (["ConfigMap"], False),
    ],
)
def test_only_crds_bring_kinds(kinds, found):
    subchart = chart({"crds/gear.json": '{"names": {"kind": "Gear"}}'}, name="sub")
    archive = chart({"crds/widget.yaml": "names:\n  kind: Widget # not a Role", "charts/sub-1.0.0.tgz": subchart})
    assert has_crds_for(io.BytesIO(archive), kinds) == found
