import pytest

from controller.installer.klang import limits
from controller.installer.klang.parser import parse
from controller.installer.klang.syntax import ScriptError
from tests.support.installer import Run


@pytest.mark.parametrize(
    ("source", "line", "column", "message"),
    [
        ("a = 1;\nb = ;", 2, 5, "expected a value"),
        ("a = n-1;", 1, 5, "is one word"),
        ("a = n/2;", 1, 5, "is one word"),
        ("a = 5-1;", 1, 6, "unexpected '-1'"),
        ("a = 007;", 1, 6, "unexpected '0'"),
        ('a = "one\ntwo";', 1, 5, "not closed on its line"),
        (r'a = "x\.y";', 1, 5, "unknown escape"),
        (r"""a = "\'";""", 1, 5, "unknown escape"),
        ("a = `open;", 1, 5, "never closed"),
        ("a\xa0= 1;", 1, 2, "no-break space"),
        ("log\xa01;", 1, 4, "no-break space"),
        ("a = 1 @ 2;", 1, 7, "unexpected '@'"),
        ("log 1;\n  kubectl get cm;\nlog 2;", 2, 3, "must be used"),
        ('shellScript "true";', 1, 1, "must be used"),
        ("if a = 1 { }", 1, 4, "write =="),
        ("a = b = 1;", 1, 5, "assignment cannot stand here"),
        ("if a {\n  log 1;\n", 1, 6, "never closed"),
        ("a = 1; }", 1, 8, "unexpected '}'"),
        ("a = 1 +", 1, 7, "ends in the middle"),
        ("if a; log 1;", 1, 5, "unexpected ';'"),
        ("get = 1;", 1, 1, "unexpected 'get'"),
        ("replace = 1;", 1, 1, "unexpected 'replace'"),
        ("a = kubectl get cm -jsonpath x;", 1, 20, "unexpected '-jsonpath'"),
        ("a = kubectl get cm log;", 1, 23, "expected a value"),
        ("a = kubectl get;", 1, 16, "unexpected ';'"),
        ("a = kubectl get cm -u x;", 1, 20, "has no -u"),
        ("a = kubectl get cm -o json;", 1, 20, "has no -o"),
        ("a = kubectl get cm x --watch;", 1, 22, "has no --watch"),
        ("a = kubectl delete cm x --now;", 1, 25, "has no --now"),
        ("a = kubectl delete cm x --dry-run;", 1, 25, "has no --dry-run"),
        ("a = kubectl delete cm x --force -n shop;", 1, 25, "has no --force"),
        ("a = kubectl delete cm -l app=shop;", 1, 23, "delete has no -l"),
        ("a = kubectl apply -A m;", 1, 19, "apply has no -A"),
        ("a = kubectl get cm tea -A;", 1, 24, "with a type alone"),
        ("a = kubectl get cm/tea -l a=b;", 1, 24, "with a type alone"),
        ("a = kubectl get cm -l;", 1, 22, "unexpected ';'"),
        ("a = kubectl get cm -l app = shop;", 1, 23, "assignment cannot stand here"),
        ('base64Encode("a");', 1, 1, "must be used"),
        ("a = kubectl apply app.yaml;", 1, 19, "not a file name"),
        ('a = download("x" + b);', 1, 18, "unexpected '+'"),
        ('a = load("x") + "y";', 1, 15, "unexpected '+'"),
        ("a = {b: 1};", 1, 6, "unexpected 'b'"),
        ("sleep a;", 1, 7, "expected a number"),
        ("a = 9223372036854775808;", 1, 5, "64 bits"),
        ("a = 1e999;", 1, 5, "64 bits"),
        ("""kubeJsonEdit(a, "p", 1, "f", 'asObject');""", 1, 30, "double quotes"),
        ('kubeJsonDelete(a, filter="x", filter="y");', 1, 31, "twice"),
        ("@" * 200, 1, 101, "the right file"),
        ("<html>404</html>", 1, 1, "unexpected '<'"),
    ],
)
def test_an_error_has_a_place_and_a_cause(source, line, column, message):
    with pytest.raises(ScriptError) as caught:
        parse(source)
    assert caught.value.problem[:2] == (line, column)
    assert message in caught.value.problem.message


