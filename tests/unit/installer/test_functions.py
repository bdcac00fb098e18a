import re

import pytest

from controller.installer.klang import limits
from controller.installer.klang.values import UNSET, Error
from tests.support.installer import Run


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('base64Encode("thé")', "dGjDqQ=="),
        ('base64Encode("a" + 1)', "YTE="),
        ('base64Encode("")', ""),
        ('base64Decode("dGjDqQ==")', "thé"),
        ("base64Decode(`dGjD\r\nqQ==\n`)", "thé"),
        ("base64Encode(nobody)", UNSET),
        ("base64Encode(7)", UNSET),
        ("base64Decode(nil)", UNSET),
        ("base64Encode(1 / 0)", Error("division by zero")),
        ('base64Decode("hunter2!")', Error("base64Decode was given text that is not base64")),
        ('base64Decode("/w==")', Error("base64Decode found bytes that are not UTF-8 text; leave them encoded")),
    ],
)
def test_base64(expression, expected):
    assert Run(f"x = {expression};")["x"] == expected


def test_an_encoded_value_is_held_to_the_limit():
    assert "limit of 8 MiB" in Run("log base64Encode(big);", big="x" * limits.VALUE_SIZE).failure.cause


def test_random_strings_differ_and_stay_out_of_the_log():
    run = Run('a = randomString(24); b = randomString(48 / 2); log a; log base64Encode("pg://me:" + b);')
    assert re.fullmatch("[A-Za-z0-9]{48}", run["a"] + run["b"])
    assert run["a"] != run["b"]
    assert run.log == ["***", "***"]


@pytest.mark.parametrize("length", ["0", "-1", "2.5", "4097", '"8"', "true", "nobody"])
def test_a_bad_length_is_named(length):
    assert Run(f"x = randomString({length});")["x"] == Error("randomString takes a whole number from 1 to 4096")


def test_the_names_are_still_good_for_variables():
    source = 'base64Encode = "a"; randomString = 2; base64Decode = base64Encode(base64Encode) + randomString;'
    assert Run(source + "if randomString log(base64Decode);").log == ["YQ==2"]
