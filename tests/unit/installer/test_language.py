import time

import pytest

from controller.installer.klang import limits
from controller.installer.klang.values import NIL, SPOILT, UNSET, Error
from controller.runtime.failures import Cancelled
from tests.support.installer import Run

FAILED = Error("it failed")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("7 / 2", 3.5),
        ("4 / 2", 2.0),
        ("-7 % 3", -1),
        ("7 % -3", 1),
        ("7.0 % 3", UNSET),
        ("1 + 2 * 3 - 4", 3),
        ("(1 + 2) * 3", 9),
        ("10 - 3 - 2", 5),
        ("1 + 1.0", 2.0),
        ("1e3", 1000.0),
        ("2 ^ 3 ^ 2", 512),
        ("2 ^ -1", 0.5),
        ("2.0 ^ 2", 4.0),
        ("- 2 ^ 2", -4),
        ("-(1 + 1)", -2),
        ('- "a"', UNSET),
        ("9223372036854775806 + 1", 2**63 - 1),
        ('"n" + 4 / 2', "n2"),
        ('"v" + 0.25', "v0.250000"),
        ('1 + "a" + 2', "1a2"),
        ('"id-" + nobody', UNSET),
        ('"a" + nil + "b"', UNSET),
        ('"a" + true', UNSET),
        ('"a" + failed + "b"', SPOILT),
        ('"a" + failed == nobody', True),
        ('"a" * 2', UNSET),
        ("true + 1", UNSET),
        (r'"a\tb"', "a\\tb"),
        (r"'it\'s'", r"it\'s"),
        ("nil", NIL),
        ("null", "null"),
        ('{ "a b" : [ 1, -2.5, true, null, {} ] }', '{"a b":[1,-2.5,true,null,{}]}'),
        ('!"false"', False),
        ('!"0" || !"{}"', False),
        ('!"" && !0 && !0.0 && !nil && !nobody && !failed', True),
        ("!1 == false", True),
        ("true || false && false", True),
        ('"B" < "a" && "a" <= "a" && 2 > 1.5 && 2 >= 2', True),
        ('1 < "2" || nil < 1 || true > false', False),
        ("1 < 2 == true", True),
        ("1 == 1.0", True),
        ('1 == "1"', False),
        ('1 != "1"', True),
        ("1 == true", False),
        ("true == true", True),
        ("nil == nobody", True),
        ('nobody == ""', False),
        ("failed == nil", False),
    ],
)
def test_expressions(expression, expected):
    result = Run(f"x = {expression};", failed=FAILED)["x"]
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(
    "expression",
    ["1 / 0", "1 % 0", "1.5 / 0.0", "0 ^ -1", "9223372036854775807 + 1", "9 ^ 999999999999", "-8 ^ 0.5", "1e308 * 10"],
)
def test_impossible_arithmetic_gives_an_error_and_the_script_goes_on(expression):
    run = Run(f'x = {expression}; log "on";')
    assert isinstance(run["x"], Error)
    assert (run.log, run.failure) == (["on"], None)


@pytest.mark.parametrize(
    ("source", "log"),
    [
        ("if false { if true { log 1; } }", []),
        ("if true { log 1; if true { log 2; } log 3; }", ["1", "2", "3"]),
        ("if false { while true { log 1; } }", []),
        ("if true if false log 1; else log 2;", ["2"]),
        ("if false if false log 1; else log 2;", []),
        ("if 0 log 1; else if 0 log 2; else if 1 log 3; else log 4;", ["3"]),
        ("i = 2; while i { j = 2; while j { log i * 10 + j; j = j - 1; } i = i - 1; }", ["22", "21", "12", "11"]),
        ("if true { a = 1; } log a;", ["1"]),
        ('log "a"; log(2.0); log 2.5; log true; log(1) + 1;', ["a", "2", "2.5", "true", "2"]),
        ("log 1; while true { exit 0; } log 2;", ["1"]),
    ],
)
def test_statements(source, log):
    run = Run(source)
    assert (run.log, run.failure) == (log, None)


def test_both_sides_of_a_logical_operator_are_evaluated():
    assert Run('a = false && download("x");\nb = true || download("y");').warnings == ["no download here"] * 2


def test_a_non_zero_exit_fails_the_run_at_its_line():
    run = Run('stepInfo "one";\nexit 3;\nlog 1;')
    assert (str(run.failure), run.failure.exit_code) == ("line 2: the script exited with 3", 3)
    assert (run.steps, run.log) == (["one"], [])