def test_an_error_does_not_quote_a_string():
    with pytest.raises(ScriptError, match="unexpected string") as caught:
        parse('a = 1 "hunter2-hunter2";')
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("source", "log", "warnings"),
    [
        ('a = "x" + "y"\nlog(a);', ["xy"], ["missing ';'"]),
        ("a = 1 b = 2 log a + b", ["3"], ["missing ';'"] * 3),
        ("if true { log 1 } log 2;", ["1", "2"], ["missing ';'"]),
        ("if false log 1 else log 2;", ["2"], ["missing ';'"]),
        ("a = {}\nlog a;", ["{}"], ["missing ';'"]),
        (";; log 1;; if false { ; }; else { log 2; }; log 3;", ["1", "2", "3"], []),
        ("log 1; @ log 2;", ["1", "2"], ["skipped the stray character '@'"]),
        ('stepInfo "one"; log 1;', ["1"], []),
        ("\ufeffif true{log 1;}\r\nelse\r\n{log 2;} # no newline", ["1"], []),
        ("log `# 'a' \"b\"\n\\n`; # gone", ["# 'a' \"b\"\n\\n"], []),
        ("iffy = 1; logs = 2; _nil = 3; log iffy + logs + _nil;", ["6"], []),
        ("", [], []),
    ],
)
def test_slips_are_forgiven(source, log, warnings):
    run = Run(source)
    assert (run.log, run.warnings, run.failure) == (log, warnings, None)


def test_an_assignment_ends_the_arguments_of_kubectl():
    first, second = parse("a = kubectl get cm/app-config -num\nb = 2;").body
    assert [argument.value for argument in first.value.arguments] == ["cm/app-config"]
    assert (first.value.namespace, second.variable) == ("um", "b")


@pytest.mark.parametrize(
    ("flags", "selector", "everywhere"),
    [
        ("-A", None, True),
        ("--all-namespaces -l app=shop", "app=shop", True),
        ("-l app.kubernetes.io/name==a-1,tier!=007,!old -n x", "app.kubernetes.io/name==a-1,tier!=007,!old", False),
        ("-lapp=shop -A", "app=shop", True),
        ("--selector=filter=true", "filter=true", False),
        ('-l "tier in (a, b)"', "tier in (a, b)", False),
    ],
)
def test_get_takes_a_selector_and_all_namespaces(flags, selector, everywhere):
    script = parse(f"a = kubectl get pods {flags};")
    (command,) = (statement.value for statement in script.body)
    assert (command.selector and command.selector.value, command.all_namespaces) == (selector, everywhere)
    assert script.warnings == ()


def test_outside_a_command_those_flags_are_subtractions():
    source = (
        "a = 9; l = 2; A = 3; log a -l; log a -A; x = kubectl get cm; log a -l -A; log (kubectl get cm) -A; log -A;"
    )
    assert Run(source).log == ["7", "6", "4", "<unset>", "-3"]


def test_the_last_namespace_and_the_first_patch_win():
    (statement,) = parse('a = kubectl patch -n x cm/a -n "y" --type json --type merge -p "1" -p "2";').body
    assert (statement.value.namespace, statement.value.patch_type, statement.value.patch.value) == ("y", "json", "1")


@pytest.mark.parametrize(
    "source",
    [
        "a = " + "(" * 2000 + "1" + ")" * 2000,
        "a = " + "!" * 2000 + "1;",
        "a = " + "2 ^ " * 2000 + "1;",
        "a = " + "[" * 2000 + "]" * 2000,
        "if 1 " * 2000 + "log 1;",
    ],
    ids=["parentheses", "prefixes", "powers", "json", "bodies"],
)
def test_nesting_is_limited(source):
    with pytest.raises(ScriptError, match="deeper than the limit of 64"):
        parse(source)


def test_length_is_not_nesting():
    branches = " else ".join(f"if a == {number} log {number};" for number in range(1500, 2001))
    assert Run(f"a = {' + '.join('1' * 2000)}; {branches}").log == ["2000"]


def test_size_is_limited():
    assert parse("#" * limits.SCRIPT_BYTES).body == ()
    with pytest.raises(ScriptError, match="256 KiB"):
        parse("#" * (limits.SCRIPT_BYTES + 1))


def test_a_shell_call_is_found_wherever_it_is():
    script = parse('log 1;\nif false {} else if true {\n jsonEdit(a, "b", 1 + !shellScript c); }')
    assert (script.first_shell_line, script.uses_kubectl) == (3, False)
    assert parse('log "shellScript";').first_shell_line is None
