import pytest
from hypothesis import given
from hypothesis import strategies as st

from kube import manifests
from kube.manifests import ManifestError
from tests.support.awkward_yaml import CASES


@pytest.mark.parametrize(("text", "value"), CASES)
def test_values_are_read_as_kubernetes_reads_them(text, value):
    assert repr(manifests.load_all(text)) == repr([{"key": value}])


TEXT = st.text(st.characters(codec="utf-8")) | st.text("0123456789eExob_.:+-<=~ny", max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_what_is_dumped_reads_back_the_same(value):
    assert manifests.load_all(manifests.dump({"key": value})) == [{"key": value}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings(encoding):
    assert manifests.decode("a: é😀\r\n".encode(encoding)) == "a: é😀\r\n"


def test_a_legacy_encoding_is_refused_with_its_line():
    with pytest.raises(ManifestError, match=r"line 2: .* save the file as UTF-8"):
        manifests.decode("a: 1\nb: é".encode("cp1252"))


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))
TOWER = "a: &a " + "[" * 150 + "]" * 150 + "\nb: " + "[" * 150 + "*a" + "]" * 150


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "line 7: with its aliases written out|line 8: with its aliases written out"),
        ("[" * 500, "nested more than 200 deep"),
        (TOWER, "line 2: values are nested more than 200 deep"),
        ("&a [*a]", "refers to a value that contains it"),
        ("#" * (manifests.MAX_CHARACTERS + 1), "longer than"),
        ("é: 1\nb:\n\tc: 1", "line 3, column 1: YAML is indented with spaces"),
        ("a: é\nb: \x1b", "line 2: it holds a control character"),
        ("a: {{ .Values.a }}", "line 1: a key must be plain text"),
        ("a:\xa01\nb: 2", "line 2, .*no-break space"),
        ("```yaml\na: 1", "line 1, column 1: this is a Markdown fence"),
        ("a: *nowhere", "line 1, column 4: found undefined alias"),
        ("a: !!int hunter2", "does not fit its tag$"),
        ('{"a": 1}\n{"a": 2}', "line 2, column 1"),
        ("a: 1\n---\n@", "line 3, column 1"),
        (" a: 1\nb: 2\n---\n" * 101, "more than 100 documents go on after their end"),
        ("a: {<<: 1}", "<< takes a mapping"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(ManifestError, match=message):
        manifests.load_all(text)


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ("{a: ", "}")])
def test_the_deepest_that_is_allowed_can_be_read_and_written(opening, closing):
    documents = manifests.load_all(opening * manifests.MAX_DEPTH + "1" + closing * manifests.MAX_DEPTH)
    assert manifests.load_all(manifests.dump_all(documents)) == documents


def test_documents_know_their_lines_and_repeated_keys():
    _, document = manifests.documents("a: 1\n---\nbase: &b\n  x: 1\nlist:\n- <<: *b\n  z: 1\n  z: 2\n  w: 1\n  w: 1\n")
    paths = [(), ("list", 0, "x"), ("list", 0, "z"), ("list", 0, "absent")]
    assert [document.line_of(path) for path in paths] == [3, 4, 8, 6]
    assert [loss[:2] for loss in document.losses] == [(8, "z")]


def test_what_is_ignored_is_noted_with_its_line_and_reading_goes_on():
    first, second = manifests.documents("  a: 1\nb: 2\n---\n\nc: !hunter2\n")
    assert (first.value, second.value, second.line_of(["c"])) == ({"a": 1}, {"c": ""}, 5)
    (leftover,), (tag,) = first.losses, second.losses
    assert (leftover.line, "check the indentation" in leftover.message) == (2, True)
    assert (tag.line, "put it in quotes" in tag.message, "hunter2" in tag.message) == (5, True, False)


@pytest.mark.parametrize("mark", ["\ufdd0", "\\ufdd1"])
def test_the_characters_that_stand_in_for_others_are_kept_where_a_text_has_them(mark):
    (loaded,) = manifests.load_all(f"""a: "{mark}"\nb: x\\'y""")
    assert (loaded["a"] in "\ufdd0\ufdd1", len(loaded["a"]), loaded["b"]) == (True, 1, "x\\'y")