def test_sleep_counts_seconds(monkeypatch):
    now = [0.0]
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: now[0])
        patch.setattr(time, "sleep", lambda seconds: now.__setitem__(0, now[0] + max(seconds, 1e-9)))
        Run("sleep 2; sleep 0.5; sleep -1;")
    assert now[0] == pytest.approx(2.5)


@pytest.mark.parametrize("text", [FAILED, "<html>404</html>", "a: [", "name: no-kind"], ids=str)
def test_applying_what_is_no_manifest_gives_false_and_fails_the_run(text):
    run = Run("log 1;\nok = kubectl apply text;\nlog ok; exit 0;", text=text)
    assert (run.log, run.actions) == (["1", "false"], [])
    assert str(run.failure).startswith("line 2: cannot apply text: ")


@pytest.mark.parametrize("text", ["", "# nothing\n---\n", UNSET, NIL, True], ids=str)
def test_applying_nothing_is_no_failure(text):
    run = Run("ok = kubectl apply text;", text=text)
    assert (run["ok"], run.actions, run.failure) == (True, [], None)


BIG = "x" * (limits.VALUE_SIZE // 2)
MANY = '{"kind":"List","items":[' + ",".join(['{"kind":"Pod"}'] * 1000) + "]}"
ALIASES = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 8)}]\n" for old, new in zip("abcde", "bcdef", strict=True)
)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("while true {}", {"steps": 1000}, "limit of 1000 steps"),
        ("while true {}", {"seconds": 0.05, "steps": 10**12}, "limit of 0.05 s"),
        ("sleep 1e300;", {"seconds": 0.05}, "limit of 0.05 s"),
        ('a = "x"; while true { a = a + a; }', {}, "limit of 8 MiB"),
        (" ".join(f'a{number} = big + "";' for number in range(20)), {"big": BIG}, "limit of 64 MiB"),
        ("a = " + '(big + "") == (' * 20 + "1" + ")" * 20 + ";", {"big": BIG}, "limit of 64 MiB"),
        ('a = []; jsonEdit(a, "999999999999", 1);', {}, "array indexes"),
        ("a = {}; jsonEdit(a, path, 1);", {"path": "a." * 500}, "nested deeper"),
        ('a = jsonSelect(deep, "0");', {"deep": "[" * 500 + "]" * 500}, "nested deeper"),
        ('a = jsonSelect(wide, "0");', {"wide": "[" + "0," * 600_000 + "0]"}, "250000 values"),
        ('a = yamlSelect(text, "a");', {"text": ALIASES}, "250000 values"),
        ("a = [1]; a = jsonSelect(a, path);", {"path": "|".join(["[@this,@this]"] * 40)}, "250000 values"),
        ("a = [1]; a = jsonSelect(a, path);", {"path": "|".join(["[@this,@this]|@flatten"] * 40)}, "steps to follow"),
        ("a = {}; a = jsonSelect(a, path);", {"path": "a" * 5000}, "path is longer"),
        ('kubeJsonEdit(many, "a", big);', {"big": BIG, "many": MANY}, "limit of 8 MiB"),
        ("a = kubectl apply text;", {"text": "---\n" * 20_000}, "10000 documents"),
        ("a = {}; yamlEdit(a, path, lines);", {"path": "a." * 90 + "a", "lines": "x\n" * 10**6}, "limit of 8 MiB"),
    ],
    ids=range(17),
)
def test_passing_a_limit_fails_the_run(source, options, message):
    run = Run(source + ' log "after";', **options)
    assert message in run.failure.cause
    assert run.log == []


def test_the_log_is_bounded():
    run = Run("log big; i = 0; while i < 10005 { log i; i = i + 1; }", big=BIG)
    assert (len(run.log), len(run.log[0]), run.failure) == (limits.LOG_LINES, limits.LOG_LINE_LENGTH + 3, None)
    assert run.warnings == ["the rest of the log is dropped, after 10000 lines"]


@pytest.mark.parametrize("source", ["while true {}", "sleep 1000;"])
def test_a_run_can_be_cancelled(source):
    answers = iter([False, False])
    with pytest.raises(Cancelled):
        Run(source, steps=10**12, cancelled=lambda: next(answers, True))
